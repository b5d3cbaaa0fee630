/**
 * A byte-store kernel on poisoned memory, with every byte traced to the XCD that wrote it, after
 * memset_offset_current.cpp. The upload, the launch shape, the two tracking stores and the plain
 * download are that program's, since they are the only known trigger of the hardware fault.
 */

import {
  type Case,
  formatSize,
  ONE_XCD_SOURCE,
  run,
  type Scenario,
  scenario,
  TRACKING_PARAMETERS,
  TRACKING_SOURCE,
  UsageError,
} from "../mod.ts";

const MIB = 2 ** 20;
const GUARD_BYTES = 256;

const EVERY_XCD = `${TRACKING_SOURCE}
extern "C" __global__ void set_bytes(unsigned char* dst, unsigned char value, unsigned long long n, TRACKING) {
  unsigned long long i = tracked_index();
  if (i < n) {
    track(i);
    dst[i] = value;
  }
}`;

const ONE_XCD = `${TRACKING_SOURCE}${ONE_XCD_SOURCE}
extern "C" __global__ void set_bytes_on(unsigned xcd, unsigned long long* claims, unsigned char* dst,
                                        unsigned char value, unsigned long long n, TRACKING) {
  on_one_xcd(xcd, claims, n, [&](unsigned long long i) {
    track(i);
    dst[i] = value;
  });
}`;

function everyXcd(size: number, offset: number, value: number): Record<string, Case> {
  return {
    [`${formatSize(size)} at offset ${offset}`]({ gpu, poison }) {
      using module = gpu.compile(EVERY_XCD);
      const kernel = module.kernel("set_bytes", ["ptr", "u8", "u64", ...TRACKING_PARAMETERS]);
      using buffer = gpu.malloc(size + GUARD_BYTES);
      const poisoned = poison(buffer, { avoid: value });
      poisoned.expectWrite(buffer.subarray(offset, size), value, ({ target, shape, tracking }) => {
        kernel.launch(shape, target, value, target.byteLength, ...tracking);
      });
    },
  };
}

/** Without an `xcd`, it is the device's first. */
function oneXcd(size: number, offset: number, value: number, xcd?: number): Record<string, Case> {
  const writer = xcd === undefined ? "one XCD" : `XCD ${xcd}`;
  return {
    [`${writer} alone, ${formatSize(size)} from byte ${offset}`]({ gpu, poison }) {
      const xcds = gpu.xcds();
      const first = xcds.indexOf(xcd ?? xcds[0]);
      using module = gpu.compile(ONE_XCD);
      const signature = ["u32", "ptr", "ptr", "u8", "u64", ...TRACKING_PARAMETERS] as const;
      const kernel = module.kernel("set_bytes_on", signature);
      const shape = { grid: 4 * gpu.limits.computeUnits, block: 256 };
      using claims = gpu.malloc(2048);
      using buffer = gpu.malloc(size + GUARD_BYTES);
      const view = buffer.subarray(offset, size);
      const poisoned = poison(buffer, { avoid: value });
      poisoned.expectWrite(view, value, ({ target, tracking, rotation }) => {
        const on = xcds[(first + rotation) % xcds.length];
        claims.write(new Uint8Array(claims.byteLength));
        kernel.launch(shape, on, claims, target, value, target.byteLength, ...tracking);
      });
      // A separate launch, on all the XCDs, that only reads.
      poisoned.expect(view, value, { on: "device" });
    },
  };
}

export const poisonOffsetScenario: Scenario = scenario({
  name: "poison_offset",
  description: "A kernel's byte stores all land, whichever XCD makes them.",
  flags: {
    n: { kind: "size", default: 4 * MIB, help: "bytes in the buffer, the offset included" },
    offset: { kind: "size", min: 0, default: 3, help: "bytes to leave poisoned at the start" },
    memsetval: { kind: "byte", default: 0x42, help: "the value" },
    "test-xcd": { kind: "index", help: "have one XCD alone write the buffer, or each in turn" },
  },
  cases({ n, offset, memsetval: value, "test-xcd": xcd }, { custom, device }) {
    if (offset >= n) {
      throw new UsageError(`--offset must be from 0 to ${n - 1}, below -n ${n}, not ${offset}`);
    }
    if (!custom) {
      return {
        ...everyXcd(256 * MIB, 0, 0xa6),
        ...everyXcd(n, offset, value),
        ...oneXcd(n, offset, value),
      };
    }
    if (xcd === undefined) return everyXcd(n, offset, value);
    const xcds = device().xcds();
    if (xcd !== "all" && !xcds.includes(xcd)) {
      throw new UsageError(`--test-xcd must be one of ${xcds.join(", ")}, or all, not ${xcd}`);
    }
    const chosen = xcd === "all" ? xcds : [xcd];
    return Object.assign({}, ...chosen.map((id) => oneXcd(n, offset, value, id)));
  },
});

if (import.meta.main) await run(poisonOffsetScenario, import.meta.url);
