/** The toolkit's own fill kernel, for any pattern, alignment and shape. */

import type { Kernel } from "../kernel/kernel.ts";
import { compileModule } from "../kernel/module.ts";
import type { Scope } from "../resource.ts";
import { type Stream, streamOn } from "../stream.ts";
import { contentOf, type Pattern } from "./pattern.ts";
import { linear, sizeOf, Span } from "./span.ts";
import { BufferView } from "./views.ts";
import { planWalk, WALK_PARAMETERS, WALK_SOURCE, type WalkPlan } from "./walk.ts";

const SOURCE = `${WALK_SOURCE}

struct Store {
  __device__ void chunk(uint4* at, uint4 value) { *at = value; }
  __device__ void word(unsigned* at, unsigned value) { *at = value; }
  __device__ void byte(unsigned char* at, unsigned value) { *at = value; }
};
extern "C" __global__ void fill_repeating(unsigned char* base, Walk w) {
  Store store;
  walk<false>(base, w, store);
}
extern "C" __global__ void fill_address(unsigned char* base, Walk w) {
  Store store;
  walk<true>(base, w, store);
}`;

const CHUNKS_PER_THREAD = 4;

type FillKernel = Kernel<typeof WALK_PARAMETERS>;

function fillKernels(scope: Scope): FillKernel[] {
  const module = compileModule(scope, SOURCE, {});
  return ["fill_repeating", "fill_address"].map((name) => module.kernel(name, WALK_PARAMETERS));
}

/** The whole of a span's allocation, which is what the walking kernels take. */
export function baseOf({ allocation }: Span): BufferView {
  return new BufferView(new Span(allocation, 1, linear(0, allocation.byteLength)));
}

/** The launch that fills a span which is not empty. */
export function planFill(span: Span, pattern: Pattern): WalkPlan & { kernel: FillKernel } {
  const { device } = span.allocation;
  const content = contentOf(pattern);
  const kernel = device.shared(fillKernels)[content instanceof Uint8Array ? 0 : 1];
  const { grid, block, walk } = planWalk(device, span, content, CHUNKS_PER_THREAD);
  return { kernel, grid, block, walk };
}

/** Queues a fill. */
export function fill(span: Span, pattern: Pattern, stream?: Stream): void {
  const base = baseOf(span);
  if (sizeOf(span) === 0) {
    contentOf(pattern);
    streamOn(span.allocation.device, stream);
    return;
  }
  const { kernel, grid, block, walk } = planFill(span, pattern);
  kernel.launch({ grid, block, stream }, base, walk);
}
