/** Starting one worker, listening to it, and making sure that it ends. */

import { UnavailableError } from "../../../ffi/backend.ts";
import { granted } from "../../../ffi/permission.ts";
import { cacheFolder } from "../../gpu/kernel/cache.ts";
import type { Report } from "../report/schema.ts";
import { withVariables } from "./environment.ts";
import { type Job, MARKER, type Message, type RuntimeChoice, WORKER_FLAG } from "./protocol.ts";

/** How to start workers. */
export interface Launcher {
  /** The script's URL, and its arguments. */
  readonly script: readonly string[];
  /** The longest that a worker may take over one trial, or to start or finish. */
  readonly timeoutSeconds: number;
  /** Changes to the environment. An empty value unsets a variable. */
  readonly env: Record<string, string>;
  /** Ends every worker. */
  readonly signal: AbortSignal;
  /** What to put before each line of a worker's standard error, to say whose it is. */
  readonly label?: (device: number, pid: number) => string;
  /** Takes a line that a case printed on standard output. */
  print(line: string): void;
  /** Takes a line of a worker's standard error. */
  printError(line: string): void;
}

/** One runtime's run, and what it takes to run one of its cases again. */
export interface RunResult {
  readonly launcher: Launcher;
  readonly runtime: RuntimeChoice;
  readonly report: Report;
}

/** How a worker ended. */
export interface Ending {
  readonly timedOut: boolean;
  /** The signal or the exit code. */
  readonly cause: string;
  /** The end of what it wrote to standard error since its last trial began. */
  readonly log: string;
}

/** The run's random number, which every worker is given. */
export const SEED: number = Math.floor(Math.random() * 2 ** 32);

const DURING_A_TRIAL: Message["type"][] = ["progress", "so-far", "recorded"];
const LOG_CHARACTERS = 4000;
/** A process that is stuck in the GPU's driver survives even SIGKILL, and is then given up on. */
const KILL_WAIT_MS = 5000;
/** Half a line is passed on after this long, since it may be the trace of a call that hangs. */
const STALL_MS = 1000;
const TICK_MS = 100;

/** A timer that leaves out the time in which this process was stopped, as by Ctrl-Z or Slurm. */
function startTimer(milliseconds: number, action: () => void): ReturnType<typeof setInterval> {
  let last = performance.now();
  const timer = setInterval(() => {
    const now = performance.now();
    milliseconds -= Math.min(now - last, 2 * TICK_MS);
    last = now;
    if (milliseconds > 0) return;
    clearInterval(timer);
    action();
  }, TICK_MS);
  return timer;
}

/** Asks for what every run needs, and names all the flags that are missing. */
export function requirePermissions(): void {
  const needed: [string, Deno.PermissionDescriptor][] = [
    ["--allow-ffi", { name: "ffi" }],
    ["--allow-run", { name: "run" }],
    ["--allow-env", { name: "env" }],
    ["--allow-sys=hostname", { name: "sys", kind: "hostname" }],
  ];
  const missing = needed
    .filter(([, descriptor]) => Deno.permissions.requestSync(descriptor).state !== "granted")
    .map(([flag]) => flag);
  if (missing.length === 0) return;
  const remedy = `Run again with ${missing.join(" ")}.`;
  throw new UnavailableError("no-deno-permission", "Deno lacks a permission.", remedy);
}

/** This process's permissions as flags, as far as Deno can tell them. */
function permissionFlags(): string[] {
  const names = ["ffi", "run", "env", "sys", "read", "write", "net"] as const;
  const whole = names.filter((name) => granted({ name }));
  if (whole.length === names.length) return ["-A"];
  const path = cacheFolder();
  const cache = (["read", "write"] as const)
    .filter((name) => path && !whole.includes(name) && granted({ name, path }))
    .map((name) => `--allow-${name}=${path!.replaceAll(",", ",,")}`);
  // The worker imports only what this process has imported already.
  return [...whole.map((name) => `--allow-${name}`), ...cache, "--allow-import"];
}

async function eachLine(
  stream: ReadableStream<BufferSource>,
  take: (line: string) => void,
  stallMs?: number,
): Promise<void> {
  let rest = "";
  let timer: ReturnType<typeof setTimeout> | undefined;
  const flush = (): void => {
    clearTimeout(timer);
    if (rest) take(rest);
    rest = "";
  };
  for await (const text of stream.pipeThrough(new TextDecoderStream())) {
    clearTimeout(timer);
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    for (const line of lines) take(line);
    if (rest && stallMs) timer = setTimeout(flush, stallMs);
  }
  flush();
}

/** Runs a worker to its end. */
export async function runWorker(
  launcher: Launcher,
  job: Omit<Job, "parent" | "seed">,
  receive: (message: Message) => void,
): Promise<Ending> {
  const child = new Deno.Command(Deno.execPath(), {
    args: [
      "run",
      "--quiet",
      "--no-prompt",
      ...permissionFlags(),
      ...launcher.script,
      WORKER_FLAG,
    ],
    ...Object.keys(launcher.env).length > 0 && { clearEnv: true, env: withVariables(launcher.env) },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
    // In a process group of its own, it is spared the terminal's Ctrl-C and can be ended whole.
    detached: true,
  }).spawn();
  // If the worker dies before it has read this, its ending says why.
  new Blob([JSON.stringify({ ...job, parent: Deno.pid, seed: SEED })]).stream()
    .pipeTo(child.stdin).catch(() => {});

  let [timedOut, long, log] = [false, false, ""];
  let timer: ReturnType<typeof setInterval> | undefined;
  const abandoned = Promise.withResolvers<undefined>();
  const after = (milliseconds: number, action: () => void): void => {
    clearInterval(timer);
    timer = startTimer(milliseconds, action);
  };
  let killed = false;
  const kill = (): void => {
    killed = true;
    after(KILL_WAIT_MS, () => abandoned.resolve(undefined));
    try {
      Deno.kill(-child.pid, "SIGKILL");
    } catch {
      // The group has ended already.
    }
  };
  const allow = (seconds: number): void => {
    if (killed) return;
    after(1000 * seconds, () => {
      timedOut = true;
      kill();
    });
  };
  // Starting and finishing are no case's time, so a short limit does not apply to them.
  const between = Math.max(launcher.timeoutSeconds, 30);
  allow(between);
  launcher.signal.addEventListener("abort", kill);

  const output = eachLine(child.stdout, (line) => {
    const at = line.indexOf(MARKER);
    if (at !== 0) launcher.print(at < 0 ? line : line.slice(0, at));
    if (at < 0 || timedOut || !line.endsWith("}")) return;
    const message: Message = JSON.parse(line.slice(at + MARKER.length));
    if (message.type === "start") [log, long] = ["", message.long === true];
    if (message.type === "start" || message.type === "progress" && long) {
      allow(launcher.timeoutSeconds);
    } else if (!DURING_A_TRIAL.includes(message.type)) allow(between);
    receive(message);
  });
  const label = launcher.label?.(job.device, child.pid) ?? "";
  const errors = eachLine(child.stderr, (line) => {
    launcher.printError(label + line);
    log = `${log}${line}\n`.slice(-LOG_CHARACTERS);
  }, STALL_MS);
  try {
    const ended = Promise.all([child.status.finally(kill), output, errors]);
    const status = (await Promise.race([ended, abandoned.promise]))?.[0];
    const cause = status?.signal ?? `exit code ${status?.code}`;
    return { timedOut, cause, log: log.trimEnd() };
  } finally {
    clearInterval(timer);
    launcher.signal.removeEventListener("abort", kill);
  }
}
