/** Asks comgr, the compiler behind hiprtc, which targets it knows. */

import { cString, readCString } from "../pointer.ts";
import { loadIfPresent } from "./find.ts";
import { TRIPLE } from "./target.ts";

/** A symbol by which to recognise the library. */
export const COMGR_SYMBOL = "amd_comgr_get_version";

const SYMBOLS = {
  amd_comgr_get_version: { parameters: ["buffer", "buffer"], result: "void" },
  amd_comgr_get_isa_count: { parameters: ["buffer"], result: "i32" },
  amd_comgr_get_isa_name: { parameters: ["u64", "buffer"], result: "i32" },
  amd_comgr_create_action_info: { parameters: ["buffer"], result: "i32" },
  amd_comgr_action_info_set_isa_name: { parameters: ["u64", "buffer"], result: "i32" },
  amd_comgr_destroy_action_info: { parameters: ["u64"], result: "i32" },
} as const;

/** A loaded comgr. */
export class Comgr {
  readonly path: string;
  readonly #comgr: Deno.DynamicLibrary<typeof SYMBOLS>["symbols"];

  constructor(path: string) {
    loadIfPresent(path); // Explains a missing dependency, where Deno.dlopen would only report it.
    this.path = path;
    this.#comgr = Deno.dlopen(path, SYMBOLS).symbols;
  }

  /** The major and minor version. */
  version(): string {
    const version = new BigUint64Array(2);
    this.#comgr.amd_comgr_get_version(version, version.subarray(1));
    return version.join(".");
  }

  /** The targets that it lists, without feature flags. */
  processors(): string[] {
    const out = new BigUint64Array(1);
    this.#comgr.amd_comgr_get_isa_count(out);
    return Array.from({ length: Number(out[0]) }, (_, index) => {
      this.#comgr.amd_comgr_get_isa_name(BigInt(index), out);
      return readCString(out[0]).slice(TRIPLE.length);
    });
  }

  /** Whether it takes a target, feature flags included. This is the call that hiprtc crashes on. */
  accepts(target: string): boolean {
    const action = new BigUint64Array(1);
    if (this.#comgr.amd_comgr_create_action_info(action) !== 0) {
      throw new Error(`amd_comgr_create_action_info failed in ${this.path}`);
    }
    const status = this.#comgr.amd_comgr_action_info_set_isa_name(
      action[0],
      cString(TRIPLE + target),
    );
    this.#comgr.amd_comgr_destroy_action_info(action[0]);
    return status === 0;
  }
}
