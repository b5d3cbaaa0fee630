import assert from "node:assert/strict";
import {
  hipError_t,
  hipGraphExecUpdateResult,
  hipGraphNodeType,
  hipHostNodeParams,
  hipKernelNodeParams,
  hipMemsetParams,
} from "../../../ffi/hip/mod.ts";
import { bytesAt } from "../../../ffi/pointer.ts";
import { pack, type StructValues } from "../../../ffi/struct.ts";
import { ANY, gpuTest, made, MEMORY_KINDS, ok } from "./helpers.ts";

const { hipErrorInvalidValue } = hipError_t;
const compiles = { compiles: true };
const STORE = `__device__ long long now() {
  long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}
extern "C" __global__ void k(char* out, char value, long long delay) {
  for (long long start = now(); now() - start < delay;) {}
  out[blockIdx.y * blockDim.z + threadIdx.z] = value;
}`;

function memset(
  dst: bigint,
  changes: Partial<StructValues<typeof hipMemsetParams>> = {},
): Uint8Array {
  return pack(hipMemsetParams, {
    dst,
    value: 1,
    elementSize: 1,
    width: 4n,
    height: 1n,
    ...changes,
  });
}

gpuTest("bad memset nodes are refused", (f, api) => {
  const [graph, dst, node] = [f.graph(), f.memory(1024), new BigUint64Array(1)];
  const add = (params: Uint8Array | null) =>
    api.hipGraphAddMemsetNode(node, graph, null, 0n, params);
  const statuses = [
    api.hipGraphAddMemsetNode(null, graph, null, 0n, memset(dst)),
    api.hipGraphAddMemsetNode(node, 0n, null, 0n, memset(dst)),
    api.hipGraphAddMemsetNode(node, graph, null, 2n ** 31n - 1n, memset(dst)),
    add(null),
    add(pack(hipMemsetParams, {})),
    add(memset(0n)),
    add(memset(dst, { elementSize: 9 })),
    add(memset(dst, { height: 0n })),
    add(memset(dst, { width: 0n })),
    add(memset(dst, { height: 2n, pitch: 3n })),
    add(memset(dst, { width: 1n << 30n })),
  ];
  assert.deepEqual(statuses, statuses.map(() => hipErrorInvalidValue));
  ok(add(memset(dst)));
});

gpuTest("only an executable's own memset, copy and kernel nodes can be disabled", (f, api) => {
  const [graph, other, dst] = [f.graph(), f.graph(), f.memory(8)];
  const event = f.own((out) => api.hipEventCreateWithFlags(out, 0), api.hipEventDestroy);
  const addMemset = (to: bigint) =>
    made((out) => api.hipGraphAddMemsetNode(out, to, null, 0n, memset(dst)));
  const node = addMemset(graph);
  const refused = [
    0n,
    addMemset(other),
    made((out) => api.hipGraphAddEmptyNode(out, graph, null, 0n)),
    made((out) => api.hipGraphAddChildGraphNode(out, graph, null, 0n, f.graph())),
    made((out) => api.hipGraphAddEventRecordNode(out, graph, null, 0n, event)),
    made((out) => api.hipGraphAddEventWaitNode(out, graph, null, 0n, event)),
  ];
  const exec = f.instantiate(graph);
  refused.push(addMemset(graph));
  const statuses = refused.map((each) => api.hipGraphNodeSetEnabled(exec, each, 1));
  statuses.push(api.hipGraphNodeSetEnabled(0n, node, 1));
  assert.deepEqual(statuses, statuses.map(() => hipErrorInvalidValue));
  for (const [enabled, expected] of [[0, 0xde], [2 ** 31 - 1, 1]]) {
    ok(api.hipGraphNodeSetEnabled(exec, node, enabled));
    assert.equal(made((out) => api.hipGraphNodeGetEnabled(exec, node, out)) !== 0n, enabled !== 0);
    f.run(exec);
    assert.equal(f.read(dst, 1)[0], expected);
  }
});

gpuTest("edges are added, listed, cloned and removed", (f, api) => {
  const graph = f.graph();
  const [from, to] = [0, 1].map(() =>
    BigUint64Array.of(made((out) => api.hipGraphAddEmptyNode(out, graph, null, 0n)))
  );
  ok(api.hipGraphAddDependencies(graph, from, to, 1n));
  const clone = f.own((out) => api.hipGraphClone(out, graph), api.hipGraphDestroy);
  const ends = [new BigUint64Array(1), new BigUint64Array(1)];
  ok(api.hipGraphGetEdges(clone, ends[0], ends[1], BigUint64Array.of(1n)));
  assert.equal(ends[1][0], made((out) => api.hipGraphNodeFindInClone(out, to[0], clone)));
  assert.equal(
    Number(made((out) => api.hipGraphNodeGetType(to[0], out))),
    hipGraphNodeType.hipGraphNodeTypeEmpty,
  );
  ok(api.hipGraphRemoveDependencies(graph, from, to, 1n));
  assert.equal(made((out) => api.hipGraphGetEdges(graph, null, null, out)), 0n);
  ok(api.hipGraphDestroyNode(to[0]));
  assert.equal(made((out) => api.hipGraphGetNodes(graph, null, out)), 1n);
});

gpuTest("nodes of an executable take new parameters", (f, api) => {
  const [graph, data, host, func] = [
    f.graph(),
    f.memory(12),
    f.memory(12, "pageable"),
    f.kernel(STORE),
  ];
  const store = (value: bigint) =>
    pack(hipKernelNodeParams, {
      func,
      kernelParams: f.retain(f.params(data + 4n, value, 0n)),
      "gridDim.x": 1,
      "gridDim.y": 2,
      "gridDim.z": 1,
      "blockDim.x": 1,
      "blockDim.y": 1,
      "blockDim.z": 3,
    });
  const set = made((out) => api.hipGraphAddMemsetNode(out, graph, null, 0n, memset(data)));
  const work = made((out) => api.hipGraphAddKernelNode(out, graph, null, 0n, store(2n)));
  const after = BigUint64Array.of(set, work);
  const back = made((out) =>
    api.hipGraphAddMemcpyNode1D(out, graph, after, 2n, host, data, 6n, ANY)
  );
  const exec = f.instantiate(graph);
  f.run(exec);
  assert.equal(bytesAt(host, 12).toHex(), "010101010202dededededede");
  ok(api.hipGraphExecMemsetNodeSetParams(exec, set, memset(data, { value: 0x103 })));
  ok(api.hipGraphExecKernelNodeSetParams(exec, work, store(4n)));
  ok(api.hipGraphExecMemcpyNodeSetParams1D(exec, back, host + 1n, data, 11n, ANY));
  f.run(exec);
  assert.equal(bytesAt(host, 12).toHex(), "0103030303040404040404de");
}, compiles);

gpuTest("a whole-graph update works, or gives its reason and node", (f, api) => {
  const dst = f.memory(64);
  const fill = (value: number) =>
    f.capture(() => ok(api.hipMemset2DAsync(dst, 8n, value, 2n, 4n, f.stream)));
  const exec = f.instantiate(fill(1));
  const [node, result] = [new BigUint64Array(1), new Int32Array(1)];
  ok(api.hipGraphExecUpdate(exec, fill(2), node, result));
  f.run(exec);
  assert.equal(f.read(dst + 24n, 3).toHex(), "0202de");
  const other = f.graph();
  const empty = made((out) => api.hipGraphAddEmptyNode(out, other, null, 0n));
  assert.deepEqual([api.hipGraphExecUpdate(exec, other, node, result), result[0], node[0]], [
    hipError_t.hipErrorGraphExecUpdateFailure,
    hipGraphExecUpdateResult.hipGraphExecUpdateErrorNodeTypeChanged,
    empty,
  ]);
});

gpuTest("a JavaScript host node runs while another thread waits", async (f, api) => {
  const [graph, pinned] = [f.graph(), f.memory(4, "pinned")];
  const seen: number[] = [];
  const callback = Deno.UnsafeCallback.threadSafe(
    { parameters: ["u64"], result: "void" },
    (address) => void seen.push(bytesAt(BigInt(address), 1)[0]),
  );
  callback.unref();
  f.stack.defer(() => callback.close());
  const set = BigUint64Array.of(
    made((out) => api.hipGraphAddMemsetNode(out, graph, null, 0n, memset(pinned))),
  );
  const params = pack(hipHostNodeParams, {
    fn: Deno.UnsafePointer.value(callback.pointer),
    userData: pinned,
  });
  const host = made((out) => api.hipGraphAddHostNode(out, graph, set, 1n, params));
  const exec = f.instantiate(graph);
  assert.equal(api.hipGraphNodeSetEnabled(exec, host, 1), hipErrorInvalidValue);
  for (let run = 0; run < 20; run++) {
    ok(await f.backend.offThread.hipGraphLaunch(exec, f.stream));
    ok(await f.backend.offThread.hipStreamSynchronize(f.stream));
  }
  assert.deepEqual(seen, Array(20).fill(1));
});

gpuTest("kernels have parameter sizes, are timed, and hold up a free", (f, api) => {
  for (const options of [[], ["-arch=compute_75"]]) {
    const kernel = f.kernel(STORE, options);
    assert.deepEqual(f.backend.parameterSizes(new Uint8Array(), "k", kernel, 0), [8, 1, 8]);
    const out = made((out) => api.hipHostMalloc(out, 1n, 0));
    const [start, stop] = [0, 1].map(() =>
      f.own((out) => api.hipEventCreateWithFlags(out, 0), api.hipEventDestroy)
    );
    ok(api.hipEventRecord(start, f.stream));
    ok(
      api.hipModuleLaunchKernel(
        kernel,
        1,
        1,
        1,
        1,
        1,
        1,
        0,
        f.stream,
        f.params(out, 1n, 100_000_000n),
        null,
      ),
    );
    ok(api.hipEventRecord(stop, f.stream));
    assert.equal(api.hipStreamQuery(f.stream), hipError_t.hipErrorNotReady);
    ok(api.hipHostFree(out));
    ok(api.hipEventQuery(stop));
    const ms = new Float32Array(1);
    ok(api.hipEventElapsedTime(ms, start, stop));
    assert.ok(ms[0] > 20, `${ms[0]} ms`);
  }
}, compiles);

gpuTest("an update may move a copy, but not to another kind of memory", (f, api) => {
  const src = f.memory(Uint8Array.of(1, 2, 3, 4));
  const copyTo = (dst: bigint) => {
    const graph = f.graph();
    return [
      graph,
      made((out) => api.hipGraphAddMemcpyNode1D(out, graph, null, 0n, dst, src, 2n, ANY)),
    ];
  };
  for (const first of MEMORY_KINDS) {
    for (const second of MEMORY_KINDS) {
      const [graph, node] = copyTo(f.memory(4, first));
      const [exec, dst] = [f.instantiate(graph), f.memory(4, second)];
      const outcome = [
        api.hipGraphExecUpdate(exec, copyTo(dst)[0], new BigUint64Array(1), new Int32Array(1)),
        api.hipGraphExecMemcpyNodeSetParams1D(exec, node, dst, src, 3n, ANY),
      ];
      f.run(exec);
      assert.deepEqual(
        [...outcome, f.read(dst, 4).toHex()],
        first === second
          ? [0, 0, "010203de"]
          : [hipError_t.hipErrorGraphExecUpdateFailure, hipErrorInvalidValue, "dededede"],
        `${first}, then ${second}`,
      );
    }
  }
});
