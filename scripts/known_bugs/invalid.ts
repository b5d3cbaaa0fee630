/** Cases of the listed bugs in how the runtime answers a call that it should refuse. */

import {
  addressOf,
  type CaseContext,
  cString,
  expectEqual,
  expectStatus,
  type Gpu,
  type Graph,
  type GraphExec,
  hipError_t,
  type Kernel,
  KnownBugError,
} from "../../mod.ts";
import type { BugCases } from "./case.ts";
import { guarded, kernels, launch, rejects, skipOnSimulator, VALUE } from "./tools.ts";

/** Updates without the library's own comparison of the graphs. */
function rawUpdate(gpu: Gpu, exec: GraphExec, graph: Graph): number {
  const [node, result] = [new BigUint64Array(1), new Int32Array(1)];
  return gpu.raw.hipGraphExecUpdate(exec.handle, graph.handle, node, result);
}

/** Two graphs whose nodes are alike, and have as many parents. */
function withOtherEdges(context: CaseContext): Graph[] {
  const { view } = guarded(context, 3);
  return [0, 1].map((parent) => {
    const graph = context.gpu.graph();
    const roots = [0, 1].map((i) => graph.memset(view.subarray(i, i + 1), VALUE));
    graph.memset(view.subarray(2), VALUE, { after: [roots[parent]] });
    return graph;
  });
}

/** Launches after an update that has to fail at the second node. */
function afterRefusal(
  context: CaseContext,
  refused: (exec: GraphExec, graph: Graph) => void,
): void {
  const { gpu } = context;
  const { view, poisoned } = guarded(context, 16);
  const [first, second] = [gpu.graph(), gpu.graph()];
  first.empty({ after: [first.memset(view, VALUE)] });
  second.memset(view, 2, { after: [second.memset(view, 1)] });
  const exec = first.instantiate();
  refused(exec, second);
  launch(gpu, exec);
  poisoned.expect(view, VALUE);
}

const BLOCK = 1024;

/** Launches without the library's check of the shape, and waits. Says whether HIP took it. */
export function rawLaunch(
  gpu: Gpu,
  kernel: Pick<Kernel, "handle">,
  threads: number,
  values: bigint[],
): boolean {
  // The values follow the pointers to them, so that one array keeps both alive.
  const words = new BigUint64Array(new ArrayBuffer(16 * values.length));
  words.set(values.map((_, i) => addressOf(words) + BigInt(8 * (values.length + i))));
  words.set(values, values.length);
  const status = gpu.raw
    .hipModuleLaunchKernel(kernel.handle, threads / BLOCK, 1, 1, BLOCK, 1, 1, 0, 0n, words, null);
  gpu.synchronize();
  return status === 0;
}

const SHARED_SOURCE = `
extern "C" __global__ void share(unsigned char* to) {
  extern __shared__ unsigned char shared[];
  shared[threadIdx.x] = ${VALUE};
  __syncthreads();
  to[threadIdx.x] = shared[blockDim.x - 1 - threadIdx.x];
}`;
const UPDATE_FAILURE = "hipErrorGraphExecUpdateFailure";

export const INVALID_CASES = {
  "misaligned-memset-aborts": {
    name: "hipMemsetD32 at a misaligned address",
    run(context) {
      const { view, poisoned } = guarded(context, 64, { lead: 1 });
      if (context.gpu.raw.hipMemsetD32(view.address, 0x42424242, 16n) === 0) {
        poisoned.expect(view, VALUE);
      } else poisoned.expectUntouched();
    },
    throughLibrary: ({ gpu }) =>
      rejects(() => gpu.malloc(65).subarray(1).memset(1, { elementSize: 4 })),
  },

  "2d-memset-passes-allocation": {
    name: "2D memset past the allocation",
    run(context) {
      // The last row is outside the allocation but inside its page, so nothing else is harmed.
      const { view, poisoned } = guarded(context, 512, { lead: 0 });
      const status = context.gpu.raw.hipMemset2D(view.address, 512n, VALUE, 16n, 3n);
      expectStatus(status, "hipErrorInvalidValue");
      poisoned.expectUntouched();
    },
    throughLibrary: ({ gpu }) =>
      rejects(() => gpu.malloc(768).pitched({ pitchBytes: 512, widthBytes: 16, height: 3 })),
  },

  "empty-pitch-is-not-written": {
    name: "hipMallocPitch of 0 x 0",
    run({ gpu, skip }) {
      const unset = 0xdede_dede_dede_deden;
      const [pointer, pitch] = [BigUint64Array.of(unset), BigUint64Array.of(unset)];
      const status = gpu.raw.hipMallocPitch(pointer, pitch, 0n, 0n);
      if (status === hipError_t.hipErrorInvalidValue) skip("This platform refuses the size.");
      expectStatus(status, "hipSuccess");
      expectEqual(pitch[0] !== unset, true, "Whether the pitch was written");
    },
    throughLibrary: ({ gpu }) => rejects(() => gpu.mallocPitch({ widthBytes: 0, height: 0 })),
  },

  "update-accepts-other-edges": {
    name: "update from a graph with other edges",
    run(context) {
      skipOnSimulator(context);
      const [first, second] = withOtherEdges(context);
      expectStatus(rawUpdate(context.gpu, first.instantiate(), second), UPDATE_FAILURE);
    },
    throughLibrary(context) {
      const [first, second] = withOtherEdges(context);
      rejects(() => first.instantiate().update(second));
    },
  },

  "refused-update-is-half-applied": {
    name: "launch after a refused update",
    run: (context) =>
      afterRefusal(
        context,
        (exec, graph) => expectStatus(rawUpdate(context.gpu, exec, graph), UPDATE_FAILURE),
      ),
    throughLibrary: (context) =>
      afterRefusal(context, (exec, graph) => rejects(() => exec.update(graph))),
  },

  "refused-node-stays-in-graph": {
    name: "node with a parent in another graph",
    run({ gpu }) {
      const graph = gpu.graph();
      const [out, parents] = [new BigUint64Array(1), BigUint64Array.of(gpu.graph().empty().handle)];
      const status = gpu.raw.hipGraphAddEmptyNode(out, graph.handle, parents, 1n);
      expectStatus(status, "hipErrorInvalidValue");
      expectStatus(gpu.raw.hipGraphGetNodes(graph.handle, null, out), "hipSuccess");
      expectEqual(Number(out[0]), 0, "The number of nodes");
    },
    throughLibrary: ({ gpu }) => rejects(() => gpu.graph().empty({ after: [gpu.graph().empty()] })),
  },

  "second-destroy-frees-again": {
    name: "second hipGraphExecDestroy",
    isolated: true,
    run({ gpu, skip }) {
      if (!gpu.backend.detectsDestroyedHandles) {
        skip("This platform leaves the use of a destroyed handle undefined.");
      }
      const graph = gpu.graph();
      graph.empty();
      const exec = graph.instantiate();
      const { handle } = exec;
      exec[Symbol.dispose]();
      expectStatus(gpu.raw.hipGraphExecDestroy(handle), "hipErrorInvalidValue");
    },
    throughLibrary({ gpu }) {
      const exec = gpu.graph().instantiate();
      exec[Symbol.dispose]();
      exec[Symbol.dispose]();
      rejects(() => exec.handle);
    },
  },

  "unknown-target-crashes": {
    name: "hiprtc with an unknown target",
    run({ gpu, skip }) {
      if (!gpu.info.arch.startsWith("gfx")) skip("This platform's compiler has no gfx targets.");
      // Without a compiler this throws the error that skips the case.
      gpu.backend.compiler();
      const program = new BigUint64Array(1);
      const source = cString('extern "C" __global__ void nothing() {}');
      const created = gpu.raw
        .hiprtcCreateProgram(program, source, cString("nothing.hip"), 0, null, null);
      expectEqual(created, 0, "The status of hiprtcCreateProgram");
      // The text follows the pointer to it, so that one array keeps both alive.
      const options = new BigUint64Array(new ArrayBuffer(64));
      new Uint8Array(options.buffer).set(cString("--offload-arch=gfx999"), 8);
      options[0] = addressOf(options) + 8n;
      const status = gpu.raw.hiprtcCompileProgram(program[0], 1, options);
      gpu.raw.hiprtcDestroyProgram(program);
      expectEqual(status !== 0, true, "Whether the target was refused");
    },
    throughLibrary: ({ gpu }) =>
      rejects(() => gpu.compile("", { options: ["--offload-arch=gfx999"] })),
  },

  "huge-launch-is-cut-short": {
    name: "launch of 2^32 threads or more",
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 1);
      const { storeLast } = kernels(gpu);
      for (const threads of [2 ** 32, 2 ** 32 + BLOCK]) {
        if (rawLaunch(gpu, storeLast, threads, [view.address])) poisoned.expect(view, VALUE);
        else poisoned.expectUntouched();
      }
    },
    throughLibrary: ({ gpu }) =>
      rejects(() =>
        kernels(gpu).storeLast.launch({ grid: 2 ** 32 / BLOCK + 1, block: BLOCK }, gpu.malloc(1))
      ),
  },

  "newer-dynamic-shared-crashes": {
    name: "kernel with extern __shared__ memory",
    run(context) {
      const { view, poisoned } = guarded(context, 1);
      try {
        const kernel = context.gpu.compile(SHARED_SOURCE).kernel("share", ["ptr"]);
        kernel.launch({ grid: 1, block: 1, sharedBytes: 16 }, view);
      } catch (error) {
        if (!(error instanceof KnownBugError)) throw error;
        return poisoned.expectUntouched();
      }
      poisoned.expect(view, VALUE);
    },
  },
} satisfies BugCases;
