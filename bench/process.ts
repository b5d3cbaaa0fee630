/** The time and the memory that a whole process takes. */

import { awaited, median } from "./timing.ts";

export interface Program {
  readonly command: readonly string[];
  readonly env?: Record<string, string>;
  /** What it prints if it did its work right. */
  readonly prints?: RegExp;
  /** The codes that it may exit with. By default only 0. */
  readonly exitCodes?: readonly number[];
}

/** The command that runs a TypeScript file. */
export function deno(file: string, ...args: (string | number)[]): string[] {
  return [Deno.execPath(), "run", "-A", file, ...args.map(String)];
}

export function lastLine(output: Uint8Array): string {
  return new TextDecoder().decode(output).trim().split("\n").at(-1)!;
}

function spawn({ command: [file, ...args], env }: Program): Deno.ChildProcess {
  return new Deno.Command(file, { args, env, stdin: "null", stdout: "piped", stderr: "piped" })
    .spawn();
}

async function finish(program: Program, child: Deno.ChildProcess): Promise<string> {
  const { command, prints = /^/, exitCodes = [0] } = program;
  const { code, stdout, stderr } = await child.output();
  const [printed, errors] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
  if (exitCodes.includes(code) && prints.test(printed)) return printed;
  throw new Error(`${command.join(" ")} went wrong:\n${(printed + errors).slice(-2000)}`);
}

/** Runs a program, and gives its standard output. */
export function outputOf(program: Program): Promise<string> {
  return finish(program, spawn(program));
}

/** Seconds from its start to its exit. */
export function timeOnce(program: Program): Promise<number> {
  return awaited(() => outputOf(program));
}

export async function timeMedian(runs: number, program: () => Program): Promise<number> {
  const samples: number[] = [];
  for (let i = 0; i < runs; i++) samples.push(await timeOnce(program()));
  return median(samples);
}

function status(pid: number | string, field: string): number {
  try {
    const text = Deno.readTextFileSync(`/proc/${pid}/status`);
    return Number(text.match(`\n${field}:\\s*(\\d+)`)?.[1] ?? 0);
  } catch {
    return 0; // It has exited.
  }
}

/** The most that a live process has had resident. */
export function peakMiB(pid: number): number {
  return status(pid, "VmHWM") / 1024;
}

/** The peaks of a program and of its children, added up. Watching slows it, so it is not timed. */
export async function treePeakMiB(program: Program): Promise<number> {
  const child = spawn(program);
  const peaks = new Map([[child.pid, 0]]);
  const seen = new Set<string>();
  const watch = setInterval(() => {
    for (const { name } of Deno.readDirSync("/proc")) {
      if (!seen.has(name) && peaks.has(status(name, "PPid"))) peaks.set(Number(name), 0);
      seen.add(name);
    }
    for (const [pid, peak] of peaks) peaks.set(pid, Math.max(peak, peakMiB(pid)));
  }, 2);
  try {
    await finish(program, child);
  } finally {
    clearInterval(watch);
  }
  return [...peaks.values()].reduce((sum, peak) => sum + peak);
}

/** The lines of a stream, as they come. */
export async function* linesOf(stream: ReadableStream<BufferSource>): AsyncGenerator<string> {
  let rest = "";
  for await (const text of stream.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\n");
    rest = lines.pop()!;
    yield* lines;
  }
}
