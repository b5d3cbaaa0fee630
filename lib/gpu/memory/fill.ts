/** The toolkit's own fill kernel, for any pattern, alignment and shape. */

import type { Kernel } from "../kernel/kernel.ts";
import { compileModule } from "../kernel/module.ts";
import type { Scope } from "../resource.ts";
import { type Stream, streamOn } from "../stream.ts";
import { parsePattern, type Pattern } from "./pattern.ts";
import { sizeOf, type Span } from "./span.ts";
import { baseOf } from "./views.ts";
import { planWalk, WALK_PARAMETERS, WALK_SOURCE, type WalkPlan } from "./walk.ts";

const SOURCE = `${WALK_SOURCE}

__device__ __forceinline__ void store_part(unsigned char* at, unsigned word, int from, int to) {
  if (from <= 0 && to >= 4) {
    *(unsigned*)at = word;
  } else {
#pragma unroll
    for (int i = 0; i < 4; i++) if (i >= from && i < to) at[i] = word >> 8 * i;
  }
}
template <bool ADDRESS> __device__ __forceinline__ void fill(unsigned char* base, const Walk& w) {
#pragma unroll 1
  for (Cursor<ADDRESS> c(w); c.at < c.end; c.advance()) {
    unsigned char* at = base + c.at;
    const uint4 value = c.value();
    if (c.whole()) {
      *(uint4*)at = value;
    } else {
      const int from = c.from(), to = c.to();
      store_part(at, value.x, from, to);
      store_part(at + 4, value.y, from - 4, to - 4);
      store_part(at + 8, value.z, from - 8, to - 8);
      store_part(at + 12, value.w, from - 12, to - 12);
    }
  }
}
extern "C" __global__ void fill_repeating(unsigned char* base, Walk w) { fill<false>(base, w); }
extern "C" __global__ void fill_address(unsigned char* base, Walk w) { fill<true>(base, w); }`;

const CHUNKS_PER_THREAD = 2;

type FillKernel = Kernel<typeof WALK_PARAMETERS>;

function fillKernels(scope: Scope): FillKernel[] {
  const module = compileModule(scope, SOURCE, {});
  return ["fill_repeating", "fill_address"].map((name) => module.kernel(name, WALK_PARAMETERS));
}

/** The launch that fills a span which is not empty. */
export function planFill(span: Span, pattern: Pattern): WalkPlan & { kernel: FillKernel } {
  const { device } = span.allocation;
  const content = parsePattern(pattern);
  const kernel = device.shared(fillKernels)[content instanceof Uint8Array ? 0 : 1];
  const { grid, block, walk } = planWalk(span.allocation, span, content, CHUNKS_PER_THREAD);
  return { kernel, grid, block, walk };
}

/** Queues a fill. */
export function fill(span: Span, pattern: Pattern, stream?: Stream): void {
  const base = baseOf(span);
  if (sizeOf(span) === 0) {
    parsePattern(pattern);
    streamOn(span.allocation.device, stream);
    return;
  }
  const { kernel, grid, block, walk } = planFill(span, pattern);
  kernel.launch({ grid, block, stream }, base, walk);
}
