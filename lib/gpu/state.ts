/**
 * Each public object keeps its workings in a state that only the toolkit can reach. Views, streams
 * and nodes have accessors of their own, since a shared one adds 20 ns to every call that takes them.
 */

import { notA } from "./validate.ts";

let stateIn: (value: unknown) => object | undefined;

/**
 * A public object.
 * @internal
 */
export abstract class Facade {
  readonly #state: object;

  /** Only the toolkit has a state to pass. */
  constructor(state: object) {
    this.#state = state;
  }

  static {
    stateIn = (value) =>
      typeof value === "object" && value !== null && #state in value ? value.#state : undefined;
  }
}

type StateClass<T> = (abstract new (...args: never[]) => T) & { readonly described: string };

/** The state behind a public object. `name` is the argument to blame if it is of another kind. */
export function stateOf<T>(State: StateClass<T>, value: unknown, name = "this"): T {
  const state = stateIn(value);
  if (state instanceof State) return state;
  throw notA(name, State.described, value);
}
