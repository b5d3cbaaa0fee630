/** Running a case once more, and turning its calls and steps into pieces of C++ as they happen. */

import type { Backend } from "../../../ffi/backend.ts";
import type { HipApi } from "../../../ffi/hip/mod.ts";
import type { CheckObserver, Step } from "../../check/steps.ts";
import { CompileError, HipError } from "../../gpu/errors.ts";
import type { Gpu } from "../../gpu/gpu.ts";
import { type Fact, observe } from "../../gpu/observer.ts";
import { type Call, Decoder } from "../trace/decode.ts";
import { intercept, type Outcome } from "../trace/intercept.ts";
import { flatten } from "../trace/value.ts";
import { CallWriter, type Statement } from "./calls.ts";
import { CheckWriter } from "./checks.ts";
import { Draft, type Piece, type Sink } from "./draft.ts";
import { HostMemory } from "./host.ts";

const RELEASE = /Free|Destroy|Unload/;

/** Records one attempt at a case. */
class Recorder {
  readonly #decoder = new Decoder();
  readonly #draft: Draft;
  readonly #host: HostMemory;
  readonly #calls: CallWriter;
  readonly #checks: CheckWriter;
  readonly #statements: Statement[] = [];
  /** The step in progress, whose calls are not the case's own. */
  #step: Step | undefined;
  /** The newest step on memory. Its findings come after its end. */
  #checked: Piece | undefined;
  #checkFailed = false;
  /** Whether the recorder or the backend is at work, whose views are not the case's. */
  #inside = false;
  #stopped = false;
  #device = 0;

  constructor(sink: Sink) {
    this.#draft = new Draft(sink);
    this.#host = new HostMemory(this.#draft, this.#decoder);
    this.#calls = new CallWriter(this.#draft, this.#decoder);
    this.#checks = new CheckWriter(this.#draft, this.#decoder, this.#host);
  }

  view(view: ArrayBufferView, address: bigint): void {
    if (this.#inside || this.#stopped) return;
    this.#inside = true;
    this.#host.see(view, address);
    this.#inside = false;
  }

  call(name: keyof HipApi, args: readonly unknown[], offThread: boolean): (o: Outcome) => void {
    if (this.#stopped) return () => {};
    this.#inside = true;
    const call = this.#decoder.decode(name, args);
    if (name === "hipSetDevice" && this.#step) this.#selectForStep(args[0] as number);
    const finish = this.#step ? undefined : this.#write(call);
    this.#inside = !offThread;
    return (outcome) => {
      const result = "result" in outcome ? outcome.result : undefined;
      this.#inside = true;
      const outputs = this.#decoder.outputs(call, result);
      if (finish) this.#statements.push(finish(outcome, outputs));
      if (finish && this.#statements.at(-1)!.piece.stops) this.#stopped = true;
      if (this.#step && result !== 0) this.#checkFailed = true;
      if (name === "hipSetDevice" && result === 0 && finish) this.#device = args[0] as number;
      this.#host.follow(call, result === 0);
      this.#inside = false;
    };
  }

  told(fact: Fact): void {
    this.#decoder.learn(fact);
    if (!this.#step && !this.#stopped) this.#calls.learn(fact);
  }

  begin(step: Step): void {
    this.#step = step;
    if (this.#stopped || step.kind === "aside") return;
    [this.#checked, this.#checkFailed] = [undefined, false];
    if (step.kind === "status") return this.#checks.status(step, this.#statements);
    this.#dropUnfinishedPoll();
    if (step.kind === "equal") return this.#checks.equal(step, this.#statements.at(-1));
    this.#checked = this.#checks.memory(step);
  }

  end({ kind }: Step): void {
    this.#step = undefined;
    if (kind !== "aside" && this.#checked) {
      this.#draft.send(this.#checked, { culprit: this.#checkFailed });
    }
  }

  /** The last step on memory found wrong bytes. */
  foundWrong(): void {
    if (this.#checked) this.#draft.send(this.#checked, { culprit: true });
  }

  /** Marks the call whose failure ended the case, which until now had seemed to be tolerated. */
  finish(thrown: unknown): void {
    this.#dropUnfinishedPoll();
    if (!(thrown instanceof CompileError)) this.#calls.dropFailedCompilation();
    if (!(thrown instanceof HipError)) return;
    this.#statements
      .findLast(({ call, result }) => call.name === thrown.call && result === thrown.code)
      ?.require({ culprit: true });
  }

  #write(call: Call): ReturnType<CallWriter["begin"]> {
    if (call.name === "hipSetDevice" && call.args[0] === this.#device) return undefined;
    const used = call.values.flatMap(([, value]) => flatten(value))
      .flatMap((value) => value.kind === "thing" ? [value.thing] : []);
    const unnamed = used.some((one) => !this.#draft.names.of(one) && !this.#host.isArray(one));
    // What the checks made for themselves is released when the case ends.
    if (unnamed && RELEASE.test(call.name)) {
      const last = this.#statements.at(-1);
      const isItsWait = call.name === "hipModuleUnload" &&
        last?.call.name === "hipDeviceSynchronize";
      if (isItsWait) this.#draft.retract(this.#statements.pop()!.piece);
      return undefined;
    }
    this.#dropUnfinishedPoll();
    this.#host.catchUp(this.#calls.loadsCompiled(call) ? [] : used);
    const finish = this.#calls.begin(call);
    this.#stopped = !finish;
    return finish;
  }

  /** A step selects the device of its memory, and later calls count on that. */
  #selectForStep(device: number): void {
    if (device === this.#device) return;
    this.#device = device;
    const piece = this.#step!.kind !== "aside" && this.#checked || this.#draft.open();
    piece.lines.unshift(`ok(hipSetDevice(${device}));`);
    piece.needs.push("ok");
    this.#draft.send(piece);
  }

  /** Of a run of queries, only the one that succeeds is kept, as a loop. */
  #dropUnfinishedPoll(): void {
    const last = this.#statements.at(-1);
    if (!last?.isUnfinishedPoll || last.piece.checks) return;
    this.#draft.retract(last.piece);
    this.#statements.pop();
  }
}

/** Hears one case, or one of its threads. */
export interface Recording {
  readonly backend: Backend;
  /** The body begins. After a poison clash it begins again, and only that attempt counts. */
  begin(gpu: Gpu): void;
  fork(count: number): unknown;
  barrier(): void;
  join(): void;
  finish(unexpected: unknown): void;
}

/** Records with every check on the host. Sending `null` says that the pieces so far are void. */
export function record(
  plain: Backend,
  sink: Pick<Sink, "refuse"> & {
    send(data: Piece | null): void;
    thread?: { index: number; forked: unknown };
  },
): Recording {
  let recorder: Recorder | undefined;
  const backend = intercept(plain, (...call) => recorder?.call(...call) ?? (() => {}));
  const observer: CheckObserver = {
    hostOnly: true,
    view: (view, address) => recorder?.view(view, address),
    told: (fact) => recorder?.told(fact),
    begin: (step) => recorder?.begin(step),
    end: (step) => recorder?.end(step),
    found: ({ diagnosis }) => diagnosis && recorder?.foundWrong(),
  };
  return {
    backend,
    begin(gpu) {
      observe(gpu, observer);
      sink.send(null);
      recorder = new Recorder(sink);
      // The device was selected before there was a recorder to hear of it.
      backend.api.hipSetDevice(gpu.index);
    },
    fork: () => sink.refuse("it runs on several threads"),
    barrier() {},
    join() {},
    finish: (unexpected) => recorder?.finish(unexpected),
  };
}
