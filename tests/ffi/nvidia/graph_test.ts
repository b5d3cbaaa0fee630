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
import { DEFAULT, MEMORY_KINDS, nvidiaTest, ok, out } from "../harness.ts";

const { hipErrorInvalidValue } = hipError_t;
const compiles = { needsCompiler: true };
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

nvidiaTest("bad memset nodes are refused", (f, api) => {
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

nvidiaTest("only an executable's own memset, copy and kernel nodes can be disabled", (f, api) => {
  const [graph, other, dst] = [f.graph(), f.graph(), f.memory(8)];
  const event = f.own((p) => api.hipEventCreateWithFlags(p, 0), api.hipEventDestroy);
  const addMemset = (to: bigint) =>
    out((p) => api.hipGraphAddMemsetNode(p, to, null, 0n, memset(dst)));
  const node = addMemset(graph);
  const refused = [
    0n,
    addMemset(other),
    out((p) => api.hipGraphAddEmptyNode(p, graph, null, 0n)),
    out((p) => api.hipGraphAddChildGraphNode(p, graph, null, 0n, f.graph())),
    out((p) => api.hipGraphAddEventRecordNode(p, graph, null, 0n, event)),
    out((p) => api.hipGraphAddEventWaitNode(p, graph, null, 0n, event)),
  ];
  const exec = f.instantiate(graph);
  refused.push(addMemset(graph));
  const statuses = refused.map((each) => api.hipGraphNodeSetEnabled(exec, each, 1));
  statuses.push(api.hipGraphNodeSetEnabled(0n, node, 1));
  assert.deepEqual(statuses, statuses.map(() => hipErrorInvalidValue));
  for (const [enabled, expected] of [[0, 0xde], [2 ** 31 - 1, 1]]) {
    ok(api.hipGraphNodeSetEnabled(exec, node, enabled));
    assert.equal(out((p) => api.hipGraphNodeGetEnabled(exec, node, p)) !== 0n, enabled !== 0);
    f.run(exec);
    assert.equal(f.read(dst, 1)[0], expected);
  }
});

nvidiaTest("edges are added, listed, cloned and removed", (f, api) => {
  const graph = f.graph();
  const [from, to] = [0, 1].map(() =>
    BigUint64Array.of(out((p) => api.hipGraphAddEmptyNode(p, graph, null, 0n)))
  );
  ok(api.hipGraphAddDependencies(graph, from, to, 1n));
  const clone = f.own((p) => api.hipGraphClone(p, graph), api.hipGraphDestroy);
  const ends = [new BigUint64Array(1), new BigUint64Array(1)];
  ok(api.hipGraphGetEdges(clone, ends[0], ends[1], BigUint64Array.of(1n)));
  assert.equal(ends[1][0], out((p) => api.hipGraphNodeFindInClone(p, to[0], clone)));
  assert.equal(
    Number(out((p) => api.hipGraphNodeGetType(to[0], p))),
    hipGraphNodeType.hipGraphNodeTypeEmpty,
  );
  ok(api.hipGraphRemoveDependencies(graph, from, to, 1n));
  assert.equal(out((p) => api.hipGraphGetEdges(graph, null, null, p)), 0n);
  ok(api.hipGraphDestroyNode(to[0]));
  assert.equal(out((p) => api.hipGraphGetNodes(graph, null, p)), 1n);
});

nvidiaTest("nodes of an executable take new parameters", (f, api) => {
  const [graph, data, host, func] = [
    f.graph(),
    f.memory(12),
    f.memory(12, "pageable"),
    f.kernel(f.load(STORE), "k"),
  ];
  const store = (value: bigint) =>
    pack(hipKernelNodeParams, {
      func,
      kernelParams: f.hold(f.arguments([data + 4n, value, 0n])),
      "gridDim.x": 1,
      "gridDim.y": 2,
      "gridDim.z": 1,
      "blockDim.x": 1,
      "blockDim.y": 1,
      "blockDim.z": 3,
    });
  const set = out((p) => api.hipGraphAddMemsetNode(p, graph, null, 0n, memset(data)));
  const work = out((p) => api.hipGraphAddKernelNode(p, graph, null, 0n, store(2n)));
  const after = BigUint64Array.of(set, work);
  const back = out((p) =>
    api.hipGraphAddMemcpyNode1D(p, graph, after, 2n, host, data, 6n, DEFAULT)
  );
  const exec = f.instantiate(graph);
  f.run(exec);
  assert.equal(bytesAt(host, 12).toHex(), "010101010202dededededede");
  ok(api.hipGraphExecMemsetNodeSetParams(exec, set, memset(data, { value: 0x103 })));
  ok(api.hipGraphExecKernelNodeSetParams(exec, work, store(4n)));
  ok(api.hipGraphExecMemcpyNodeSetParams1D(exec, back, host + 1n, data, 11n, DEFAULT));
  f.run(exec);
  assert.equal(bytesAt(host, 12).toHex(), "0103030303040404040404de");
}, compiles);

nvidiaTest("a whole-graph update works, or gives its reason and node", (f, api) => {
  const dst = f.memory(64);
  const fill = (value: number) =>
    f.capture(() => ok(api.hipMemset2DAsync(dst, 8n, value, 2n, 4n, f.queue)));
  const exec = f.instantiate(fill(1));
  const [node, result] = [new BigUint64Array(1), new Int32Array(1)];
  ok(api.hipGraphExecUpdate(exec, fill(2), node, result));
  f.run(exec);
  assert.equal(f.read(dst + 24n, 3).toHex(), "0202de");
  const other = f.graph();
  const empty = out((p) => api.hipGraphAddEmptyNode(p, other, null, 0n));
  assert.deepEqual([api.hipGraphExecUpdate(exec, other, node, result), result[0], node[0]], [
    hipError_t.hipErrorGraphExecUpdateFailure,
    hipGraphExecUpdateResult.hipGraphExecUpdateErrorNodeTypeChanged,
    empty,
  ]);
});

nvidiaTest("a JavaScript host node runs while another thread waits", async (f, api) => {
  const [graph, pinned] = [f.graph(), f.memory(4, "pinned")];
  const seen: number[] = [];
  const callback = Deno.UnsafeCallback.threadSafe(
    { parameters: ["u64"], result: "void" },
    (address) => void seen.push(bytesAt(BigInt(address), 1)[0]),
  );
  callback.unref();
  f.stack.defer(() => callback.close());
  const set = BigUint64Array.of(
    out((p) => api.hipGraphAddMemsetNode(p, graph, null, 0n, memset(pinned))),
  );
  const params = pack(hipHostNodeParams, {
    fn: Deno.UnsafePointer.value(callback.pointer),
    userData: pinned,
  });
  const host = out((p) => api.hipGraphAddHostNode(p, graph, set, 1n, params));
  const exec = f.instantiate(graph);
  assert.equal(api.hipGraphNodeSetEnabled(exec, host, 1), hipErrorInvalidValue);
  for (let run = 0; run < 20; run++) {
    ok(await f.backend.offThread.hipGraphLaunch(exec, f.queue));
    ok(await f.backend.offThread.hipStreamSynchronize(f.queue));
  }
  assert.deepEqual(seen, Array(20).fill(1));
});

nvidiaTest("kernels have parameter sizes, are timed, and hold up a free", (f, api) => {
  for (const options of [[], ["-arch=compute_75"]]) {
    const kernel = f.kernel(f.load(f.compile(STORE, [], options).image), "k");
    assert.deepEqual(f.backend.parameterSizes(new Uint8Array(), "k", kernel, 0), [8, 1, 8]);
    const pinned = out((p) => api.hipHostMalloc(p, 1n, 0));
    const [start, stop] = [0, 1].map(() =>
      f.own((p) => api.hipEventCreateWithFlags(p, 0), api.hipEventDestroy)
    );
    ok(api.hipEventRecord(start, f.queue));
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
        f.queue,
        f.arguments([pinned, 1n, 100_000_000n]),
        null,
      ),
    );
    ok(api.hipEventRecord(stop, f.queue));
    assert.equal(api.hipStreamQuery(f.queue), hipError_t.hipErrorNotReady);
    ok(api.hipHostFree(pinned));
    ok(api.hipEventQuery(stop));
    const ms = new Float32Array(1);
    ok(api.hipEventElapsedTime(ms, start, stop));
    assert.ok(ms[0] > 20, `${ms[0]} ms`);
  }
}, compiles);

nvidiaTest("an update may move a copy, but not to another kind of memory", (f, api) => {
  const src = f.memory(Uint8Array.of(1, 2, 3, 4));
  const copyTo = (dst: bigint) => {
    const graph = f.graph();
    return [
      graph,
      out((p) => api.hipGraphAddMemcpyNode1D(p, graph, null, 0n, dst, src, 2n, DEFAULT)),
    ];
  };
  for (const first of MEMORY_KINDS) {
    for (const second of MEMORY_KINDS) {
      const [graph, node] = copyTo(f.memory(4, first));
      const [exec, dst] = [f.instantiate(graph), f.memory(4, second)];
      const outcome = [
        api.hipGraphExecUpdate(exec, copyTo(dst)[0], new BigUint64Array(1), new Int32Array(1)),
        api.hipGraphExecMemcpyNodeSetParams1D(exec, node, dst, src, 3n, DEFAULT),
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
