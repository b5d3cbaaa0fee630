/** Asks comgr, the compiler behind hiprtc, which targets it knows. */

import { cString, readCString } from "../pointer.ts";
import { loadIfPresent } from "./find.ts";
import { processorOf, targetOf } from "./target.ts";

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
  #listed: Map<string | undefined, string> | undefined;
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
    return [...this.#isaNames().keys()].filter((processor) => processor !== undefined);
  }

  /** Each processor's full name, in this version's own spelling. */
  #isaNames(): Map<string | undefined, string> {
    if (this.#listed) return this.#listed;
    const out = new BigUint64Array(1);
    this.#comgr.amd_comgr_get_isa_count(out);
    const names = Array.from({ length: Number(out[0]) }, (_, index) => {
      this.#comgr.amd_comgr_get_isa_name(BigInt(index), out);
      return readCString(out[0]);
    });
    return this.#listed = new Map(names.map((name) => [targetOf(name), name]));
  }

  /** Whether it takes a target, feature flags included. This is the call that hiprtc crashes on. */
  accepts(target: string): boolean {
    const processor = processorOf(target);
    const name = this.#isaNames().get(processor);
    if (!name) return false;
    const action = new BigUint64Array(1);
    if (this.#comgr.amd_comgr_create_action_info(action) !== 0) {
      throw new Error(`amd_comgr_create_action_info failed in ${this.path}`);
    }
    const status = this.#comgr.amd_comgr_action_info_set_isa_name(
      action[0],
      cString(name + target.slice(processor.length)),
    );
    this.#comgr.amd_comgr_destroy_action_info(action[0]);
    return status === 0;
  }
}
