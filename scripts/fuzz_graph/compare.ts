/** One program on a device and on the simulator, byte against byte. */

import {
  type BufferView,
  expect,
  type Gpu,
  HipError,
  open,
  poison,
  type Poisoned,
} from "../../mod.ts";
import { Execution, Runner, type Storage } from "./execute.ts";
import type { Program } from "./program.ts";

/** What a run of a program came to. */
export interface Outcome {
  /** The first way in which the device departed from the simulator. */
  readonly difference?: string;
  /** The launches that agreed. */
  readonly launches: number;
  /** What ended it early: an update that a platform may refuse, or a call with a known bug. */
  readonly stop?: "refusal" | "known bug";
}

/** Compares one buffer after a launch, and describes a difference. */
type Judge = (storage: Storage, poisoned: Poisoned, expected: Uint8Array) => string | undefined;

/** Gives every buffer different bytes, none of which is the poison. */
function seedData({ name, data }: Storage): void {
  const start = 67 * name.charCodeAt(0);
  data.write(new Uint8Array(data.byteLength).map((_, i) => 1 + (start + i) % 211));
}

function withGuards(
  whole: BufferView,
  data: BufferView,
  guard: number,
  bytes: Uint8Array,
): Uint8Array {
  const all = new Uint8Array(whole.byteLength).fill(guard);
  all.set(bytes, data.byteOffset);
  return all;
}

/** A check that fails ends the case, so a search may only check what it has already seen agree. */
const quietly: Judge = ({ name, whole, data }, { byte }, bytes) => {
  const [actual, expected] = [whole.read(), withGuards(whole, data, byte, bytes)];
  const at = actual.findIndex((value, i) => value !== expected[i]);
  if (at >= 0) {
    return `byte ${at - data.byteOffset} of ${name} is ${actual[at]}, not ${expected[at]}`;
  }
  expect(actual, expected);
};

const strictly: Judge = ({ data }, poisoned, expected) => void poisoned.expect(data, expected);

function isKnownBug(error: unknown): boolean {
  return error instanceof TypeError && error.message.startsWith("Known bug ");
}

/** A device beside a simulator of its own, which no planted fault reaches. */
export class Comparison implements Disposable {
  readonly #device: Runner;
  readonly #model = new Runner(open({ backend: "sim", sim: {} }));

  /** Without `allowKnownBugs`, the library's refusals steer clear of what is already known. */
  constructor({ backend, index }: Gpu, allowKnownBugs: boolean) {
    this.#device = new Runner(open({ backend, device: index, allowKnownBugs }));
  }

  /** Runs a program without failing the case. A call that only the device refuses is a difference. */
  probe(program: Program, delay: number): Outcome {
    const expected = this.#predict(program);
    try {
      return this.#run(program, delay, expected, quietly);
    } catch (error) {
      if (isKnownBug(error)) return { launches: 0, stop: "known bug" };
      if (!(error instanceof HipError)) throw error;
      // After a device fault every call fails, so every smaller graph would seem to differ too.
      this.#device.gpu.synchronize();
      return { difference: error.message, launches: 0 };
    }
  }

  /** Runs a program through `poison` and `expect`, which throw with a diagnosis. */
  check(program: Program, delay: number): Outcome {
    return this.#run(program, delay, this.#predict(program), strictly);
  }

  /** Each buffer's bytes after each launch. */
  #predict(program: Program): Uint8Array[][] {
    using execution = new Execution(this.#model, program, 0);
    execution.storage.forEach(seedData);
    return Array.from(execution.launches(), () => execution.storage.map(({ data }) => data.read()));
  }

  #run(program: Program, delay: number, expected: Uint8Array[][], judge: Judge): Outcome {
    using execution = new Execution(this.#device, program, delay);
    const { storage } = execution;
    const poisoned = storage.map(({ whole }) => poison(whole));
    storage.forEach(seedData);
    let launches = 0;
    for (const _ of execution.launches().take(expected.length)) {
      for (const [i, one] of storage.entries()) {
        const wrong = judge(one, poisoned[i], expected[launches][i]);
        if (!wrong) continue;
        return { difference: `after launch ${launches + 1}, ${wrong}`, launches };
      }
      launches++;
    }
    const planned = program.steps.filter(({ kind }) => kind === "launch").length;
    return launches < planned ? { launches, stop: "refusal" } : { launches };
  }

  [Symbol.dispose](): void {
    using _ = this.#device.gpu;
    this.#model.gpu[Symbol.dispose]();
  }
}
