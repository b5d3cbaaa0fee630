/** `hipGraphAddMemsetNode`, after HIP's test hipGraphAddMemsetNode.cc. */

import {
  type Case,
  type DeviceBuffer,
  expect,
  expectStatus,
  type Gpu,
  hipMemsetParams,
  pack,
  PitchedBuffer,
  run,
  type Scenario,
  scenario,
  type StructValues,
} from "../mod.ts";

const SIZE = 1024;
const VALUE = 0x61;
const HOST_POISON = 0x20;
const GUARD = 16;
const INT_MAX = 2n ** 31n - 1n;

/** What a case changes in a call that is otherwise valid. */
interface Change {
  node?: BigUint64Array | null;
  graph?: bigint;
  dependencyCount?: bigint;
  parameters?: Uint8Array | null;
  members?: Partial<StructValues<typeof hipMemsetParams>>;
}

function call(expected: "hipSuccess" | "hipErrorInvalidValue", change: Change): Case {
  return async ({ gpu, poison }) => {
    using buffer = gpu.malloc(SIZE + GUARD);
    const poisoned = poison(buffer);
    using created = gpu.graph();
    const valid = {
      dst: buffer.address,
      value: VALUE,
      elementSize: 1,
      width: BigInt(SIZE),
      height: 1n,
    };
    const {
      node = new BigUint64Array(1),
      graph = created.handle,
      dependencyCount = 0n,
      parameters = pack(hipMemsetParams, { ...valid, ...change.members }),
    } = change;
    const status = gpu.raw.hipGraphAddMemsetNode(node, graph, null, dependencyCount, parameters);
    expectStatus(status, expected);
    if (expected !== "hipSuccess") return;
    using exec = created.instantiate();
    await exec.run();
    poisoned.expect(buffer.subarray(0, SIZE), VALUE);
  };
}

/** A memset node and then a copy to the host, on each of these allocations in turn. */
function fillAndCopy(
  height: number,
  ...allocators: ((gpu: Gpu) => DeviceBuffer | PitchedBuffer)[]
): Case {
  return ({ gpu, poison }) => {
    for (const allocate of allocators) {
      using memory = allocate(gpu);
      const poisoned = poison(memory);
      const target = memory instanceof PitchedBuffer
        ? memory.region({ widthBytes: SIZE, height })
        : memory.pitched({ pitchBytes: SIZE, height });
      const host = new Uint8Array(SIZE * height + GUARD).fill(HOST_POISON);

      using graph = gpu.graph();
      const memset = graph.memset(target, VALUE);
      graph.copy({ from: target, to: host, after: [memset] });
      using stream = gpu.stream();
      using exec = graph.instantiate();
      exec.launch(stream);
      stream.synchronize();

      poisoned.expect(target, VALUE);
      expect(host.subarray(0, -GUARD), VALUE);
      expect(host.subarray(-GUARD), HOST_POISON);
    }
  };
}

/** Rows of 1,024 bytes equal their pitch, so HIP takes its 1D path. Wider ones force the 2D. */
function pitched(height: number, call: "mallocPitch" | "malloc3D"): Case {
  const allocator = (widthBytes: number) => (gpu: Gpu): PitchedBuffer =>
    gpu[call]({ widthBytes, height: height + 1, depth: 1 } as const);
  return fillAndCopy(height, allocator(SIZE), allocator(SIZE + GUARD));
}

const INVALID = "hipErrorInvalidValue";

export const graphMemsetNodeScenario: Scenario = scenario({
  name: "graph_memset_node",
  description: "hipGraphAddMemsetNode refuses bad arguments, and fills every kind of memory.",
  cases: () => ({
    "null node pointer": call(INVALID, { node: null }),
    "uninitialised node": call("hipSuccess", { node: BigUint64Array.of(0xdededededededeffn) }),
    "null graph": call(INVALID, { graph: 0n }),
    "graph never created": call(INVALID, { graph: 0n }),
    "null dependencies": call("hipSuccess", {}),
    "INT_MAX null dependencies": call(INVALID, { dependencyCount: INT_MAX }),
    "9 null dependencies": call(INVALID, { dependencyCount: 9n }),
    "null parameters": call(INVALID, { parameters: null }),
    "zeroed parameters": call(INVALID, { parameters: pack(hipMemsetParams, {}) }),
    "null destination": call(INVALID, { members: { dst: 0n } }),
    "element size 9": call(INVALID, { members: { elementSize: 9 } }),
    "height 0": call(INVALID, { members: { height: 0n } }),

    "hipMallocPitch 2D": pitched(SIZE, "mallocPitch"),
    "hipMallocPitch 1D": pitched(1, "mallocPitch"),
    "hipMalloc3D 2D": pitched(SIZE, "malloc3D"),
    "hipMalloc3D 1D": pitched(1, "malloc3D"),
    "hipMalloc 1D": fillAndCopy(1, (gpu) => gpu.malloc(SIZE + GUARD)),
    "hipMallocManaged 1D": fillAndCopy(1, (gpu) => gpu.mallocManaged(SIZE + GUARD)),
  }),
});

if (import.meta.main) await run(graphMemsetNodeScenario, import.meta.url);
