/** What AMD's runtime knows of an address. */

import type { KnownMemory } from "../backend.ts";
import { type HipApi, hipPointer_attribute } from "../hip/mod.ts";
import { addressOf } from "../pointer.ts";
import type { HipVersion } from "./versions.ts";

/** The allocation around an address. `hipPointerGetAttributes` has another layout before HIP 6. */
export function memoryAt(
  api: HipApi,
  version: HipVersion,
  address: bigint,
): KnownMemory | undefined {
  const [base, size] = [new BigUint64Array(1), new BigUint64Array(1)];
  const names = ["MEMORY_TYPE", "IS_MANAGED", "DEVICE_ORDINAL"] as const;
  const answers = new BigUint64Array(names.length);
  // The range comes first: asked for the type of an unknown address, HIP reads from it.
  const failed = api.hipMemGetAddressRange(base, size, address) ||
    names.some((name, i) =>
      api.hipPointerGetAttribute(
        addressOf(answers) + BigInt(8 * i),
        hipPointer_attribute[`HIP_POINTER_ATTRIBUTE_${name}`],
        address,
      )
    );
  if (failed) return void api.hipGetLastError();
  const [type, isManaged, device] = answers;
  const kind = isManaged ? "managed" : version.isHostMemory(Number(type)) ? "pinned" : "device";
  return { kind, device: Number(device), end: base[0] + size[0] };
}
