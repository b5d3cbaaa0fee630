/** A user's script, with a case for each thing that an export has to cope with. */

import {
  addressOf,
  addressPattern,
  type Case,
  type CaseBody,
  expect,
  expectEqual,
  expectStatus,
  hipError_t,
  hipKernelNodeParams,
  hipMemcpyKind,
  open,
  run,
  type Scenario,
  scenario,
  unpack,
} from "../../../../mod.ts";

/** Each part of it ends a string or a comment, or joins two lines, if it is copied as it is. */
export const AWKWARD = 'a )" )hip" */ "q" %n é\n#error injected\r#error too ??/\n\\';

const AWKWARD_SOURCE = `// )" )hip" */ ??) é
#define TWICE(x) \\
  (2 * (x))
template <class T> __global__ void scale(T* x, T by, double unused, bool on) {
  if (on) x[threadIdx.x] *= TWICE(by) + EXTRA + sizeof("\\n)hip1\\"") - 8;
}`;

const INDIRECT_SOURCE = `
struct Target { int* at; int value; };
extern "C" __global__ void store(Target target, int** table, unsigned long long address) {
  *target.at = **table = *(int*)address = target.value;
}`;

const STORE_SOURCE =
  `extern "C" __global__ void store(unsigned char* to, int value) { *to = value; }`;
const ONE = { grid: 1, block: 1 };

const SPIN_SOURCE = `extern "C" __global__ void spin(volatile int* x) { while (!*x); }`;

export const CASES: Record<string, CaseBody> = {
  [AWKWARD]({ gpu }) {
    using module = gpu.compile(AWKWARD_SOURCE, { options: ["-DEXTRA=1", '-DTEXT="??/\\\\"'] });
    using x = gpu.malloc(8);
    x.write(Float32Array.of(1, 2));
    module.kernel("scale<float>", ["ptr", "f32", "f64", "bool"])
      .launch({ grid: 1, block: 2 }, x, 1.5, -Infinity, true);
    expect(x, Float32Array.of(4, 8));
    expectEqual(1 + 1, 2, AWKWARD);
  },
  "reused array"({ gpu }) {
    using buffer = gpu.malloc(4096);
    const host = new Uint8Array(4096).fill(7);
    buffer.write(host);
    expect(buffer, 7);
    host.fill(9, 100, 300);
    new Uint32Array(host.buffer).fill(0x01020304, 512);
    buffer.write(host);
    expect(buffer, host.slice());
  },
  async "queued download"({ gpu }) {
    using stream = gpu.stream();
    using buffer = gpu.malloc(256);
    using pinned = gpu.mallocHost(256);
    pinned.bytes.fill(0x20);
    buffer.memset(0x77, { stream });
    buffer.read({ into: pinned.bytes, stream });
    await stream.done();
    expect(pinned.bytes, 0x77);
    pinned.bytes[5] = 0x31;
    buffer.write(pinned.bytes);
    expect(buffer.subarray(5, 6), 0x31);
  },
  "addresses in data and in integers"({ gpu }) {
    using module = gpu.compile(INDIRECT_SOURCE);
    using numbers = gpu.malloc(12);
    using table = gpu.malloc(8);
    table.write(BigUint64Array.of(numbers.address + 4n));
    module.kernel("store", [{ bytes: 16 }, "ptr", "u64"])
      .launch(ONE, BigUint64Array.of(numbers.address, 5n), table, numbers.address + 8n);
    expect(numbers, Int32Array.of(5, 5, 5));
    expect(table, BigUint64Array.of(numbers.address + 4n));
  },
  store({ gpu, poison }) {
    using buffer = gpu.malloc(1);
    const poisoned = poison(buffer);
    gpu.compile(STORE_SOURCE).kernel("store", ["ptr", "i32"]).launch(ONE, buffer, 7);
    poisoned.expect(buffer, 7);
  },
  "several views"({ gpu, poison }) {
    using buffer = gpu.malloc(600);
    const every = Uint8Array.from({ length: 256 }, (_, i) => i);
    const [first, second] = [buffer.subarray(4, 12), buffer.subarray(300, 556)];
    const poisoned = poison(buffer);
    first.memset(1);
    second.write(every);
    poisoned.expect([[first, 1], [second, every]]);
    const tolerance = { relative: 0.01 };
    for (const Floats of [Float16Array, Float32Array, Float64Array]) {
      const view = buffer.subarray(0, 3 * Floats.BYTES_PER_ELEMENT);
      view.write(Floats.of(100.5, NaN, -Infinity));
      expect(view, Floats.of(100, NaN, -Infinity), { tolerance });
    }
  },
  "floats too far off"({ gpu }) {
    using buffer = gpu.malloc(4);
    buffer.write(Float16Array.of(100.5, 102));
    expect(buffer, Float16Array.of(100, 100), { tolerance: { relative: 0.01 } });
  },
  "many updates"({ gpu }) {
    const [buffer, graph, stream] = [gpu.malloc(8), gpu.graph(), gpu.stream()];
    let last = graph.memset(buffer, 0);
    const first = last;
    for (let i = 0; i < 40; i++) last = graph.empty({ after: [last] });
    const exec = graph.instantiate();
    for (let i = 0; i < 6000; i++) exec.setMemset(first, buffer, 1 + i % 251);
    for (let i = 0; i < 20; i++) {
      for (let k = 0; k < 8; k++) buffer.subarray(k, k + 1).memset(k + 10 * i);
      expect(buffer, Uint8Array.from({ length: 8 }, (_, k) => k + 10 * i));
    }
    for (let i = 0; i < 15; i++) {
      buffer.write(Uint8Array.of(i * i + 1));
      expect(buffer.subarray(0, 1), i * i + 1);
    }
    exec.launch(stream);
    stream.synchronize();
    expect(buffer, 1 + 5999 % 251);
  },
  "memory from a stream and a graph"({ gpu, skip }) {
    if (gpu.backend.name === "amd" && parseFloat(gpu.backend.runtimeVersion) < 6.3) skip("Too old");
    const [result, graph, stream] = [gpu.malloc(8), gpu.graph(), gpu.stream()];
    {
      using scratch = gpu.malloc(4, { stream });
      scratch.memset(1, { stream });
      gpu.copy({ from: scratch, to: result, stream });
    }
    const { node, buffer } = graph.malloc(4);
    const set = graph.memset(buffer, 2, { after: [node] });
    graph.free(buffer, {
      after: [graph.copy({ from: buffer, to: result.subarray(4), after: [set] })],
    });
    graph.instantiate().launch(stream);
    stream.synchronize();
    expect(result, Uint8Array.of(1, 1, 1, 1, 2, 2, 2, 2));
  },
  "node parameters"({ gpu }) {
    const [buffer, graph, stream] = [gpu.malloc(8), gpu.graph(), gpu.stream()];
    const node = graph.memset(buffer, 5);
    graph.setMemset(node, buffer, 6);
    const exec = graph.instantiate();
    exec.upload(stream);
    exec.launch(stream);
    stream.synchronize();
    expect(buffer, 6);
    exec.setMemset(node, buffer, 7);
    expectEqual((node.parameters() as { value: number }).value, 6, "value");
  },
  "arguments changed in place"({ gpu, skip }) {
    if (gpu.backend.name !== "amd") skip("Only HIP lends a node's arguments");
    const [buffer, graph, stream] = [gpu.malloc(2), gpu.graph(), gpu.stream()];
    buffer.memset(0);
    const store = gpu.compile(STORE_SOURCE).kernel("store", ["ptr", "i32"]);
    const node = graph.kernel(store, ONE, buffer, 1);
    const bytes = new Uint8Array(hipKernelNodeParams.size);
    expectStatus(gpu.raw.hipGraphKernelNodeGetParams(node.handle, bytes), "hipSuccess");
    const words = (address: bigint, count: number) =>
      Deno.UnsafePointerView.getArrayBuffer(Deno.UnsafePointer.create(address)!, count);
    const [to, value] = new BigUint64Array(
      words(unpack(hipKernelNodeParams, bytes).kernelParams, 16),
    );
    new BigUint64Array(words(to, 8))[0] += 1n;
    new Int32Array(words(value, 4))[0] = 9;
    const exec = graph.instantiate();
    expectStatus(
      gpu.raw.hipGraphExecKernelNodeSetParams(exec.handle, node.handle, bytes),
      "hipSuccess",
    );
    exec.launch(stream);
    stream.synchronize();
    expect(buffer, Uint8Array.of(0, 9));
  },
  "registered, adopted and global memory"({ gpu, poison }) {
    const module = gpu.compile(
      `__device__ int total; namespace n { __device__ int inner; }
      __global__ void add(int* to) { *to += total + n::inner; }`,
      { kernels: ["add"] },
    );
    module.global("total").write(Int32Array.of(5));
    module.global("n::inner").write(Int32Array.of(1));
    const array = Int32Array.of(1, 2, 3, 4, 5, 6);
    const pinned = gpu.register(array);
    module.kernel("add").launch(ONE, pinned);
    gpu.synchronize();
    array[1] = 10;
    module.kernel("add").launch(ONE, pinned.subarray(4));
    expect(pinned, Int32Array.of(7, 16, 3, 4, 5, 6));
    expect(array, Int32Array.of(7, 16, 3, 4, 5, 6));
    expect(module.global("total"), Int32Array.of(5));
    const adopted = gpu.adopt(gpu.malloc(64).address + 16n, 32);
    const poisoned = poison(adopted);
    const rows = adopted.pitched({ pitchBytes: 16, height: 2 }).region({ widthBytes: 8 });
    rows.memset(0x0102, { elementSize: 2 });
    poisoned.expect(rows, [2, 1]);
  },
  async "own worker"({ gpu }) {
    using buffer = gpu.malloc(16);
    buffer.memset(1);
    const worker = new Worker("data:text/javascript,postMessage(0); close()", { type: "module" });
    await new Promise((resolve) => worker.onmessage = resolve);
    expect(buffer, 1);
  },
  async "node's worker"({ gpu }) {
    using buffer = gpu.malloc(16);
    buffer.memset(1);
    const threads = await import("node:worker_threads");
    await new Promise((resolve) => new threads.Worker("", { eval: true }).on("exit", resolve));
    expect(buffer, 1);
  },
  "address in halves"({ gpu }) {
    using buffer = gpu.malloc(1);
    gpu.compile(`extern "C" __global__ void k(unsigned low, unsigned high) {
      *(char*)((unsigned long long)high << 32 | low) = 1;
    }`).kernel("k").launch(ONE, Number(buffer.address % 2n ** 32n), Number(buffer.address >> 32n));
    expect(buffer, 1);
  },
  "opened behind its back"({ gpu }) {
    using buffer = gpu.malloc(16);
    buffer.memset(1);
    using _other = open();
    expect(buffer, 1);
  },
  "address pattern"({ gpu, poison }) {
    using volume = gpu.malloc3D({ widthBytes: 40, height: 5, depth: 3 });
    const poisoned = poison(volume);
    const part = volume.region({ xBytes: 3, y: 1, z: 1, widthBytes: 21, height: 3 });
    part.fill(addressPattern(4));
    poisoned.expect(part, addressPattern(4));
    expect(part, addressPattern(4));
  },
  "captured node"({ gpu, poison }) {
    using stream = gpu.stream();
    using buffer = gpu.malloc(16);
    const poisoned = poison(buffer);
    using graph = stream.capture(() => buffer.memset(1, { stream }));
    using exec = graph.instantiate();
    exec.setEnabled(graph.nodes()[0], false);
    expectEqual(exec.isEnabled(graph.nodes()[0]), false, "enabled");
    exec.launch(stream);
    stream.synchronize();
    poisoned.expectUntouched();
  },
  async "host node"({ gpu }) {
    using buffer = gpu.malloc(16);
    using graph = gpu.graph();
    graph.host(() => {}, { after: [graph.memset(buffer, 3)] });
    using exec = graph.instantiate();
    await exec.run();
    expect(buffer, 3);
  },
  "poison clash"({ gpu, poison }) {
    using buffer = gpu.malloc(16);
    const poisoned = poison(buffer);
    buffer.memset(0xde);
    poisoned.expect(buffer, 0xde);
  },
  "tolerated error"({ gpu }) {
    using buffer = gpu.malloc(16);
    gpu.raw.hipMemsetD8(buffer.address, 1, 4096n);
    expectEqual(gpu.raw.hipMemsetD8(0n, 1, 1n), hipError_t.hipErrorInvalidValue, "status");
    const host = new Uint8Array(16);
    buffer.memset(2);
    const kind = hipMemcpyKind.hipMemcpyDeviceToHost;
    expectStatus(gpu.raw.hipMemcpy(addressOf(host), buffer.address, 16n, kind), "hipSuccess");
    expect(host, 2);
  },
  "two devices"({ gpu, poison }) {
    using other = open({ backend: gpu.backend, device: 1 });
    using far = other.malloc(16);
    using _near = gpu.malloc(16);
    const poisoned = poison(far);
    far.memset(1);
    poisoned.expect(far, 1);
  },
  "wrong status"({ gpu }) {
    expectStatus(gpu.raw.hipDeviceSynchronize(), "hipErrorInvalidValue");
  },
  "failed call"({ gpu }) {
    gpu.malloc(2 ** 50);
  },
  "no check"({ gpu }) {
    using buffer = gpu.malloc(16);
    buffer.memset(1);
    expect(buffer.read().map((byte) => byte + 1), 2);
  },
  "overrun of a guard"({ gpu }) {
    using guarded = open({ backend: gpu.backend, guardBytes: 256 });
    using buffer = guarded.malloc(16);
    guarded.raw.hipMemsetD8(buffer.address, 1, 17n);
    expect(buffer, 1);
  },
  "script throws"({ gpu }) {
    using buffer = gpu.malloc(16);
    buffer.memset(1);
    expect(buffer, 1);
    throw new Error(AWKWARD);
  },
  "unknown memory"({ gpu }) {
    using buffer = gpu.malloc(16);
    const host = new Uint8Array(16);
    const address = Deno.UnsafePointer.value(Deno.UnsafePointer.of(host));
    gpu.raw.hipMemcpy(buffer.address, address, 16n, hipMemcpyKind.hipMemcpyHostToDevice);
    expect(buffer, host);
  },
  "too much data"({ gpu }) {
    using buffer = gpu.malloc(2 ** 21);
    const host = Uint32Array.from({ length: 2 ** 19 }, (_, i) => i);
    buffer.write(host);
    expect(buffer, host);
  },
  "fault that only this process has"({ gpu, poison }) {
    const faults = { parameters: ["buffer"], result: "void" } as const;
    Deno.dlopen("libhsa-runtime64.so.1", { soft_gpu_set_faults: faults }).symbols
      .soft_gpu_set_faults(new TextEncoder().encode("drop:every=1\0"));
    using buffer = gpu.malloc(1);
    const poisoned = poison(buffer);
    gpu.compile(STORE_SOURCE).kernel("store").launch(ONE, buffer, 7);
    poisoned.expect(buffer, 7);
  },
  crash({ gpu }) {
    using buffer = gpu.malloc(16);
    gpu.raw.hipMemcpy(buffer.address, 8n, 16n, hipMemcpyKind.hipMemcpyHostToDevice);
  },
  "a hang"({ gpu }) {
    using module = gpu.compile(SPIN_SOURCE);
    using flag = gpu.malloc(4);
    flag.memset(0);
    module.kernel("spin", ["ptr"]).launch({ grid: 1, block: 1 }, flag);
    gpu.synchronize();
  },
};

const THREADS: Case = {
  async run({ gpu, threads, poison }) {
    using shared = gpu.malloc(5 * 64);
    const poisoned = poison(shared);
    await threads(5, shared.address);
    poisoned.expect(shared, Uint8Array.from({ length: 5 * 64 }, (_, i) => 1 + (i >> 6)));
  },
  thread({ gpu, index, data, barrier, poison }) {
    const [own, stream] = [gpu.malloc(64), gpu.stream()];
    const poisoned = poison(own);
    barrier();
    own.memset(index + 1, { stream });
    stream.synchronize();
    poisoned.expect(own, index + 1);
    const to = data as bigint + BigInt(64 * index);
    expectStatus(gpu.raw.hipMemsetD8(to, index + 1, 64n), "hipSuccess");
    gpu.synchronize();
  },
};

const cases: Scenario = scenario({
  name: "cases",
  cases: () => ({ ...CASES, "five threads": THREADS }),
});
if (import.meta.main) await run(cases, import.meta.url);
