/** Streams as chains of deferred tasks. Nothing runs until something waits for it. */

import type { Capture } from "./capture.ts";
import type { Node } from "./topology.ts";

/** Queries that answer "not ready" before the work is done for the poller. */
const PATIENCE = 2;

/** Tasks that a stream holds back before it runs them, as a full hardware queue would block. */
const MAX_BACKLOG = 16_384;

/** A piece of work and what it must follow. */
export class Task {
  #work: (() => void) | undefined;
  readonly #after: Task[];
  #polls = 0;
  /** When the task ran, in milliseconds. */
  finishedAt: number | undefined;

  /** Holds `work` back until `finish`. */
  constructor(after: Task[], work?: () => void) {
    this.#after = after;
    this.#work = work;
  }

  /** Whether the task has run. */
  get isDone(): boolean {
    return this.finishedAt !== undefined;
  }

  /** Runs this task and those that it follows, and no others. */
  finish(): void {
    const path: Task[] = [this];
    while (path.length > 0) {
      const task = path[path.length - 1];
      const earlier = task.#after.pop();
      if (earlier) {
        path.push(earlier);
        continue;
      }
      path.pop();
      const work = task.#work;
      task.#work = undefined;
      task.finishedAt ??= performance.now();
      work?.();
    }
  }

  /** Whether the task has run, as a query sees it: not at first, but soon. */
  poll(): boolean {
    if (++this.#polls > PATIENCE) this.finish();
    return this.isDone;
  }
}

/** An event, as its latest record left it. */
export interface Event {
  /** The device that was current when it was made. */
  readonly device: number;
  /** Whether it can be timed. */
  readonly hasTiming: boolean;
  /** The latest record outside a capture. */
  marker?: Task;
  /** The stream of the latest `hipEventRecord`, unless that was a null stream. */
  stream?: Stream;
  /** If that record was captured, the nodes that a wait will follow. */
  captured?: { readonly capture: Capture; readonly nodes: readonly Node[] };
}

/** A queue of work on one device. */
export class Stream {
  /** The capture that this stream began or was drawn into. */
  capture: Capture | undefined;
  readonly #nullStream: Stream;
  readonly #isBlocking: boolean;
  /** On a null stream: the other streams of its device that may have work left. */
  readonly #busy = new Set<Stream>();
  #last: Task | undefined;
  #backlog = 0;
  #polls = 0;

  /** Makes a device's null stream or, given that, another of its streams. */
  constructor(readonly device: number, nullStream?: Stream, isBlocking = true) {
    this.#nullStream = nullStream ?? this;
    this.#isBlocking = isBlocking;
  }

  /** Whether this is its device's null stream. */
  get isNull(): boolean {
    return this.#nullStream === this;
  }

  /** Queues work, which also follows `awaited`. */
  enqueue(work?: () => void, awaited?: Task): Task {
    if (this.#last?.isDone) this.#backlog = 0;
    const after = this.#outstanding();
    if (awaited) after.push(awaited);
    const implied = this.#isBlocking && !this.isNull ? this.#nullStream.#last : undefined;
    if (implied && !implied.isDone) after.push(implied);
    const task = this.#last = new Task(after, work);
    if (!this.isNull) this.#nullStream.#busy.add(this);
    if (++this.#backlog > MAX_BACKLOG) task.finish();
    return task;
  }

  /** Runs what has been queued. */
  finish(): void {
    for (const task of this.#outstanding()) task.finish();
    this.#nullStream.#busy.delete(this);
    this.#polls = 0;
  }

  /** Runs what has been queued on any stream of this device, the latest to get work first. */
  finishDevice(): void {
    for (const stream of [...this.#nullStream.#busy].reverse()) stream.finish();
    this.#nullStream.finish();
  }

  /** Whether the stream is idle, as a query sees it: not at first, but soon. */
  poll(): boolean {
    if (this.#outstanding().length > 0 && ++this.#polls <= PATIENCE) return false;
    this.finish();
    return true;
  }

  /** What a wait waits for. On the null stream that includes every blocking stream. */
  #outstanding(): Task[] {
    const tasks = this.#last && !this.#last.isDone ? [this.#last] : [];
    for (const stream of this.#busy) {
      if (stream.#last!.isDone) this.#busy.delete(stream);
      else if (stream.#isBlocking) tasks.push(stream.#last!);
    }
    return tasks;
  }
}
