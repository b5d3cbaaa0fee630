/** A case's host threads. Each is a `Worker` that imports the script again and finds the case. */

import { UnavailableError } from "../../../ffi/backend.ts";
import { granted } from "../../../ffi/permission.ts";
import { requireInteger } from "../../gpu/validate.ts";
import { attempt, recorded, type Setting } from "./attempt.ts";
import type { Command, Planned } from "./command.ts";
import { type Job, THREAD_NAME } from "./protocol.ts";
import { CaseEnded, type Tally, type ThreadResult } from "./tally.ts";
import { findCase, type Session, startSession } from "./session.ts";

const MAX_THREADS = 256;
const ENDED = 2 ** 31 - 1;

interface Request extends Pick<Planned, "scenario" | "name"> {
  readonly job: Job;
  readonly index: number;
  readonly data: unknown;
  /** For each thread, the number of barriers that it has reached, or `ENDED`. */
  readonly reached: Int32Array;
  readonly forked: unknown;
}

interface Reply {
  readonly result: ThreadResult;
  readonly value?: unknown;
  readonly abandoned: boolean;
}

/** Starting a thread takes far longer than most trials, so they last as long as the process. */
const idle: Worker[] = [];
let started = 0;

function reach(reached: Int32Array, index: number, barriers: number): void {
  Atomics.store(reached, index, barriers);
  Atomics.notify(reached, index);
}

function barrier(reached: Int32Array, index: number): void {
  const mine = reached[index] + 1;
  reach(reached, index, mine);
  for (const other of reached.keys()) {
    for (let seen; (seen = Atomics.load(reached, other)) < mine;) {
      Atomics.wait(reached, other, seen);
    }
  }
}

function nextMessage<T>(worker: Worker): Promise<T> {
  return new Promise((resolve) => worker.onmessage = ({ data }) => resolve(data));
}

/** An uncaught error in a thread ends the process, as it does in the case itself. */
async function startThread(url: string): Promise<Worker> {
  const worker = new Worker(url, { type: "module", name: `${THREAD_NAME} ${started++}` });
  await nextMessage(worker);
  return worker;
}

/** Runs a case's threads, and counts what they show as the case's own. */
export async function runThreads(
  { scenario, name, thread }: Planned,
  { job, recording }: Setting,
  tally: Tally,
  count: number,
  data: unknown,
): Promise<unknown[]> {
  if (!thread || !job) throw new TypeError("threads() needs a case of the form { run, thread }");
  requireInteger("count", count, 1, MAX_THREADS);
  const url = Deno.mainModule;
  if (url.startsWith("file:") && !granted({ name: "read" })) {
    const problem = "A thread has to read the script.";
    throw new UnavailableError("no-deno-permission", problem, "Run again with --allow-read.");
  }
  const forked = recording?.fork(count);
  const workers = await Promise.all(
    Array.from({ length: count }, () => idle.shift() ?? startThread(url)),
  );
  const reached = new Int32Array(new SharedArrayBuffer(4 * count));
  const replies = await Promise.all(workers.map(async (worker, index) => {
    worker.postMessage({ job, scenario, name, index, data, reached, forked } satisfies Request);
    const reply = await nextMessage<Reply>(worker);
    tally.addThread(index, reply.result);
    if (reply.abandoned) tally.awaited++;
    else idle.push(worker);
    return reply;
  }));
  recording?.join();
  const stopped = replies.find(({ result }) => result.outcome.status !== "pass");
  if (stopped) throw new CaseEnded(stopped.result.outcome);
  return replies.map(({ value }) => value);
}

/** What a `Worker` does in place of running the script. */
export function serveThread(command: Command): Promise<never> {
  const parent = self as unknown as Worker;
  const thread = Number(self.name.slice(THREAD_NAME.length));
  let session: Session | undefined;
  parent.onmessage = async ({ data: request }: MessageEvent<Request>) => {
    const { job, index, data, reached, forked } = request;
    session ??= await startSession(command, job, { thread });
    const planned = findCase(session.cases, request);
    const setting = await recorded(job, session.gpu.backend, { index, forked });
    const { tally, value, thrown, abandoned } = await attempt(
      { ...planned, notes: [] },
      setting,
      (context) => {
        barrier(reached, index);
        return planned.thread!({
          ...context,
          index,
          count: reached.length,
          data,
          barrier: () => (setting.recording?.barrier(), barrier(reached, index)),
        });
      },
    );
    reach(reached, index, ENDED);
    parent.postMessage({ result: tally.result(thrown), value, abandoned } satisfies Reply);
  };
  parent.postMessage("ready");
  return new Promise(() => {});
}
