/** The library's other methods: on tiny inputs, where overhead shows, and on huge ones. */

import assert from "node:assert/strict";
import { checkOnDevice, expect, formatSize, type Memory, open, poison } from "../../mod.ts";
import { type Bench, GIB } from "../bench.ts";
import { nameOf, regionOf, repeating, SHAPES, VALUE } from "../cases.ts";
import { ADD_SOURCE } from "../rows/calls.ts";
import { gigabytesPerSecond, once, onHost, sample } from "../timing.ts";

const BATCH = 20;

function dispose(resource: Disposable): void {
  resource[Symbol.dispose]();
}

export function wideCalls(bench: Bench): void {
  using gpu = open();
  using stream = gpu.stream();
  using event = gpu.event();
  using buffer = gpu.malloc(64);
  using other = gpu.malloc(64);
  using pinned = gpu.mallocHost(64);
  using image = gpu.mallocPitch({ widthBytes: 8, height: 8 });
  using volume = gpu.malloc3D({ widthBytes: 4, height: 4, depth: 4 });
  using module = gpu.compile(ADD_SOURCE);
  using graph = gpu.graph();
  const node = graph.memset(buffer, VALUE);
  using exec = graph.instantiate();
  const host = new Uint8Array(64).fill(VALUE);
  const [pattern, code] = [repeating(1), module.image];
  const poisonAndExpect = (on: "host" | "device") => (): void => {
    const poisoned = poison(other, { on });
    other.subarray(3).memset(VALUE);
    poisoned.expect(other.subarray(3), VALUE);
  };

  const calls: Record<string, () => unknown> = {
    "open and dispose": () => dispose(open()),
    "info": () => gpu.info,
    "memory": () => gpu.memory(),
    "malloc and dispose": () => dispose(gpu.malloc(1)),
    "mallocHost and dispose": () => dispose(gpu.mallocHost(1)),
    "mallocManaged and dispose": () => dispose(gpu.mallocManaged(1)),
    "mallocPitch and dispose": () => dispose(gpu.mallocPitch({ widthBytes: 1, height: 1 })),
    "malloc3D and dispose": () => dispose(gpu.malloc3D({ widthBytes: 1, height: 1, depth: 1 })),
    "stream and dispose": () => dispose(gpu.stream()),
    "event and dispose": () => dispose(gpu.event()),
    "compile, cached, and dispose": () => dispose(gpu.compile(ADD_SOURCE)),
    "load and dispose": () => dispose(gpu.load(code)),
    "module.kernel": () => module.kernel("add", ["ptr", "u32", "u64"]),
    "subarray": () => buffer.subarray(3, 9),
    "region": () => image.region({ xBytes: 1, y: 1 }),
    "memset": () => buffer.memset(VALUE),
    "memset, 2D, async": () => image.memset(VALUE, { stream }),
    "memset, 3D, async": () => volume.memset(VALUE, { stream }),
    "memset, 2D, 4-byte elements, async": () =>
      image.memset(VALUE * 0x01010101, { elementSize: 4, stream }),
    "fill, async": () => buffer.fill(pattern, { stream }),
    "fill, 3D, async": () => volume.fill(pattern, { stream }),
    "write": () => buffer.write(host),
    "read": () => buffer.read({ into: host }),
    "read, 2D": () => image.read({ into: host }),
    "read, 3D": () => volume.read({ into: host }),
    "copy on the device, async": () => gpu.copy({ from: buffer, to: other, stream }),
    "copy to pinned memory, async": () => gpu.copy({ from: buffer, to: pinned, stream }),
    "event.record": () => event.record(stream),
    "event.isDone": () => event.isDone(),
    "stream.wait": () => stream.wait(event),
    "stream.isDone": () => stream.isDone(),
    "stream.synchronize": () => stream.synchronize(),
    "capture a memset and dispose": () =>
      dispose(stream.capture(() => buffer.memset(VALUE, { stream }))),
    "instantiate one node and dispose": () => dispose(graph.instantiate()),
    "exec.launch": () => exec.launch(stream),
    "exec.setMemset": () => exec.setMemset(node, buffer, VALUE),
    "exec.update": () => exec.update(graph),
    "check": () => expect(buffer, VALUE),
    "check a host array": () => expect(host, VALUE),
    "checkOnDevice": () => assert.equal(checkOnDevice(buffer, VALUE).mismatches.total, 0),
    "poison, memset and expect, on the host": poisonAndExpect("host"),
    "poison, memset and expect, on the device": poisonAndExpect("device"),
  };
  for (const [work, call] of Object.entries(calls)) {
    const batch = (): void => {
      for (let i = 0; i < BATCH; i++) call();
    };
    const value = sample(() => (gpu.synchronize(), once(batch)), 0.02) / BATCH;
    bench.report({ work, value, unit: "seconds" });
  }
  for (const memory of [buffer, pinned, image, volume, host]) expect(memory, VALUE);
}

export function wideTransfers(bench: Bench): void {
  const size = bench.scaled(GIB / 2, 2 ** 20);
  using gpu = open();
  using buffer = gpu.malloc(size);
  using other = gpu.malloc(size);
  using pinned = gpu.mallocHost(size);
  const host = new Uint8Array(size).fill(VALUE);
  const time = (work: string, { byteLength }: Memory, run: () => unknown): void => {
    const value = gigabytesPerSecond(byteLength, onHost(() => (run(), gpu.synchronize()), 0));
    bench.report({ work, value, unit: "GB/s" });
  };
  const all = formatSize(size);
  time(`poison ${all} from the host`, buffer, () => poison(buffer));
  time(`poison ${all} on the device`, buffer, () => poison(buffer, { on: "device" }));
  time(`write ${all}`, buffer, () => buffer.write(host));
  time(`copy ${all} on the device`, buffer, () => gpu.copy({ from: buffer, to: other }));
  time(`copy ${all} to pinned memory`, buffer, () => gpu.copy({ from: other, to: pinned }));
  time(`read ${all} into an array`, buffer, () => other.read({ into: host }));
  time(`check a host array of ${all}`, buffer, () => expect(host, VALUE));
  expect(pinned, VALUE);

  for (const shape of [SHAPES[0], SHAPES[11], SHAPES[13]]) {
    const fewer = shape.depth ? { depth: shape.depth / 16 } : { height: shape.height / 16 };
    const region = regionOf(bench, buffer, { ...shape, ...fewer });
    const into = host.subarray(0, region.byteLength).fill(0);
    time(`read ${nameOf(region)}`, region, () => region.read({ into }));
    expect(into, VALUE);
  }
}
