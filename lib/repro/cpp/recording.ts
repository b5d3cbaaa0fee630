/** Recording a case for export: what the runner calls, and what it carries to the parent. */

import type { Backend } from "../../../ffi/backend.ts";
import type { CheckObserver } from "../../check/steps.ts";
import type { Gpu } from "../../gpu/gpu.ts";
import { intercept } from "../trace/intercept.ts";
import { Registry, type RegistryData } from "../trace/registry.ts";
import type { ThreadKey } from "./body.ts";
import { watchForEscapes } from "./escapes.ts";
import { Recorder } from "./recorder.ts";
import { type Statement, Transcript } from "./statement.ts";

/** One message. Without a statement, it voids all that its thread has sent. */
interface Entry {
  readonly thread: ThreadKey;
  readonly statement?: Statement;
}

/** What a thread needs of the main one: where it stands in the program, and the names so far. */
interface Forked {
  readonly at: number;
  readonly registry: RegistryData;
}

/** Where a recording goes. */
export interface Destination {
  /** Takes JSON, for `collect`. */
  send(data: unknown): void;
  /** Ends the recording, for this reason. */
  refuse(reason: string): never;
  /** Present on one of the case's threads. */
  readonly thread?: { readonly index: number; readonly forked: unknown };
}

/** One thread's recording. */
export interface Recording {
  /** The runtime to open. */
  readonly backend: Backend;
  /** The body begins. If it begins again, what was recorded is void. */
  begin(gpu: Gpu): void;
  /** Threads are about to run. Gives what each needs as `thread.forked`. */
  fork(count: number): unknown;
  /** This thread is about to wait for the others. */
  barrier(): void;
  /** The threads have ended. */
  join(): void;
  /** The body has ended, perhaps by throwing something that is no failed check. */
  finish(unexpected: unknown): void;
}

/** Takes one message of a recording, in the process that will write the file. */
export function collect(into: Map<ThreadKey, Statement[]>, data: unknown): void {
  const { thread, statement } = data as Entry;
  if (statement) into.get(thread)![statement.at] = statement;
  else {
    if (thread === "") into.clear();
    into.set(thread, []);
  }
}

/** Begins to record the calls to a runtime. Every check is made on the host. */
export function record(plain: Backend, { send, refuse, thread }: Destination): Recording {
  const forked = thread?.forked as Forked | undefined;
  const key: ThreadKey = thread ? `${forked!.at}.${thread.index}` : "";
  let recorder: Recorder | undefined;
  let watches: DisposableStack | undefined;
  const observer: CheckObserver = {
    hostOnly: true,
    view: (view, address) => recorder?.view(view, address),
    told: (fact) => recorder?.told(fact),
    begin: (step) => recorder?.begin(step),
    end: () => recorder?.end(),
    found: (findings) => recorder?.found(findings),
  };
  const backend = intercept(plain, observer, (...call) => recorder?.call(...call) ?? (() => {}));
  const watch = (): void => {
    const stated = new Set<string>();
    watches?.dispose();
    watches = watchForEscapes(plain, observer, (what) => {
      const text = `The case uses ${what}, so the calls made that way are left out.`;
      if (!stated.has(what)) recorder!.transcript.lack("work", text);
      stated.add(what);
    });
  };
  return {
    backend,
    begin(gpu) {
      send({ thread: key } satisfies Entry);
      const sink = { send: (statement: Statement) => send({ thread: key, statement }), refuse };
      const registry = new Registry(structuredClone(forked?.registry));
      recorder = new Recorder(new Transcript(sink, thread ? "my_" : ""), registry, plain.api);
      // The device was selected before there was a recorder to hear of it.
      backend.api.hipSetDevice(gpu.index);
      watch();
    },
    fork(threads): Forked {
      watches?.dispose();
      return { at: recorder!.add({ threads }).at, registry: recorder!.decoder.registry.data };
    },
    barrier: () => void recorder!.add({ lines: ["barrier();"] }),
    join() {
      recorder!.joined();
      watch();
    },
    finish(unexpected) {
      watches?.dispose();
      recorder?.finish(unexpected);
    },
  };
}
