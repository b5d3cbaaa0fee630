/** HIP's table over a loaded runtime. */

import type { OffThreadCalls } from "../backend.ts";
import { bind, lazyTable } from "../bind.ts";
import { type HipApi, SYMBOLS } from "../hip/mod.ts";
import type { Loaded } from "./find.ts";
import type { HipVersion } from "./versions.ts";

/** The whole table. A function that this version lacks, or would misread, throws when called. */
export function hipTable(runtime: Loaded, version: HipVersion, compiler: () => Loaded): HipApi {
  return lazyTable<HipApi>(Object.keys(SYMBOLS), (name) => {
    const { library, path } = name.startsWith("hiprtc") ? compiler() : runtime;
    if (!library.fileOf(name)) return refusal(`${name} is not in HIP ${version} (${path})`);
    const needed = version.releaseNeededFor(name, SYMBOLS[name]);
    if (!needed) return bind(path, name, SYMBOLS[name]);
    return refusal(
      `${name} takes different arguments in HIP ${version}; this binding needs ${needed} or later`,
    );
  });
}

/** The calls that run on Deno's thread pool. */
export function offThreadCalls(path: string): OffThreadCalls {
  return lazyTable<OffThreadCalls>(
    ["hipGraphLaunch", "hipStreamSynchronize"],
    (name) => bind(path, name, SYMBOLS[name], true),
  );
}

function refusal(message: string): () => never {
  return () => {
    throw new Error(message);
  };
}
