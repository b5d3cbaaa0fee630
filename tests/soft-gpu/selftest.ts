// End-to-end checks of soft-gpu, through AMD's real HIP runtime and compiler.
//
//   ./run deno run -A selftest.ts [WORD]     runs the checks whose name contains WORD
import assert from "node:assert/strict";
import { existsSync } from "node:fs";

// ---- Bindings. Pointers and handles are plain 64-bit integers.

const P = "u64", Z = "usize", U = "u32", I = "i32", B = "buffer";
const api = <const T extends Deno.NativeType[]>(
  ...parameters: T
) => ({ parameters, result: I } as const);

const raw = Deno.dlopen("libamdhip64.so", {
  hipRuntimeGetVersion: api(B),
  hipGetDeviceCount: api(B),
  hipSetDevice: api(I),
  hipDeviceGetName: api(B, I, I),
  hipDeviceSynchronize: api(),
  hipMalloc: api(B, Z),
  hipMallocPitch: api(B, B, Z, Z),
  hipMalloc3D: api(B, { struct: [Z, Z, Z] }),
  hipMallocManaged: api(B, Z, U),
  hipMallocAsync: api(B, Z, P),
  hipFreeAsync: api(P, P),
  hipMemAddressReserve: api(B, Z, Z, P, "u64"),
  hipMemAddressFree: api(P, Z),
  hipMemCreate: api(B, Z, B, "u64"),
  hipMemRelease: api(P),
  hipMemMap: api(P, Z, Z, P, "u64"),
  hipMemUnmap: api(P, Z),
  hipMemSetAccess: api(P, Z, B, Z),
  hipFree: api(P),
  hipMemcpy: api(P, P, Z, I),
  hipMemcpy2D: api(P, Z, P, Z, Z, Z, I),
  hipMemcpyPeer: api(P, I, P, I, Z),
  hipMemsetD8: api(P, "u8", Z),
  hipMemsetD16: api(P, "u16", Z),
  hipMemsetD32: api(P, I, Z),
  hipMemsetAsync: api(P, I, Z, P),
  hipMemset2D: api(P, Z, I, Z, Z),
  hipMemset2DAsync: api(P, Z, I, Z, Z, P),
  hipStreamCreate: api(B),
  hipStreamDestroy: api(P),
  hipStreamSynchronize: api(P),
  hipStreamBeginCapture: api(P, I),
  hipStreamEndCapture: api(P, B),
  hipEventCreate: api(B),
  hipEventRecord: api(P, P),
  hipEventSynchronize: api(P),
  hipEventElapsedTime: api(B, P, P),
  hipModuleLoadData: api(B, B),
  hipModuleGetFunction: api(B, P, B),
  hipModuleGetGlobal: api(B, B, P, B),
  hipModuleLaunchKernel: api(P, U, U, U, U, U, U, U, P, P, P),
  hipGraphCreate: api(B, U),
  hipGraphDestroy: api(P),
  hipGraphAddMemsetNode: api(B, P, B, Z, B),
  hipGraphAddMemcpyNode: api(B, P, B, Z, B),
  hipGraphAddMemcpyNode1D: api(B, P, B, Z, P, P, Z, I),
  hipGraphAddKernelNode: api(B, P, B, Z, B),
  hipGraphAddHostNode: api(B, P, B, Z, B),
  hipGraphAddChildGraphNode: api(B, P, B, Z, P),
  hipGraphAddEventRecordNode: api(B, P, B, Z, P),
  hipGraphAddEventWaitNode: api(B, P, B, Z, P),
  hipGraphInstantiate: api(B, P, P, P, Z),
  hipGraphLaunch: api(P, P),
  hipGraphExecDestroy: api(P),
  hipGraphNodeSetEnabled: api(P, P, U),
  hipGraphNodeGetEnabled: api(P, P, B),
  launchOffThread: { ...api(P, P), name: "hipGraphLaunch", nonblocking: true },
  synchronizeOffThread: { ...api(P), name: "hipStreamSynchronize", nonblocking: true },
}).symbols;

// Debian's HIP 5 has hiprtc only inside the runtime.
const separate = existsSync(`${Deno.env.get("SOFT_GPU_LIB")}/libhiprtc.so`);
const rtc = Deno.dlopen(separate ? "libhiprtc.so" : "libamdhip64.so", {
  hiprtcCreateProgram: api(B, B, B, I, P, P),
  hiprtcCompileProgram: api(P, I, B),
  hiprtcGetProgramLogSize: api(P, B),
  hiprtcGetProgramLog: api(P, B),
  hiprtcGetCodeSize: api(P, B),
  hiprtcGetCode: api(P, B),
}).symbols;

/** The same functions as `raw`, asserting hipSuccess. */
const hip = Object.fromEntries(
  Object.entries(raw).map(([name, call]) => [name, (...args: unknown[]) => {
    const status = (call as (...args: unknown[]) => number)(...args);
    assert.equal(status, 0, `${name} returned ${status}`);
    return status;
  }]),
) as unknown as typeof raw;

const TO_DEVICE = 1,
  TO_HOST = 2,
  ON_DEVICE = 3,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100;
const MiB = 1 << 20, POISON = 0xde;

// ---- Helpers.

type Word = number | bigint;
type Bytes = Uint8Array<ArrayBuffer>;

const words = (...values: Word[]) => BigUint64Array.from(values, BigInt);
const pair = (low: number, high: number) => BigInt(low) | BigInt(high) << 32n;
const cString = (text: string) => new TextEncoder().encode(text + "\0");
const range = (length: number) => Array.from({ length }, (_, i) => i);

/** Buffers whose address HIP has seen; they are kept alive until the check ends. */
const held: unknown[] = [];
function addressOf(buffer: ArrayBufferView<ArrayBuffer>): bigint {
  held.push(buffer);
  return Deno.UnsafePointer.value(Deno.UnsafePointer.of(buffer));
}

/** The handle or number that a call writes through its first parameter. */
function out<A extends unknown[]>(
  call: (out: BigUint64Array<ArrayBuffer>, ...args: A) => unknown,
  ...args: A
): bigint {
  const slot = words(0);
  call(slot, ...args);
  return slot[0];
}

const olderThan = (major: number, minor = 0) =>
  out(hip.hipRuntimeGetVersion) < major * 1e7 + minor * 1e5;

const allocations: bigint[] = [];
function owned(pointer: bigint): bigint {
  allocations.push(pointer);
  return pointer;
}

const allocate = (bytes: number) => owned(out(hip.hipMalloc, BigInt(bytes)));

function upload(data: ArrayBufferView<ArrayBuffer>): bigint {
  const pointer = allocate(data.byteLength);
  hip.hipMemcpy(pointer, addressOf(data), BigInt(data.byteLength), TO_DEVICE);
  return pointer;
}

const filled = (bytes: number, value: number) => upload(new Uint8Array(bytes).fill(value));

function download(pointer: bigint, bytes: number): Bytes {
  const data = new Uint8Array(bytes);
  hip.hipMemcpy(addressOf(data), pointer, BigInt(bytes), TO_HOST);
  return data;
}

const downloadWords = (pointer: bigint, count: number) =>
  new Uint32Array(download(pointer, count * 4).buffer);

function expectEach<T>(actual: ArrayLike<T>, expected: (index: number) => T) {
  assert.ok(actual.length > 0);
  for (let i = 0; i < actual.length; i++) {
    if (actual[i] !== expected(i)) {
      assert.fail(`element ${i} is ${actual[i]}, expected ${expected(i)}`);
    }
  }
}

function allocatePitched(width: number, height: number) {
  const pitch = words(0);
  return {
    pointer: owned(out(hip.hipMallocPitch, pitch, BigInt(width), BigInt(height))),
    pitch: pitch[0],
  };
}

function compile(source: string): bigint {
  const program = out(rtc.hiprtcCreateProgram, cString(source), cString("selftest.hip"), 0, 0n, 0n);
  if (
    rtc.hiprtcCompileProgram(program, 1, words(addressOf(cString("--offload-arch=gfx942")))) !== 0
  ) {
    const log = new Uint8Array(Number(out((size) => rtc.hiprtcGetProgramLogSize(program, size))));
    rtc.hiprtcGetProgramLog(program, log);
    assert.fail(new TextDecoder().decode(log));
  }
  const code = new Uint8Array(Number(out((size) => rtc.hiprtcGetCodeSize(program, size))));
  rtc.hiprtcGetCode(program, code);
  return out(hip.hipModuleLoadData, code);
}

let compiled: bigint | undefined;
const module = () => compiled ??= compile(KERNELS);
const kernel = (name: string) => out(hip.hipModuleGetFunction, module(), cString(name));

/** An array of pointers to the arguments. Each gets 8 bytes, of which HIP reads as many as it needs. */
function kernelArguments(values: Word[]): bigint {
  const first = addressOf(words(0, ...values)) + 8n;
  return addressOf(words(0, ...values.map((_, i) => first + BigInt(8 * i)))) + 8n;
}

function launch(name: string, blocks: number, threads: number, args: Word[], stream = 0n) {
  hip.hipModuleLaunchKernel(
    kernel(name),
    blocks,
    1,
    1,
    threads,
    1,
    1,
    0,
    stream,
    kernelArguments(args),
    0n,
  );
}

class Graph {
  readonly handle = out(hip.hipGraphCreate, 0);
  #last: bigint[] = [];

  /** Adds a node that depends on the one added before it. */
  then<A extends unknown[]>(
    add: (
      node: BigUint64Array<ArrayBuffer>,
      graph: bigint,
      after: BufferSource | null,
      n: bigint,
      ...rest: A
    ) => unknown,
    ...rest: A
  ): bigint {
    const after = this.#last.length ? words(...this.#last) : null;
    this.#last = [out(add, this.handle, after, BigInt(this.#last.length), ...rest)];
    return this.#last[0];
  }
  memset(pointer: bigint, value: number, width: number, height = 1, pitch = 0n) {
    return this.then(hip.hipGraphAddMemsetNode, words(pointer, 1, height, pitch, value, width));
  }
  copy(to: bigint, from: bigint, bytes: number, kind: number) {
    return this.then(hip.hipGraphAddMemcpyNode1D, to, from, BigInt(bytes), kind);
  }
  kernel(name: string, blocks: number, threads: number, args: Word[]) {
    const parameters = words(
      pair(threads, 1),
      1,
      0,
      kernel(name),
      pair(blocks, 1),
      1,
      kernelArguments(args),
      0,
    );
    return this.then(hip.hipGraphAddKernelNode, parameters);
  }
  instantiate = () => instantiate(this.handle);
}

const instantiate = (graph: bigint) => out(hip.hipGraphInstantiate, graph, 0n, 0n, 0n);

function replay(executable: bigint) {
  const stream = out(hip.hipStreamCreate);
  hip.hipGraphLaunch(executable, stream);
  hip.hipStreamSynchronize(stream);
  hip.hipStreamDestroy(stream);
}

const KERNELS = String.raw`
#define KERNEL extern "C" __global__ void
#define THREAD (size_t(blockIdx.x) * blockDim.x + threadIdx.x)
typedef unsigned long long u64;

KERNEL square(const int* in, int* out, size_t n) {
  for (size_t i = THREAD; i < n; i += gridDim.x * blockDim.x) out[i] = in[i] * in[i];
}

KERNEL trackedFill(char* out, char value, size_t n, unsigned* smid, unsigned* xcc) {
  size_t i = THREAD;
  if (i >= n) return;
  smid[i] = __smid();
  xcc[i] = __builtin_amdgcn_s_getreg(20 | 3 << 11);  // HW_REG_XCC_ID, 4 bits
  out[i] = value;
}

KERNEL histogram(const unsigned char* in, size_t n, unsigned* bins) {
  __shared__ unsigned local[256];
  local[threadIdx.x] = 0;
  __syncthreads();
  for (size_t i = THREAD; i < n; i += gridDim.x * blockDim.x) atomicAdd(&local[in[i]], 1);
  __syncthreads();
  atomicAdd(&bins[255 - threadIdx.x], local[255 - threadIdx.x]);
}

KERNEL compareWide(const uint4* in, size_t n, unsigned expected, u64* countAndFirst) {
  for (size_t i = THREAD; i < n; i += gridDim.x * blockDim.x) {
    uint4 v = in[i];
    if (v.x == expected && v.y == expected && v.z == expected && v.w == expected) continue;
    atomicAdd(&countAndFirst[0], 1ull);
    atomicMin(&countAndFirst[1], u64(i));
  }
}

KERNEL lanes(unsigned* out) {
  unsigned t = threadIdx.x, sum = t;
  for (int step = 32; step; step /= 2) sum += __shfl_xor(sum, step);
  out[t] = sum + (__popcll(__ballot(t % 3 == 0)) << 16) + (__lane_id() << 24);
}

KERNEL arithmetic(const u64* in, u64* integers, double* reals) {
  u64 a = in[THREAD], b = in[THREAD + 1] >> THREAD % 64 | 1;
  integers[THREAD] = a / b + a % b * 3 + unsigned(a) / unsigned(b) + (long long)(int(a) >> 7);
  reals[THREAD] = sqrt(double(unsigned(a))) / double(unsigned(b)) + float(short(a)) / 3.0f;
}

__device__ unsigned counter = 40;
__device__ __noinline__ unsigned sumOf(const unsigned* values, unsigned n) {
  return n ? values[n - 1] + sumOf(values, n - 1) : 0;
}
KERNEL stackAndGlobal(unsigned* out) {
  unsigned values[16];
  for (unsigned i = 0; i < 16; i++) values[i] = i + threadIdx.x;
  out[threadIdx.x] = sumOf(values, threadIdx.x % 16);
  atomicAdd(&counter, 1);
}

KERNEL coordinates(unsigned* out) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
  out[(z * 15 + y) * 14 + x] = z << 16 | y << 8 | x;
}

KERNEL heap(unsigned* out) {
  volatile unsigned* block = (unsigned*)malloc(16 + threadIdx.x);
  block[1] = threadIdx.x * 3;
  out[threadIdx.x] = block[1];
  free((void*)block);
}

KERNEL greet(int n) { printf("thread %u got %d\n", unsigned(threadIdx.x), n); }
KERNEL trap() { __builtin_trap(); }
KERNEL exotic(int* out) { asm volatile("v_lerp_u8 %0, %0, %0, %0" : "+v"(*out)); }
`;

// ---- Checks.

type Body = () => void | Promise<void>;
type Isolation = { env?: Record<string, string>; aborts?: RegExp; prints?: RegExp };
const checks = new Map<string, { body: Body; isolation?: Isolation }>();
const check = (name: string, body: Body) => checks.set(name, { body });
/** Runs in a process of its own, because it needs other knobs or ends in an abort. */
const isolated = (name: string, isolation: Isolation, body: Body) =>
  checks.set(name, { body, isolation });

check("one device, which says what it is", () => {
  assert.equal(out(hip.hipGetDeviceCount), 1n);
  const name = new Uint8Array(64);
  hip.hipDeviceGetName(name, name.length, 0);
  assert.match(new TextDecoder().decode(name), /^soft-gpu/);
});

for (const [bytes, value] of [[10, 0x42], [10013, 0x5a], [256 * MiB, 0xa6]]) {
  check(`hipMemsetD8 of ${bytes} bytes`, () => {
    const pointer = filled(bytes + 16, POISON);
    hip.hipMemsetD8(pointer, value, BigInt(bytes));
    expectEach(download(pointer, bytes + 16), (i) => i < bytes ? value : POISON);
  });
}

check("hipMemsetD8, D16, D32 and device copies at odd offsets", () => {
  const model = new Uint8Array(5000).fill(POISON), pointer = upload(model);
  hip.hipMemsetD8(pointer + 3n, 1, 1001n);
  model.fill(1, 3, 1004);
  hip.hipMemsetD16(pointer + 1010n, 0x0302, 101n);
  new Uint16Array(model.buffer, 1010, 101).fill(0x0302);
  hip.hipMemsetD32(pointer + 1300n, 0x07060504, 77n);
  new Uint32Array(model.buffer, 1300, 77).fill(0x07060504);
  hip.hipMemcpy(pointer + 2501n, pointer + 2n, 2001n, ON_DEVICE);
  model.copyWithin(2501, 2, 2003);
  expectEach(download(pointer, model.length), (i) => model[i]);
});

const rectangles = [[256, 256, 256], [10, 4, 4], [100, 20, 40], [256, 39, 19], [100, 20, 0], [
  100,
  0,
  20,
], [100, 0, 0]];
for (const [size, width, height] of rectangles) {
  check(`hipMemset2D and Async, ${width}x${height} of ${size}x${size}`, () => {
    const { pointer, pitch } = allocatePitched(size, size), stream = out(hip.hipStreamCreate);
    assert.equal(pitch, 256n);
    const verify = (value: number) => {
      const host = new Uint8Array(size * size), n = BigInt(size);
      hip.hipMemcpy2D(addressOf(host), n, pointer, pitch, n, n, TO_HOST);
      expectEach(host, (i) => i % size < width && i / size < height ? value : POISON);
    };
    hip.hipMemsetD8(pointer, POISON, pitch * BigInt(size));
    hip.hipMemset2D(pointer, pitch, 0x11, BigInt(width), BigInt(height));
    verify(0x11);
    hip.hipMemset2DAsync(pointer, pitch, 0x22, BigInt(width), BigInt(height), stream);
    hip.hipStreamSynchronize(stream);
    verify(0x22);
    hip.hipStreamDestroy(stream);
  });
}

check("hipMemcpy2D on the device, with odd pitches", () => {
  const source = Uint8Array.from(range(37 * 20), (i) => i * 7), target = filled(41 * 20, POISON);
  hip.hipMemcpy2D(target, 41n, upload(source), 37n, 33n, 20n, ON_DEVICE);
  expectEach(
    download(target, 41 * 20),
    (i) => i % 41 < 33 ? source[Math.floor(i / 41) * 37 + i % 41] : POISON,
  );
});

const allocators: Record<
  string,
  (width: number, height: number) => { pointer: bigint; pitch: bigint }
> = {
  hipMallocPitch: allocatePitched,
  hipMalloc3D(width, height) {
    const pitched = words(0, 0, 0, 0);
    hip.hipMalloc3D(pitched, words(width, height, 1));
    return { pointer: owned(pitched[0]), pitch: pitched[1] };
  },
  hipMalloc: (width, height) => ({ pointer: allocate(width * height), pitch: BigInt(width) }),
  hipMallocManaged: (width, height) => ({
    pointer: owned(out(hip.hipMallocManaged, BigInt(width * height), 1)),
    pitch: BigInt(width),
  }),
};

for (const [name, allocator] of Object.entries(allocators)) {
  check(`memset node, then 3D memcpy node, on ${name} memory`, () => {
    for (const [width, height] of [[1024, 1], [1024, 1024], [1001, 7]]) {
      const { pointer, pitch } = allocator(width, height),
        host = new Uint8Array(width * height),
        graph = new Graph();
      graph.memset(pointer, 0x61, width, height, pitch);
      const side = (address: bigint, pitch: Word) => [0, 0, 0, 0, address, pitch, width, height];
      const copy = words(
        ...side(pointer, pitch),
        ...side(addressOf(host), width),
        width,
        height,
        1,
        TO_HOST,
      );
      graph.then(hip.hipGraphAddMemcpyNode, copy);
      const executable = graph.instantiate();
      replay(executable);
      expectEach(host, () => 0x61);
      hip.hipGraphExecDestroy(executable);
      hip.hipGraphDestroy(graph.handle);
    }
  });
}

check("hipMallocAsync", () => {
  const stream = out(hip.hipStreamCreate);
  for (const bytes of [1000, 40 * MiB, 5000]) {
    const pointer = out(hip.hipMallocAsync, BigInt(bytes), stream);
    hip.hipMemsetAsync(pointer, 7, BigInt(bytes), stream);
    hip.hipStreamSynchronize(stream);
    expectEach(download(pointer, bytes), () => 7);
    hip.hipFreeAsync(pointer, stream);
  }
  hip.hipStreamDestroy(stream);
});

check("virtual memory keeps its bytes when it moves", () => {
  if (olderThan(6, 2)) return; // 6.1 can map only a whole reservation, and older ones nothing.
  const size = BigInt(2 * MiB), base = out(hip.hipMemAddressReserve, 2n * size, 0n, 0n, 0n);
  const pinnedOnDevice0 = words(pair(1, 0), pair(1, 0), 0, 0),
    writableByDevice0 = Int32Array.of(1, 0, 3);
  const physical = out(hip.hipMemCreate, size, pinnedOnDevice0, 0n);
  for (const pointer of [base, base + size]) {
    hip.hipMemMap(pointer, size, 0n, physical, 0n);
    hip.hipMemSetAccess(pointer, size, writableByDevice0, 1n);
    if (pointer === base) hip.hipMemsetD8(pointer, 9, size);
    expectEach(download(pointer, Number(size)), () => 9);
    hip.hipMemUnmap(pointer, size);
  }
  hip.hipMemRelease(physical);
  hip.hipMemAddressFree(base, 2n * size);
});

check("hipGraphNodeSetEnabled on memset, memcpy and kernel nodes", () => {
  const n = 1024, input = Int32Array.from(range(n)), result = new Int32Array(n);
  const a = allocate(4 * n), b = allocate(4 * n), graph = new Graph();
  graph.memset(b, 0, 4 * n);
  graph.copy(a, addressOf(input), 4 * n, TO_DEVICE);
  const memset = graph.memset(a, 1, 4 * n);
  const square = graph.kernel("square", 2, 256, [a, b, n]);
  const copyBack = graph.copy(addressOf(result), b, 4 * n, TO_HOST);
  const allEnabled = () => Math.imul(0x01010101, 0x01010101);

  const withDisabled = new Map([[memset, (i: number) => i * i], [square, () => 0], [
    copyBack,
    () => -1,
  ]]);
  for (const [node, expected] of withDisabled) {
    // One each: HIP 7.2 goes on skipping the node that was disabled first, as long as the same number are disabled.
    const executable = graph.instantiate();
    for (const enabled of [0, 1]) {
      hip.hipGraphNodeSetEnabled(executable, node, enabled);
      assert.equal(
        out((flag) => hip.hipGraphNodeGetEnabled(executable, node, flag)),
        BigInt(enabled),
      );
      result.fill(-1);
      replay(executable);
      expectEach(result, enabled ? allEnabled : expected);
    }
  }
});

check("host node, between two device nodes", async () => {
  const pointer = filled(64, 0), graph = new Graph(), seen: number[] = [];
  const callback = Deno.UnsafeCallback.threadSafe(
    { parameters: ["pointer"], result: "void" },
    (data) => {
      seen.push(new Deno.UnsafePointerView(data!).getUint8(63));
    },
  );
  graph.memset(pointer, 1, 64);
  const node = graph.then(
    hip.hipGraphAddHostNode,
    words(Deno.UnsafePointer.value(callback.pointer), pointer),
  );
  graph.memset(pointer, 2, 64);
  const executable = graph.instantiate(), stream = out(hip.hipStreamCreate);
  assert.equal(raw.hipGraphNodeSetEnabled(executable, node, 0), INVALID_VALUE);
  // The callback needs this thread's event loop, so a blocking wait here would deadlock.
  assert.equal(await raw.launchOffThread(executable, stream), 0);
  assert.equal(await raw.synchronizeOffThread(stream), 0);
  callback.close();
  assert.deepEqual(seen, [1]);
  expectEach(download(pointer, 64), () => 2);
});

check("child graph and event nodes", () => {
  const pointer = filled(300, 0), child = new Graph(), graph = new Graph();
  const [before, after] = [out(hip.hipEventCreate), out(hip.hipEventCreate)];
  child.memset(pointer, 2, 200);
  graph.then(hip.hipGraphAddEventRecordNode, before);
  graph.memset(pointer, 1, 300);
  graph.then(hip.hipGraphAddChildGraphNode, child.handle);
  graph.then(hip.hipGraphAddEventRecordNode, after);
  graph.then(hip.hipGraphAddEventWaitNode, after);
  graph.memset(pointer, 3, 100);
  replay(graph.instantiate());
  expectEach(download(pointer, 300), (i) => 3 - Math.floor(i / 100));
  const elapsed = new Float32Array(1);
  hip.hipEventElapsedTime(elapsed, before, after);
  assert.ok(elapsed[0] > 0 && elapsed[0] < 10_000, `${elapsed[0]} ms`);
});

check("stream capture", () => {
  const a = filled(400, 0), b = filled(400, 0), stream = out(hip.hipStreamCreate);
  module();
  hip.hipStreamBeginCapture(stream, 0);
  hip.hipMemsetAsync(a, 2, 400n, stream);
  launch("square", 1, 64, [a, b, 100], stream);
  const graph = out((graph) => hip.hipStreamEndCapture(stream, graph));
  expectEach(download(b, 400), () => 0);
  replay(instantiate(graph));
  expectEach(downloadWords(b, 100), () => Math.imul(0x02020202, 0x02020202) >>> 0);
});

check("hipModuleLaunchKernel with a 3D grid", () => {
  const pointer = filled(14 * 15 * 6 * 4, 0xff);
  hip.hipModuleLaunchKernel(
    kernel("coordinates"),
    2,
    3,
    2,
    7,
    5,
    3,
    0,
    0n,
    kernelArguments([pointer]),
    0n,
  );
  expectEach(
    downloadWords(pointer, 14 * 15 * 6),
    (i) => i / 210 << 16 | i % 210 / 14 << 8 | i % 14,
  );
});

/** Poisons a buffer, fills all but its first 3 bytes from a kernel, and checks that each byte is as predicted. */
function poisonAndFill(
  bytes: number,
  xcds: number,
  predict: (xcd: number, line: number) => number,
) {
  const offset = 3,
    n = bytes - offset,
    pointer = filled(bytes, POISON),
    smid = allocate(4 * n),
    xcc = allocate(4 * n);
  launch("trackedFill", Math.ceil(n / 256), 256, [pointer + BigInt(offset), 0x42, n, smid, xcc]);
  const xcdOf = (thread: number) => (thread >> 8) % xcds, smids = downloadWords(smid, n);
  expectEach(downloadWords(xcc, n), xcdOf);
  // HIP 5's __smid leaves out the XCD on gfx942.
  expectEach(smids.map((id) => id >> 6), olderThan(6) ? () => 0 : xcdOf);
  const data = download(pointer, bytes);
  expectEach(data, (i) => i < offset ? POISON : predict(xcdOf(i - offset), i >> 7));
  const units = new Set(smids.map((id, thread) => id | xcdOf(thread) << 6)).size;
  return { units, wrong: data.subarray(offset).filter((byte) => byte !== 0x42).length };
}

check("poison and offset fill, with __smid and XCC id, 4 Mi threads", () => {
  assert.equal(poisonAndFill(4 * MiB, 8, () => 0x42).units, 304);
});

check("shared memory, barriers and atomics", () => {
  const data = Uint8Array.from(range(100_003), (i) => i * i >> 3),
    bins = filled(1024, 0),
    expected = new Uint32Array(256);
  for (const byte of data) expected[byte]++;
  launch("histogram", 11, 256, [upload(data), data.length, bins]);
  assert.deepEqual(downloadWords(bins, 256), expected);
});

check("uint4 grid-stride compare", () => {
  const data = new Uint8Array(16 * MiB).fill(0x5a), result = upload(words(0, -1));
  data[1_000_003] =
    data[1_000_004] =
    data[5_000_015] =
    data[data.length - 1] =
      0;
  launch("compareWide", 304, 256, [upload(data), data.length / 16, 0x5a5a5a5a, result]);
  assert.deepEqual(new BigUint64Array(download(result, 16).buffer), words(3, 1_000_003 >> 4));
});

check("shuffles and ballots", () => {
  const pointer = allocate(512);
  launch("lanes", 1, 128, [pointer]);
  expectEach(
    downloadWords(pointer, 128),
    (t) => (t < 64 ? 2016 + (22 << 16) : 6112 + (21 << 16)) + (t % 64 << 24),
  );
});

check("64-bit division and floating point", () => {
  const n = 512,
    input = words(...range(n + 1).map((i) => BigInt(i + 1) ** 3n * 0x9e3779b97f4a7c15n));
  const integers = allocate(8 * n), reals = allocate(8 * n);
  launch("arithmetic", n / 128, 128, [upload(input), integers, reals]);
  const b = (i: number) => input[i + 1] >> BigInt(i % 64) | 1n,
    low = (x: bigint) => BigInt.asUintN(32, x);
  expectEach(new BigUint64Array(download(integers, 8 * n).buffer), (i) => {
    const a = input[i];
    return BigInt.asUintN(
      64,
      a / b(i) + a % b(i) * 3n + low(a) / low(b(i)) + (BigInt.asIntN(32, a) >> 7n),
    );
  });
  expectEach(
    new Float64Array(download(reals, 8 * n).buffer),
    (i) =>
      Math.sqrt(Number(low(input[i]))) / Number(low(b(i))) +
      Math.fround(Number(BigInt.asIntN(16, input[i])) / 3),
  );
});

check("scratch, calls and a __device__ variable", () => {
  const pointer = allocate(400);
  launch("stackAndGlobal", 1, 100, [pointer]);
  expectEach(downloadWords(pointer, 100), (t) => range(t % 16).reduce((sum, i) => sum + i + t, 0));
  assert.equal(
    downloadWords(out(hip.hipModuleGetGlobal, words(0), module(), cString("counter")), 1)[0],
    140,
  );
});

check("malloc in a kernel", () => {
  if (olderThan(6)) return; // HIP 5's hiprtc turns malloc into a trap.
  const pointer = allocate(800);
  launch("heap", 1, 200, [pointer]);
  expectEach(downloadWords(pointer, 200), (t) => t * 3);
});

isolated("printf in a kernel", { prints: /^thread 0 got 7\nthread 1 got 7\n$/ }, () => {
  launch("greet", 1, 2, [7]);
  hip.hipDeviceSynchronize();
});

const withFault = (fault: string, body: Body) =>
  isolated(`fault ${fault}`, { env: { SOFT_GPU_FAULT: fault } }, body);

withFault("drop:xcd=5", () => {
  assert.ok(
    poisonAndFill(MiB, 8, (xcd, line) => xcd === 5 && line % 7 === 0 ? POISON : 0x42).wrong > 0,
  );
});

withFault("flip:xcd=2", () => {
  assert.ok(
    poisonAndFill(MiB, 8, (xcd, line) => xcd === 2 && line % 7 === 0 ? 0x43 : 0x42).wrong > 0,
  );
});

withFault("drop:xcd=0,every=3;flip:xcd=7,every=1,bit=7", () => {
  poisonAndFill(
    MiB,
    8,
    (xcd, line) => xcd === 7 ? 0xc2 : xcd === 0 && line % 3 === 0 ? POISON : 0x42,
  );
});

for (
  const [fault, hit] of [["drop:width=any", false], ["drop:width=any,kernels=blit", true]] as const
) {
  withFault(fault, () => {
    const pointer = allocate(MiB), view = Deno.UnsafePointer.create(pointer)!;
    const memory = new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(view, MiB)).fill(POISON);
    hip.hipMemsetD8(pointer, 1, BigInt(MiB));
    hip.hipDeviceSynchronize();
    expectEach(memory, (i) => hit && (i >> 7) % 7 === 0 ? POISON : 1);
  });
}

for (const bytes of [MiB, 4 * MiB, 40 * MiB]) {
  isolated(`fault stale, ${bytes} bytes`, { env: { SOFT_GPU_FAULT: "stale" } }, () => {
    const pointer = filled(bytes, POISON);
    expectEach(download(pointer, bytes), () => POISON);
    launch("trackedFill", bytes / 256, 256, [
      pointer,
      0x42,
      bytes,
      allocate(4 * bytes),
      allocate(4 * bytes),
    ]);
    expectEach(download(pointer, bytes).subarray(0, MiB / 4), (i) => (i >> 7) % 7 === 0 ? 0 : 0x42);
    expectEach(download(pointer, bytes), () => 0x42);
  });
}

isolated("6 XCDs", { env: { SOFT_GPU_XCDS: "6" } }, () => {
  assert.equal(poisonAndFill(MiB, 6, () => 0x42).units, 228);
});

isolated("2 devices, one faulty", {
  env: { SOFT_GPU_COUNT: "2", SOFT_GPU_FAULT: "drop:device=1,every=1" },
}, () => {
  assert.equal(out(hip.hipGetDeviceCount), 2n);
  poisonAndFill(10_000, 8, () => 0x42);
  const source = filled(1000, 9);
  hip.hipSetDevice(1);
  compiled = undefined;
  poisonAndFill(10_000, 8, () => POISON);
  const target = filled(1000, 0);
  hip.hipMemcpyPeer(target, 1, source, 0, 1000n);
  hip.hipSetDevice(0);
  hip.hipDeviceSynchronize();
  expectEach(download(target, 1000), () => 9);
});

isolated("no devices", { env: { SOFT_GPU_COUNT: "0" } }, () => {
  assert.equal(raw.hipGetDeviceCount(words(0)), NO_DEVICE);
});

isolated("out of memory", { env: { SOFT_GPU_MEMORY_MIB: "256" } }, () => {
  allocate(150 * MiB);
  assert.equal(raw.hipMalloc(words(0), BigInt(150 * MiB)), OUT_OF_MEMORY);
});

isolated("a mistyped fault aborts", {
  env: { SOFT_GPU_FAULT: "drop:xcd=8" },
  aborts: /xcd must be .* 0 to 7/,
}, () => {
  out(hip.hipGetDeviceCount);
});

isolated("an overrun aborts", { aborts: /Memory access fault.*\n.*square/ }, () => {
  launch("square", 1, 64, [allocate(8192), allocate(4096), 1025]);
  hip.hipDeviceSynchronize();
});

isolated("a trap aborts", { aborts: /trapped/ }, () => {
  launch("trap", 1, 1, []);
  hip.hipDeviceSynchronize();
});

isolated("an unknown instruction aborts", { aborts: /not implemented: `v_lerp_u8/ }, () => {
  launch("exotic", 1, 1, [allocate(4)]);
  hip.hipDeviceSynchronize();
});

// ---- Runner.

async function runHere(body: Body) {
  await body();
  for (const pointer of allocations.splice(0)) hip.hipFree(pointer);
  held.length = 0;
}

async function runInChild(name: string, { env, aborts, prints }: Isolation) {
  const args = ["run", "-A", import.meta.filename!, "--child", name];
  const child = await new Deno.Command(Deno.execPath(), {
    args,
    env,
    signal: AbortSignal.timeout(60_000),
  }).output();
  const [stdout, stderr] = [child.stdout, child.stderr].map((bytes) =>
    new TextDecoder().decode(bytes)
  );
  assert.equal(
    child.signal ?? child.code,
    aborts ? "SIGABRT" : 0,
    `exit ${child.signal ?? child.code}: ${stderr}`,
  );
  assert.match(stderr, aborts ?? /^$/);
  assert.match(stdout, prints ?? /^$/);
}

if (Deno.args[0] === "--child") {
  await runHere(checks.get(Deno.args[1])!.body);
} else {
  const chosen = [...checks].filter(([name]) => name.includes(Deno.args[0] ?? ""));
  let failures = 0;
  for (const [name, { body, isolation }] of chosen) {
    const start = performance.now();
    try {
      await (isolation ? runInChild(name, isolation) : runHere(body));
      console.log(`ok    ${name} (${Math.round(performance.now() - start)} ms)`);
    } catch (error) {
      failures++;
      console.log(`FAIL  ${name}\n`, error);
    }
  }
  console.log(`${chosen.length - failures} passed, ${failures} failed`);
  Deno.exitCode = failures || !chosen.length ? 1 : 0;
}
