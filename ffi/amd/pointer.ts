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
  const names = ["MEMORY_TYPE", "IS_MANAGED", "DEVICE_ORDINAL", "RANGE_START_ADDR"] as const;
  const answers = new BigUint64Array(names.length);
  const failed = names.some((name, i) =>
    api.hipPointerGetAttribute(
      addressOf(answers) + BigInt(8 * i),
      hipPointer_attribute[`HIP_POINTER_ATTRIBUTE_${name}`],
      address,
    )
  );
  // HIP_POINTER_ATTRIBUTE_RANGE_SIZE has only 32 bits in some versions.
  const [base, size] = [new BigUint64Array(1), new BigUint64Array(1)];
  if (failed || api.hipMemGetAddressRange(base, size, address)) return void api.hipGetLastError();
  const [type, isManaged, device, start] = answers;
  const kind = isManaged ? "managed" : version.isHostMemory(Number(type)) ? "pinned" : "device";
  return { kind, device: Number(device), end: start + size[0] };
}
