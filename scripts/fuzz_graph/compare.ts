/** One program on a device and in the model, byte against byte. */

import { type Backend, expect, HipError, open } from "../../mod.ts";
import { Execution, Session, type Storage } from "./execute.ts";
import { initialBytes, predict } from "./model.ts";
import type { Program } from "./program.ts";

/** How to run a program. */
export interface Conditions {
  /** Reads of memory by which a slow kernel lags. */
  readonly delay: number;
  /** Whether the library repairs the runtime's bugs. */
  readonly repaired: boolean;
}

/** What a run of a program came to. */
export interface Outcome {
  /** The first way in which the device departed from the model. */
  readonly difference?: string;
  /** Whether that was a crash or a hang. */
  readonly fatal?: boolean;
  /** The times that all the bytes agreed. */
  readonly comparisons: number;
  /** Whether it ended early, at an update that a platform may refuse. */
  readonly refused?: boolean;
}

/** What runs a program without failing the case. */
export interface Prober {
  probe(program: Program, conditions: Conditions): Outcome | Promise<Outcome>;
}

const GUARD = 0xde;

/** Compares one buffer, guards included, and describes a difference. */
type Judge = (storage: Storage, expected: Uint8Array) => string | undefined;

const quietly: Judge = ({ name, whole, data }, expected) => {
  const actual = whole.read();
  const at = actual.findIndex((value, i) => value !== expected[i]);
  if (at >= 0) {
    return `byte ${at - data.byteOffset} of ${name} is ${actual[at]}, not ${expected[at]}`;
  }
};

const strictly: Judge = ({ whole }, expected) => void expect(whole, expected);

function withGuards({ whole, data }: Storage, bytes: Uint8Array): Uint8Array {
  const all = new Uint8Array(whole.byteLength).fill(GUARD);
  all.set(bytes, data.byteOffset);
  return all;
}

/** Runs programs in this process. */
export class Comparison implements Prober, Disposable {
  readonly #backend: Backend;
  readonly #device: number;
  readonly #sessions: Session[] = [];

  constructor(backend: Backend, device: number) {
    this.#backend = backend;
    this.#device = device;
  }

  /** A call that the device refuses is a difference. */
  probe(program: Program, conditions: Conditions): Outcome {
    try {
      return this.#run(program, conditions, quietly);
    } catch (error) {
      if (!(error instanceof HipError)) throw error;
      // After a device fault every call fails, so every smaller graph would seem to differ too.
      this.#session(conditions).gpu.synchronize();
      return { difference: error.message, comparisons: 0 };
    }
  }

  /** Runs a program through `expect`, which throws with a diagnosis. */
  check(program: Program, conditions: Conditions): Outcome {
    return this.#run(program, conditions, strictly);
  }

  #session({ repaired }: Conditions): Session {
    const options = { backend: this.#backend, device: this.#device, allowKnownBugs: !repaired };
    return this.#sessions[+repaired] ??= new Session(open(options));
  }

  #run(program: Program, conditions: Conditions, judge: Judge): Outcome {
    const expected = predict(program);
    const session = this.#session(conditions);
    using execution = new Execution(session, program, conditions.delay);
    const { storage } = execution;
    for (const one of storage) {
      one.whole.write(withGuards(one, initialBytes(one.name, one.data.byteLength)));
    }
    session.gpu.synchronize();
    let comparisons = 0;
    for (const _ of execution.waits()) {
      for (const [i, one] of storage.entries()) {
        const wrong = judge(one, withGuards(one, expected[comparisons][i]));
        if (wrong) return { difference: `at wait ${comparisons + 1}, ${wrong}`, comparisons };
      }
      comparisons++;
    }
    return { comparisons, refused: comparisons < expected.length };
  }

  [Symbol.dispose](): void {
    this.#sessions.forEach(({ gpu }) => gpu[Symbol.dispose]());
  }
}
