/** Binds HIP's functions one at a time, because binding them all takes 50 ms. */

import type { OffThreadCalls } from "../backend.ts";
import { type HipApi, SYMBOLS } from "../hip/mod.ts";
import type { Loaded } from "./find.ts";
import type { HipVersion } from "./versions.ts";

/** Binds one function of a loaded library. */
export function bind<Name extends keyof HipApi>(path: string, name: Name): HipApi[Name] {
  return open(path, name, false) as HipApi[Name];
}

function open(path: string, name: keyof HipApi, nonblocking: boolean): unknown {
  const { parameters, result } = SYMBOLS[name];
  return Deno.dlopen(path, { [name]: { parameters, result, nonblocking } }).symbols[name];
}

/**
 * The whole table. Each name starts as a getter on the prototype, and its first use shadows that
 * with the native function, so that later calls pass through no JavaScript of ours.
 */
export function lazyTable(runtime: Loaded, version: HipVersion, compiler: () => Loaded): HipApi {
  function resolve(name: keyof HipApi): unknown {
    const { library, path } = name.startsWith("hiprtc") ? compiler() : runtime;
    if (!library.fileOf(name)) return refusal(`${name} is not in HIP ${version} (${path})`);
    const needed = version.releaseNeededFor(name, SYMBOLS[name]);
    if (!needed) return bind(path, name);
    return refusal(
      `${name} takes different arguments in HIP ${version}; this binding needs ${needed} or later`,
    );
  }

  const unbound = {};
  const api: HipApi = Object.create(unbound);
  for (const name of Object.keys(SYMBOLS) as (keyof HipApi)[]) {
    Object.defineProperty(unbound, name, {
      enumerable: true,
      get: () => define(api, name, resolve(name)),
      // Without this, an object that wraps the table could not override a name that is unbound.
      set(value: unknown) {
        define(this, name, value);
      },
    });
  }
  return api;
}

/** The calls that run on Deno's thread pool, bound when first called. */
export function offThreadCalls(path: string): OffThreadCalls {
  const bound: Partial<OffThreadCalls> = {};
  const get = <Name extends keyof OffThreadCalls>(name: Name): OffThreadCalls[Name] =>
    bound[name] ??= open(path, name, true) as OffThreadCalls[Name];
  return {
    hipGraphLaunch: (graphExec, stream) => get("hipGraphLaunch")(graphExec, stream),
    hipStreamSynchronize: (stream) => get("hipStreamSynchronize")(stream),
  };
}

function define(target: object, name: string, value: unknown): unknown {
  Object.defineProperty(target, name, {
    value,
    enumerable: true,
    writable: true,
    configurable: true,
  });
  return value;
}

function refusal(message: string): () => never {
  return () => {
    throw new Error(message);
  };
}
