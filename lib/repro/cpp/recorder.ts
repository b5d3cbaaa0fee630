/** Turning one thread's calls and checks into statements of C++, as they happen. */

import type { HipApi } from "../../../ffi/hip/mod.ts";
import type { Findings } from "../../check/findings.ts";
import type { Step } from "../../check/steps.ts";
import { CompileError, HipError } from "../../gpu/errors.ts";
import type { Fact } from "../../gpu/observer.ts";
import { type Call, Decoder } from "../trace/decode.ts";
import type { Outcome } from "../trace/intercept.ts";
import { learnOutputs } from "../trace/outputs.ts";
import type { Registry } from "../trace/registry.ts";
import { objectsIn } from "../trace/value.ts";
import { WrittenCall } from "./calls.ts";
import { CheckWriter, type MemoryCheck } from "./checks.ts";
import { HostMemory } from "./host.ts";
import { ModuleWriter } from "./modules.ts";
import type { Statement, Transcript } from "./statement.ts";

/** Records one attempt at a case, or at one of its threads. */
export class Recorder {
  readonly transcript: Transcript;
  readonly decoder: Decoder;
  readonly #host: HostMemory;
  readonly #modules: ModuleWriter;
  readonly #checks: CheckWriter;
  readonly #calls: WrittenCall[] = [];
  /** The step in progress, whose calls are not the case's own, and what those have done. */
  #step: { kind: Step["kind"]; copied?: boolean; failed?: boolean; device?: number } | undefined;
  /** The newest step on memory. Its findings come after its end. */
  #check: MemoryCheck | undefined;
  /** The first call that takes a JavaScript function. */
  #callback: Statement | undefined;
  /** Whether the recorder or the backend is at work, whose views are not the case's. */
  #inside = false;
  #stopped = false;
  #device = 0;

  /** `api` is the table itself, whose calls are not recorded. */
  constructor(transcript: Transcript, registry: Registry, api: HipApi) {
    this.transcript = transcript;
    this.decoder = new Decoder(registry);
    this.#host = new HostMemory(transcript, this.decoder, api);
    this.#modules = new ModuleWriter(transcript);
    this.#checks = new CheckWriter(transcript, this.decoder, this.#host);
  }

  view(view: ArrayBufferView, address: bigint): void {
    if (!this.#inside && !this.#stopped) this.#host.see(view, address);
  }

  call(name: keyof HipApi, args: readonly unknown[], offThread: boolean): (o: Outcome) => void {
    if (this.#stopped) return () => {};
    this.#inside = true;
    const call = this.decoder.decode(name, args);
    const loadsCompiled = !this.#step && this.#modules.loadsCompiled(call);
    const written = this.#step ? undefined : this.#write(call, loadsCompiled);
    this.#inside = !offThread;
    return (outcome) => {
      this.#inside = true;
      const result = "result" in outcome ? outcome.result : undefined;
      const outputs = learnOutputs(this.decoder, call, result);
      written?.finish(outcome, outputs);
      if (written) this.#calls.push(written);
      if (written?.statement.stops) this.#stopped = true;
      if (loadsCompiled) this.#modules.loaded(outputs.values.get(0));
      for (const block of written ? outputs.members.keys() : []) {
        if (block.memory === "lent") this.#host.watch(block);
      }
      this.#followStep(call, result === 0);
      if (name === "hipSetDevice" && result === 0 && written) this.#device = args[0] as number;
      this.#host.follow(call, result === 0, outputs.freed);
      this.#inside = false;
    };
  }

  told(fact: Fact): void {
    this.decoder.learn(fact);
    if (!this.#step && !this.#stopped) this.#modules.learn(fact);
  }

  begin(step: Step): void {
    this.#step = { kind: step.kind };
    if (this.#stopped || step.kind === "aside") return;
    this.#check = undefined;
    if (step.kind === "status") return this.#checks.status(step, this.#calls);
    this.#dropUnfinishedPoll();
    if (step.kind === "equal") return this.#checks.equal(step, this.#calls.at(-1));
    this.#check = this.#checks.memory(step);
  }

  end(): void {
    const { kind, copied = false, failed = false, device = this.#device } = this.#step ?? {};
    this.#step = undefined;
    const check = kind === "aside" ? undefined : this.#check;
    check?.ended(copied);
    // A step selects the device of its memory, and later calls count on that.
    const lines = device === this.#device ? [] : [`ok(hipSetDevice(${device}));`];
    this.#device = device;
    if (check) {
      const { statement } = check;
      this.transcript.send(statement, { lines: [...lines, ...statement.lines], culprit: failed });
    } else if (lines.length > 0) this.transcript.add({ lines });
  }

  /** The last step on memory has its outcome. */
  found({ diagnosis, evidence }: Findings): void {
    if (!diagnosis || !this.#check) return;
    // Evidence is of the checked range alone, so these bytes were in an allocation's guards.
    if (diagnosis.kind === "out-of-bounds" && !evidence) {
      const text =
        "The case failed on the guards of open({ guardBytes }), which are not checked here.";
      this.transcript.lack("check", text);
    } else this.transcript.send(this.#check.statement, { culprit: true });
  }

  /** Adds a statement that is no HIP call, after whatever JavaScript has written so far. */
  add(contents: Partial<Statement>): Statement {
    const statement = (this.#host.catchUp([]), this.transcript.open());
    if (!this.#stopped) this.transcript.send(statement, contents);
    return statement;
  }

  /** Other threads have run, and whatever they wrote the program's will write too. */
  joined(): void {
    this.#host.accept();
  }

  /** Marks the call whose failure ended the case, which until now had seemed to be tolerated. */
  finish(thrown: unknown): void {
    this.#dropUnfinishedPoll();
    if (!(thrown instanceof CompileError)) this.#modules.dropFailed();
    this.#stateCallback();
    if (!(thrown instanceof HipError)) return;
    this.#calls
      .findLast(({ call, result }) => call.name === thrown.call && result === thrown.code)
      ?.require({ culprit: true });
  }

  #write(call: Call, loadsCompiled: boolean): WrittenCall | undefined {
    if (call.name === "hipSetDevice" && call.args[0] === this.#device) return undefined;
    const spelled = call.values.map(([parameter, value]) =>
      loadsCompiled && parameter === "image"
        ? this.#modules.image
        : value.kind === "text"
        ? this.#modules.symbol(call, value.text)
        : this.#host.inline(call, value)
    );
    const used = call.values.flatMap(([, value], i) => spelled[i] ? [] : objectsIn(value))
      .map(({ object }) => object);
    // What the checks made for themselves is released when the case ends.
    if (call.traits.releases && used.some(({ name }) => !name)) {
      const last = this.#calls.at(-1)?.call.name;
      const isItsWait = call.name === "hipModuleUnload" && last === "hipDeviceSynchronize";
      if (isItsWait) this.transcript.retract(this.#calls.pop()!.statement);
      return undefined;
    }
    this.#dropUnfinishedPoll();
    this.#host.catchUp(used);
    const written = new WrittenCall(this.transcript, this.decoder, call, spelled);
    this.#host.expose(written.expressions.relocated);
    if (written.expressions.metCallback && !this.#callback) {
      this.#callback = written.statement;
      this.#host.expectCallbacks();
      this.#stateCallback();
    }
    return written;
  }

  /** A callback can make no HIP call, so it can affect the program only through host memory. */
  #stateCallback(): void {
    if (!this.#callback) return;
    const text = "A callback's body is JavaScript, so here it does nothing.";
    const others = this.#callback.gaps.filter((gap) => gap.text !== text);
    const lacks = this.#host.isShared ? "work" : "check";
    this.transcript.send(this.#callback, { gaps: [...others, { lacks, text }] });
  }

  #followStep({ name, args, values }: Call, succeeded: boolean): void {
    if (!this.#step) return;
    if (!succeeded) this.#step.failed = true;
    if (name === "hipSetDevice" && succeeded) this.#step.device = args[0] as number;
    if (values.some(([, value]) => objectsIn(value).length > 0)) this.#step.copied = true;
  }

  /** Of several queries in a row, only the one that succeeds is kept, as a loop. */
  #dropUnfinishedPoll(): void {
    const last = this.#calls.at(-1);
    if (!last?.isUnfinishedPoll || last.statement.checks) return;
    this.transcript.retract(last.statement);
    this.#calls.pop();
  }
}
