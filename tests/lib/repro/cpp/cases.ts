/** A user's script, with a case for each thing that an export has to cope with. */

import {
  addressOf,
  addressPattern,
  type CaseBody,
  expect,
  expectEqual,
  expectStatus,
  hipError_t,
  hipMemcpyKind,
  open,
  run,
  type Scenario,
  scenario,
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
extern "C" __global__ void store(Target target, int** table) { *target.at = **table = target.value; }`;

export const SPIN_SOURCE = `extern "C" __global__ void spin(volatile int* x) { while (!*x); }`;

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
  "pointers in data"({ gpu }) {
    using module = gpu.compile(INDIRECT_SOURCE);
    using numbers = gpu.malloc(8);
    using table = gpu.malloc(8);
    table.write(BigUint64Array.of(numbers.address + 4n));
    module.kernel("store", [{ bytes: 16 }, "ptr"])
      .launch({ grid: 1, block: 1 }, BigUint64Array.of(numbers.address, 5n), table);
    expect(numbers, Int32Array.of(5, 5));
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
  crash({ gpu }) {
    using buffer = gpu.malloc(16);
    gpu.raw.hipMemcpy(buffer.address, 8n, 16n, hipMemcpyKind.hipMemcpyHostToDevice);
  },
  hang({ gpu }) {
    using module = gpu.compile(SPIN_SOURCE);
    using flag = gpu.malloc(4);
    flag.memset(0);
    module.kernel("spin", ["ptr"]).launch({ grid: 1, block: 1 }, flag);
    gpu.synchronize();
  },
};

const cases: Scenario = scenario({ name: "cases", cases: () => CASES });
if (import.meta.main) await run(cases, import.meta.url);
