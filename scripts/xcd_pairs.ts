/** One XCD writes a buffer and another reads it in a later launch, for every pair of them. */

import {
  type BufferView,
  type Case,
  CheckError,
  expect,
  formatCount,
  ONE_XCD_SOURCE,
  run,
  type Scenario,
  scenario,
  TRACKING_PARAMETERS,
  TRACKING_SOURCE,
} from "../mod.ts";

const VALUE = 0x42;
const GUARD_BYTES = 256;

export const PAIR_SOURCE = `${TRACKING_SOURCE}${ONE_XCD_SOURCE}
typedef unsigned long long u64;
extern "C" __global__ void write_on(unsigned xcd, u64* claims, unsigned char* data, u64 n, TRACKING) {
  on_one_xcd(xcd, claims, n, [&](u64 i) {
    track(i);
    data[i] = ${VALUE};
  });
}
extern "C" __global__ void read_on(unsigned xcd, u64* claims, const unsigned char* data, u64 n,
                                   unsigned char poison, u64* counts) {
  u64 read = 0, poisoned = 0, corrupted = 0;
  on_one_xcd(xcd, claims, n, [&](u64 i) {
    unsigned char byte = data[i];
    read++, poisoned += byte == poison, corrupted += byte != poison && byte != ${VALUE};
  });
  if (read) atomicAdd(counts, read);
  if (poisoned) atomicAdd(counts + 1, poisoned);
  if (corrupted) atomicAdd(counts + 2, corrupted);
}`;

function pair(n: number, writer: number, reader: number): Case {
  return {
    pair: { writer, reader },
    run({ gpu, poison, rerun }) {
      const xcds = gpu.xcds();
      using module = gpu.compile(PAIR_SOURCE);
      const write = module.kernel("write_on", ["u32", "ptr", "ptr", "u64", ...TRACKING_PARAMETERS]);
      const read = module.kernel("read_on", ["u32", "ptr", "ptr", "u64", "u8", "ptr"]);
      const zeroed = (byteLength: number): BufferView => {
        const buffer = gpu.malloc(byteLength);
        buffer.write(new Uint8Array(byteLength));
        return buffer;
      };
      const [before, after] = [zeroed(24), zeroed(24)];
      using buffer = gpu.malloc(n + GUARD_BYTES);
      const poisoned = poison(buffer);

      let reruns = 0;
      const findings = poisoned.expectWrite(buffer.subarray(0, n), VALUE, (trial) => {
        const { target, shapeOf, tracking, rotation } = trial;
        const shape = shapeOf(2 * gpu.limits.computeUnits);
        const on = xcds[(xcds.indexOf(writer) + rotation) % xcds.length];
        const claims = [zeroed(2048), zeroed(2048), zeroed(2048)];
        const first = reruns++ === 0;
        // Reading first leaves the poison in the reader's L2, where it could go stale.
        if (first) read.launch(shape, reader, claims[0], target, n, poisoned.byte, before);
        write.launch(shape, on, claims[1], target, n, ...tracking);
        if (first) read.launch(shape, reader, claims[2], target, n, poisoned.byte, after);
      });

      // The reader must have seen every byte, and no wrong one.
      const counts = after.read({ into: new BigUint64Array(3) });
      const [bytesRead, stillPoison, corrupted] = Array.from(counts, Number);
      const total = stillPoison + corrupted;
      if (bytesRead === n && total === 0 || rerun?.purpose === "export") {
        return void expect(after, BigUint64Array.of(BigInt(n), 0n, 0n));
      }
      const summary =
        `XCD ${reader} read ${formatCount(bytesRead)} of the bytes that XCD ${writer} ` +
        `wrote, and saw ${formatCount(total)} wrong, but a download found the memory right. ` +
        "No XCD is named.";
      throw new CheckError(summary, {
        ...findings,
        mismatches: { total, stillPoison, corrupted, outOfBounds: 0 },
        diagnosis: { kind: "bad-readback", xcds: [], summary },
      });
    },
  };
}

export const xcdPairsScenario: Scenario = scenario({
  name: "xcd_pairs",
  description: "Every XCD sees what every XCD wrote in an earlier launch.",
  flags: { n: { kind: "size", default: 2 ** 20, help: "bytes in the buffer" } },
  cases({ n }, { device }) {
    const xcds = device().xcds();
    if (xcds.length === 0) {
      return {
        "every pair": ({ gpu, skip }) => skip(`The XCDs of ${gpu.info.arch} cannot be told apart`),
      };
    }
    return Object.fromEntries(
      xcds.flatMap((writer) =>
        xcds.map((reader) => [`XCD ${writer} writes, XCD ${reader} reads`, pair(n, writer, reader)])
      ),
    );
  },
});

if (import.meta.main) await run(xcdPairsScenario, import.meta.url);
