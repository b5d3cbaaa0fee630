/** The toolkit's own fill kernel, for any pattern, alignment and shape. */

import type { KernelLaunch, KernelState } from "../kernel/kernel.ts";
import { buildModule } from "../kernel/module_state.ts";
import type { Scope } from "../scope.ts";
import type { Stream } from "../stream.ts";
import { streamOn } from "../stream_state.ts";
import { parsePattern, type Pattern } from "./pattern.ts";
import { sizeOf, type Span } from "./span.ts";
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

function fillKernels(scope: Scope): KernelState[] {
  const module = buildModule(scope, SOURCE, {});
  return ["fill_repeating", "fill_address"]
    .map((name) => module.kernel(name, WALK_PARAMETERS));
}

function planFill(span: Span, pattern: Pattern): [KernelState, WalkPlan] {
  const { allocation } = span;
  const parsed = parsePattern(pattern);
  const kernel = allocation.device.shared(fillKernels)[parsed instanceof Uint8Array ? 0 : 1];
  return [kernel, planWalk(allocation, span, parsed, CHUNKS_PER_THREAD)];
}

/** The launch that fills a span which is not empty. */
export function fillLaunch(span: Span, pattern: Pattern): KernelLaunch {
  const [kernel, plan] = planFill(span, pattern);
  return kernel.prepare(span.allocation.device, plan, [span.base, plan.walk]);
}

/** Queues a fill. */
export function fill(span: Span, pattern: Pattern, stream?: Stream): void {
  const { base } = span;
  const queue = streamOn(span.allocation.device, stream);
  if (sizeOf(span) === 0) return void parsePattern(pattern);
  const [kernel, plan] = planFill(span, pattern);
  kernel.launch(plan, queue, [base, plan.walk]);
}
