/** Wrapping a backend, so that every call through it is seen before and after. */

import type { Backend, OffThreadCalls } from "../../../ffi/backend.ts";
import { type HipApi, SYMBOLS } from "../../../ffi/hip/mod.ts";
import type { Observer } from "../../../ffi/observer.ts";

/** How a call ended. It throws if the runtime lacks the function, or an argument is no C value. */
export type Outcome = { readonly result: unknown } | { readonly error: unknown };

/** Hears of a call before it is made, and gives what is to hear its outcome. */
export type Interceptor = (
  name: keyof HipApi,
  args: readonly unknown[],
  offThread: boolean,
) => (outcome: Outcome) => void;

type Native = (...args: unknown[]) => unknown;

/** Both observers as one. */
function together(first: Observer | undefined, second: Observer): Observer {
  const both: Record<string, unknown> = { ...first };
  for (const [key, hook] of Object.entries(second)) {
    const earlier = both[key];
    both[key] = typeof earlier === "function"
      ? (...args: unknown[]) => (earlier(...args), hook(...args))
      : hook;
  }
  return both;
}

/** The same runtime, with its calls reported, and an observer of each `Gpu` that is opened on it. */
export function intercept(backend: Backend, observer: Observer, interceptor: Interceptor): Backend {
  const wrap = (table: object, name: keyof HipApi, offThread: boolean): Native => (...args) => {
    const ended = interceptor(name, args, offThread);
    const returned = (result: unknown): unknown => (ended({ result }), result);
    const threw = (error: unknown): never => {
      ended({ error });
      throw error;
    };
    let result: unknown;
    try {
      // The entry is looked up only now, because AMD's table binds a function when it is read.
      result = (table as Record<string, Native>)[name](...args);
    } catch (error) {
      threw(error);
    }
    return result instanceof Promise ? result.then(returned, threw) : returned(result);
  };
  const wrapAll = (table: object, names: string[], offThread: boolean): unknown =>
    Object.fromEntries(names.map((name) => [name, wrap(table, name as keyof HipApi, offThread)]));
  const { api, offThread } = backend;
  return {
    ...backend,
    observer: together(backend.observer, observer),
    api: wrapAll(api, Object.keys(SYMBOLS), false) as HipApi,
    offThread: wrapAll(
      offThread,
      ["hipGraphLaunch", "hipStreamSynchronize"],
      true,
    ) as OffThreadCalls,
  };
}
