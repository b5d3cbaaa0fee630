import assert from "node:assert/strict";
import { deviceCount, open, selectBackend } from "../../../mod.ts";
import { CAN_PLANT, planted } from "../../support.ts";
import { attempt, isolated } from "./helpers.ts";

const HAS_TWO = (() => {
  using gpu = open();
  return deviceCount(gpu.backend) > 1;
})();

/** A test that is a process with two devices, and prints what is expected. */
function testOnTwo(name, expected, body, { fault } = {}) {
  Deno.test(name, { ignore: !CAN_PLANT && (!HAS_TWO || fault !== undefined) }, async () => {
    assert.equal(await isolated(body, { env: planted({ devices: 2, fault }) }), expected);
  });
}

testOnTwo(
  "each call goes to its own device, whichever was used last",
  "1,1,1,1 0,0,0,0\n",
  async () => {
    const gpus = [open(), open({ device: 1 })];
    const sets = gpus.map((gpu) => ({ gpu, ...kernels(gpu), buffer: bufferOf(gpu, 0, 0, 0, 0) }));
    const steps = [
      ({ buffer }) => buffer.subarray(0, 1).memset(1),
      ({ buffer }) => buffer.subarray(1, 2).fill(1),
      ({ gpu, late, buffer }) => {
        const graph = gpu.graph();
        graph.host(() => {}, { after: [graph.kernel(late, ONE, buffer.subarray(2), 1, 0)] });
        return graph.instantiate().run();
      },
      ({ gpu, late, buffer }) => {
        gpu.raw.hipSetDevice(1 - gpu.index);
        late.launch(ONE, buffer.subarray(3), 1, 0);
      },
    ];
    for (const step of steps) for (const set of sets) await step(set);
    assert.notEqual(gpus[0].info.busId, gpus[1].info.busId);
    console.log(...sets.map(({ buffer }) => buffer.read().join()));
  },
  { fault: "drop:device=1,kernels=all,width=any,every=1" },
);

testOnTwo("copies and events cross devices", "copied\n", () => {
  const [first, second] = [open(), open({ device: 1 })];
  const stream = first.stream();
  const ends = (gpu) => [gpu.malloc(1024), gpu.mallocHost(1024), gpu.mallocManaged(1024)];
  const [here, there] = [ends(first), ends(second)];
  const pairs = here.flatMap((a) => there.flatMap((b) => [[a, b], [b, a]]));
  for (const [source, target] of [...pairs, [there[0], second.malloc(1024)]]) {
    source.write(counting(1024));
    for (const box of [BOXES[0], BOXES[3], BOXES[6]]) {
      const [from, to] = [boxIn(source, box), boxIn(target, box)];
      for (const [style, perform] of Object.entries(STYLES)) {
        target.write(new Uint8Array(1024));
        perform(first, stream, {
          call: (options) => first.copy({ from, to, ...options }),
          node: (graph) => graph.copy({ from, to }),
        });
        first.synchronize();
        assertBytes(to, from.read(), `${from.kind} to ${to.kind} ${JSON.stringify(box)} ${style}`);
      }
    }
  }

  const { late, slowly } = kernels(second);
  const [remote, event, result] = [bufferOf(second, 0), second.event(), bufferOf(first, 0)];
  late.launch(ONE, remote, 7, slowly);
  event.record();
  stream.wait(event);
  first.copy({ from: remote, to: result, stream });
  second[Symbol.dispose]();
  assertBytes(result, [7]);
  console.log("copied");
});

testOnTwo("a copy node to another device waits for the kernel before it", "7\n", async () => {
  const [gpu, other] = [open(), open({ device: 1 })];
  const { late, slowly } = kernels(gpu);
  const [stream, to] = [gpu.stream(), bufferOf(other, 0)];
  const [device, pinned] = [gpu.malloc(1), gpu.mallocHost(1)];
  const pass = (from) =>
    stream.capture(() => {
      late.launch({ ...ONE, stream }, from, 7, slowly);
      gpu.copy({ from, to, stream });
    });
  for (const from of [device, pinned]) {
    for (const buffer of [from, to]) buffer.write(Uint8Array.of(0));
    await pass(from).instantiate().run(stream);
    assertBytes(to, [7], from.kind);
  }
  console.log(to.read()[0]);
});

testOnTwo("what belongs to another device is refused", "refused\n", () => {
  const [gpu, other] = [open(), open({ device: 1 })];
  const [mine, theirs, graph] = [gpu.malloc(1), other.malloc(1), gpu.graph()];
  const calls = [
    () => mine.memset(1, { stream: other.stream() }),
    () => theirs.fill(1, { stream: gpu.stream() }),
    () => mine.write(new Uint8Array(1), { stream: other.stream() }),
    () => kernels(gpu).late.launch(ONE, theirs, 1, 0),
    () => graph.kernel(kernels(other).late, ONE, mine, 1, 0),
    () => graph.memset(theirs, 1),
    () => graph.fill(theirs, 1),
    () => graph.child(other.graph()),
    () => graph.record(other.event()),
    () => graph.instantiate().launch(other.stream()),
    () => graph.instantiate().update(other.graph()),
    () => gpu.event().record(other.stream()),
    () => gpu.event().millisecondsSince(other.event()),
  ];
  for (const call of calls) refuses(TypeError, /belongs to device \d, not device \d/, call);
  console.log("refused");
});

Deno.test("DENO_HIP_DEVICE is the default device", { ignore: !CAN_PLANT }, async () => {
  const body = () => {
    const indexOf = (options) => open(options).index;
    const indexes = [{}, { device: 0 }, { backend: "sim", sim: {} }].map(indexOf);
    for (const bad of ["2", "-1", "one", "0,1"]) {
      Deno.env.set("DENO_HIP_DEVICE", bad);
      refuses(RangeError, /DENO_HIP_DEVICE must be a whole number from 0 to 1/, open);
    }
    console.log(...indexes);
  };
  const env = { ...planted({ devices: 2 }), DENO_HIP_DEVICE: " 1" };
  assert.equal(await isolated(body, { env }), "1 0 0\n");
});

Deno.test("open() says once that it fell back on the simulator", async () => {
  const env = { DENO_HIP_BACKEND: "" };
  const { stdout, stderr } = await attempt(() => console.log(open().backend.name, open().index), {
    env,
  });
  assert.equal(stderr.match(/no GPU was found/g)?.length, stdout === "sim 0\n" ? 1 : undefined);
});

Deno.test("an observer hears of a call that the backend does not serve", () => {
  const calls = [];
  const observer = { unserved: (call) => calls.push(call) };
  using gpu = open({ backend: { ...selectBackend({ backend: "sim" }), observer } });
  assert.deepEqual([gpu.raw.hipDeviceSynchronize(), gpu.raw.hipDeviceReset()], [0, 801]);
  assert.deepEqual(calls, ["hipDeviceReset"]);
});

testOnTwo("a blocking copy between devices follows earlier work on both", "right\n", () => {
  const gpus = [open(), open({ device: 1 })];
  const [source, target] = gpus.map((gpu) => ({ ...kernels(gpu), gpu, stream: gpu.stream() }));
  for (const issuer of gpus) {
    for (const allocator of ["malloc", "mallocHost"]) {
      for (const box of [BOXES[0], BOXES[3], BOXES[6]]) {
        const [from, to] = [source, target].map(({ gpu, late, slowly, stream }, i) => {
          const buffer = gpu[allocator](1024);
          buffer.write(new Uint8Array(1024));
          return [buffer, () => late.launch({ ...ONE, stream }, boxIn(buffer, box), 7 + i, slowly)];
        });
        for (const [, writeLate] of [from, to]) writeLate();
        issuer.copy({ from: boxIn(from[0], box), to: boxIn(to[0], box) });
        assert.equal(boxIn(to[0], box).read()[0], 7, `${issuer.index} ${allocator} ${box.height}`);
      }
    }
  }
  refuses(
    TypeError,
    /belongs to device 1, not device 0/,
    () => gpus[0].adopt(gpus[1].malloc(1).address, 1),
  );
  console.log("right");
});
