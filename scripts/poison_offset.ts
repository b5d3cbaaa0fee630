/**
 * A byte-store kernel on poisoned memory, with every byte traced to the XCD that wrote it, after
 * memset_offset_current.cpp. From the first allocation to the first wait, the device sees that
 * program's calls and no others, since they are the only known trigger of the hardware fault.
 */

import {
  type Case,
  formatSize,
  HipError,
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

export const EVERY_XCD_SOURCE = `${TRACKING_SOURCE}
extern "C" __global__ void set_bytes(unsigned char* dst, unsigned char value, unsigned long long n, TRACKING) {
  unsigned long long i = tracked_index();
  if (i < n) {
    track(i);
    dst[i] = value;
  }
}`;

export const CHOSEN_XCD_SOURCE = `${TRACKING_SOURCE}${ONE_XCD_SOURCE}
extern "C" __global__ void set_bytes_on(unsigned xcd, unsigned long long* claims, unsigned char* dst,
                                        unsigned char value, unsigned long long n, TRACKING) {
  on_one_xcd(xcd, claims, n, [&](unsigned long long i) {
    track(i);
    dst[i] = value;
  });
}`;

function everyXcd(size: number, offset: number, value: number): Record<string, Case> {
  return {
    [`${formatSize(size)} at offset ${offset}`]({ gpu, poison, note }) {
      using module = gpu.compile(EVERY_XCD_SOURCE);
      const kernel = module.kernel("set_bytes", ["ptr", "u8", "u64", ...TRACKING_PARAMETERS]);
      using buffer = gpu.malloc(size);
      const poisoned = poison(buffer, { avoid: value, wholeCopies: true });
      poisoned.expectWrite(buffer.subarray(offset), value, ({ target, shape, tracking }) => {
        const { byteLength } = target;
        const roomy = byteLength < 0.95 * gpu.memory().freeBytes;
        kernel.launch(shape, target, value, byteLength, ...tracking);
        if (!roomy) return note("The memset that follows the launch is left out: it does not fit.");
        // The original clears an array of flags here, while the kernel may still be running.
        using flags = gpu.malloc(byteLength);
        const status = gpu.raw.hipMemset(flags.address, 0, BigInt(byteLength));
        if (status !== 0) throw new HipError("hipMemset", status);
        gpu.synchronize();
      });
    },
  };
}

/** Without an `xcd`, it is the device's first. */
function oneXcd(size: number, offset: number, value: number, xcd?: number): Record<string, Case> {
  const writer = xcd === undefined ? "one XCD" : `XCD ${xcd}`;
  return {
    [`${writer} alone, ${formatSize(size)} from byte ${offset}`]({ gpu, poison, skip }) {
      const xcds = gpu.xcds();
      if (xcds.length === 0) skip(`The XCDs of ${gpu.info.arch} cannot be told apart`);
      const first = xcds.indexOf(xcd ?? xcds[0]);
      using module = gpu.compile(CHOSEN_XCD_SOURCE);
      const signature = ["u32", "ptr", "ptr", "u8", "u64", ...TRACKING_PARAMETERS] as const;
      const kernel = module.kernel("set_bytes_on", signature);
      using claims = gpu.malloc(2048);
      using buffer = gpu.malloc(size + GUARD_BYTES);
      const view = buffer.subarray(offset, size);
      const poisoned = poison(buffer, { avoid: value });
      poisoned.expectWrite(view, value, ({ target, shapeOf, tracking, rotation }) => {
        const shape = shapeOf(4 * gpu.limits.computeUnits);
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
    if (xcds.length === 0) return oneXcd(n, offset, value);
    if (xcd !== "all" && !xcds.includes(xcd)) {
      throw new UsageError(`--test-xcd must be one of ${xcds.join(", ")}, or all, not ${xcd}`);
    }
    const chosen = xcd === "all" ? xcds : [xcd];
    return Object.assign({}, ...chosen.map((id) => oneXcd(n, offset, value, id)));
  },
});

if (import.meta.main) await run(poisonOffsetScenario, import.meta.url);
