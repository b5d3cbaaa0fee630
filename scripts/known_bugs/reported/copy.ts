/** Bugs in copies that others have reported. */

import { type CaseBody, CheckError, expect, formatCount } from "../../../mod.ts";
import { report, type ReportedCases } from "../case.ts";
import { covering, GUARD_BYTES, guarded, kernels, MIB, VALUE } from "../tools.ts";

const NEAR_4_GIB = [2 ** 32 - 4096, 2 ** 32 - 4095, 2 ** 32, 2 ** 32 + 1];
const HOST_POISON = 0x20;

function hugeDownload(into: "pinned" | "heap"): CaseBody {
  return (context) => {
    const { gpu, progress } = context;
    const { view, poisoned } = guarded(context, NEAR_4_GIB.at(-1)!, { lead: 0 });
    view.memset(VALUE);
    poisoned.expect(view, VALUE);
    const total = view.byteLength + GUARD_BYTES;
    const host = into === "pinned" ? gpu.mallocHost(total).bytes : new Uint8Array(total);
    for (const size of NEAR_4_GIB) {
      progress(`reading ${size} bytes`);
      view.subarray(0, size).read({ into: host.fill(HOST_POISON) });
      expect(host.subarray(0, size), VALUE);
      expect(host.subarray(size), HOST_POISON);
    }
  };
}

const PARTIAL_COPY = {
  symptom: "They copy only a part.",
  source: report("ROCm/hip", 3716),
  needs: { deviceBytes: 2 ** 32, hostBytes: 2 ** 32 },
};

export const REPORTED_COPIES: ReportedCases = {
  "2D upload of a million one-byte rows": {
    symptom: "It hangs.",
    source: report("ROCm/rocm-systems", 10941),
    run(context) {
      const { view, poisoned } = guarded(context, 3 * MIB);
      const rows = view.pitched({ pitchBytes: 3, widthBytes: 1, height: MIB });
      const data = new Uint8Array(MIB).map((_, i) => i % 211);
      rows.write(data);
      poisoned.expect(rows, data);
    },
  },

  "copies through new pinned buffers": {
    symptom: "About one download in 1,000 holds zeros, and a second read is right.",
    source: report("ROCm/rocm-systems", 5815),
    remark: "To match the report, run it alone with --processes 16 --repeat 100.",
    run(context) {
      const { gpu, poison } = context;
      const [input, output] = [guarded(context, MIB), guarded(context, MIB)];
      const [stream, { increment }] = [gpu.stream(), kernels(gpu)];
      for (let value = 1; value <= 10; value++) {
        const poisoned = poison(output.whole);
        using up = gpu.mallocHost(MIB);
        using down = gpu.mallocHost(MIB + GUARD_BYTES);
        up.bytes.fill(value);
        down.bytes.fill(HOST_POISON);
        gpu.copy({ from: up, to: input.view, stream });
        increment.launch({ ...covering(input.view), stream }, input.view, output.view, MIB);
        gpu.copy({ from: output.view, to: down, stream });
        stream.synchronize();

        // If the device's memory is right, then only the copy can be at fault.
        const findings = poisoned.expect(output.view, value + 1);
        input.poisoned.expect(input.view, value);
        expect(down.bytes.subarray(MIB), HOST_POISON);
        const received = down.bytes;
        let total = 0;
        for (let i = 0; i < MIB; i++) if (received[i] !== value + 1) total++;
        if (total === 0) continue;
        const summary = `A download was wrong in ${
          formatCount(total)
        } of its bytes. A second read was right.`;
        throw new CheckError(summary, {
          ...findings,
          mismatches: { ...findings.mismatches, total, corrupted: total },
          diagnosis: { kind: "bad-readback", xcds: [], summary },
        });
      }
    },
  },

  "downloads near 4 GiB into pinned memory": {
    ...PARTIAL_COPY,
    run: hugeDownload("pinned"),
  },
  "downloads near 4 GiB into heap memory": { ...PARTIAL_COPY, run: hugeDownload("heap") },
};
