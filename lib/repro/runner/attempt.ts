/** Running the body of a case, or of one of its threads, once. */

import type { Backend } from "../../../ffi/backend.ts";
import { CheckError } from "../../check/check.ts";
import { PoisonRetries } from "../../check/poison.ts";
import { progress } from "../../check/steps.ts";
import { open, type OpenOptions } from "../../gpu/gpu.ts";
import { observe } from "../../gpu/observer.ts";
import { pendingWaits } from "../../gpu/poll.ts";
import type { Recording } from "../cpp/recording.ts";
import { type CaseReport, wentWrong } from "../report/schema.ts";
import type { Planned } from "./command.ts";
import { type Job, send } from "./protocol.ts";
import type { CaseContext } from "./scenario.ts";
import { CaseEnded, Tally, textOf } from "./tally.ts";

/** Where a body runs. */
export interface Setting extends OpenOptions {
  /** The worker's job. Without one, no parent is told anything. */
  readonly job?: Job;
  /** Which of a case's threads it is on, if on one. */
  readonly thread?: number;
  /** Present if it is being recorded for export. */
  readonly recording?: Recording;
}

/** How a body ended. */
export interface Attempt {
  readonly tally: Tally;
  readonly value?: unknown;
  readonly thrown?: { error: unknown };
  /** It left work running, which could harm another case. */
  readonly abandoned: boolean;
}

const LEFT_PENDING = "The case returned with work pending. Await each done(), run() and threads().";

type Body = (context: Omit<CaseContext, "threads">, tally: Tally) => unknown;

function skipping(skipped: CaseReport["skipped"]): (reason: string) => never {
  return (reason) => {
    throw new CaseEnded({ status: "skip", skipped, reason: textOf(reason) });
  };
}

/** Has the recorder for export hear a backend. */
export async function recorded(
  job: Job,
  backend: Backend,
  thread?: { index: number; forked: unknown },
): Promise<Setting> {
  const setting = { job, backend, device: job.device, thread: thread?.index };
  if (job.only?.purpose !== "export") return setting;
  const recording = (await import("../cpp/recording.ts")).record(backend, {
    send: (data) => send({ type: "recorded", data, thread: thread?.index }),
    // An exception would pass through the case, which could catch it.
    refuse: (text) => (send({ type: "usage", text }), Deno.kill(Deno.pid, "SIGKILL") as never),
    thread,
  });
  return { ...setting, backend: recording.backend, recording };
}

/** Runs a body on a `Gpu` of its own, and again with another poison if the first clashes. */
export async function attempt(
  planned: Planned,
  setting: Setting,
  body: Body,
  retries = new PoisonRetries(),
): Promise<Attempt> {
  const { job, thread, recording, ...where } = setting;
  const only = job?.only;
  const tally = new Tally(planned, where.device ?? 0, (report) => {
    if (job && (thread === undefined || wentWrong(report))) send({ type: "so-far", report });
  });
  let value: unknown;
  let thrown: Attempt["thrown"];
  let abandoned = false;
  const caught = (error: unknown): void => {
    // When a disposal fails after an error, the first error is the cause.
    while (error instanceof SuppressedError) error = error.suppressed;
    thrown ??= { error };
  };
  try {
    const gpu = open({ ...where, allowKnownBugs: true });
    observe(gpu, tally);
    recording?.begin(gpu);
    try {
      value = await body({
        gpu,
        poison: retries.poison,
        skip: skipping("not-applicable"),
        missing: skipping("missing"),
        note: (text) => tally.note(text),
        record: (details) => tally.record(details),
        progress: (text) => progress(textOf(text)),
        rerun: only && { purpose: only.purpose, parameters: only.parameters },
      }, tally);
    } catch (error) {
      caught(error);
    }
    abandoned = tally.awaited > 0 || pendingWaits() > 0;
    // Disposal could wait for ever on work that needs the event loop.
    if (!abandoned) gpu[Symbol.dispose]();
    else if (!thrown) tally.failed(LEFT_PENDING);
  } catch (error) {
    caught(error);
  }
  if (retries.learn(thrown?.error) && !tally.hasFailed && !abandoned) {
    return await attempt(planned, setting, body, retries);
  }
  recording?.finish(unexpectedOf(thrown));
  return { tally, value, thrown, abandoned };
}

/** What was thrown, unless it was a failed check or a skip. */
export function unexpectedOf(thrown: Attempt["thrown"]): unknown {
  const error = thrown?.error;
  return error instanceof CaseEnded || error instanceof CheckError ? undefined : error;
}
