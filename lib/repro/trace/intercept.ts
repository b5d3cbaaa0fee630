/** Wrapping a backend, so that every call through it is seen before and after. */

import type { Backend, OffThreadCalls } from "../../../ffi/backend.ts";
import { type HipApi, SYMBOLS } from "../../../ffi/hip/mod.ts";

/** How a call ended. It throws if the runtime lacks the function, or an argument is no C value. */
export type Outcome = { readonly result: unknown } | { readonly error: unknown };

/** Hears of a call before it is made, and gives what is to hear its outcome. */
export type Interceptor = (
  name: keyof HipApi,
  args: readonly unknown[],
  offThread: boolean,
) => (outcome: Outcome) => void;

type Native = (...args: unknown[]) => unknown;

/** The same runtime, with its calls reported. */
export function intercept(backend: Backend, interceptor: Interceptor): Backend {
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
    api: wrapAll(api, Object.keys(SYMBOLS), false) as HipApi,
    offThread: wrapAll(
      offThread,
      ["hipGraphLaunch", "hipStreamSynchronize"],
      true,
    ) as OffThreadCalls,
  };
}
