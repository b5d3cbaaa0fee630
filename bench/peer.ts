/** The C++ and Python peers: finding them, building them, and asking them to time some work. */

import { existsSync } from "node:fs";
import { pathOf, type Setup } from "./bench.ts";
import { lastLine, linesOf, timeOnce } from "./process.ts";
import type { Figure } from "./result.ts";
import { gigabytesPerSecond, median } from "./timing.ts";

const SCRIPTS = {
  "CuPy": "with_cupy.py",
  "PyTorch": "with_torch.py",
  "cuda.bindings": "with_bindings.py",
};

export type PeerName = "C++" | keyof typeof SCRIPTS;

function compilerOf({ backend }: Setup): string {
  return backend === "amd" ? "hipcc" : "nvcc";
}

/** Why a language's programs cannot run here, if they cannot. */
export function whyAbsent(setup: Setup, language: "C++" | "Python"): string | undefined {
  if (setup.backend === "sim") return "it needs a GPU";
  const tool = language === "C++" ? compilerOf(setup) : "python3";
  const folders = Deno.env.get("PATH")?.split(":") ?? [];
  if (!folders.some((folder) => existsSync(`${folder}/${tool}`))) return `${tool} is not on PATH`;
}

/** The command that builds a HIP program for the device. */
export function buildCommand(setup: Setup, source: string, output: string): string[] {
  const target = setup.backend === "amd"
    ? [`--offload-arch=${setup.arch}`, "-x", "hip"]
    : [`-arch=${setup.arch}`, `-I${pathOf("peers/cuda")}`, "-x", "cu"];
  return [compilerOf(setup), "-O3", "-std=c++17", ...target, source, "-o", output];
}

/** The command that runs one of the Python programs. */
export function python(script: string, ...args: number[]): string[] {
  return ["python3", "-B", pathOf(`peers/${script}`), ...args.map(String)];
}

async function commandOf(setup: Setup, name: PeerName): Promise<string[]> {
  if (name !== "C++") return python(SCRIPTS[name]);
  const binary = `${setup.scratch}/native`;
  if (!existsSync(binary)) {
    await timeOnce({ command: buildCommand(setup, pathOf("peers/native.cpp"), binary) });
  }
  return [binary];
}

/** A peer that stays running, so that its samples can alternate with the toolkit's. */
export interface Peer extends AsyncDisposable {
  /** Why it is skipped, if it is. */
  readonly absent?: string;
  /** Seconds that some work takes. The peer checks its own result, and exits if that is wrong. */
  time(work: string, size: number): Promise<Figure>;
}

function absentPeer(absent: string): Peer {
  return { absent, time: () => Promise.resolve(absent), async [Symbol.asyncDispose]() {} };
}

export async function startPeer(setup: Setup, name: PeerName): Promise<Peer> {
  const absent = whyAbsent(setup, name === "C++" ? name : "Python");
  if (absent) return absentPeer(absent);
  const [file, ...args] = await commandOf(setup, name);
  const child = new Deno.Command(file, { args, stdin: "piped", stdout: "piped", stderr: "piped" })
    .spawn();
  const complaint = new Response(child.stderr).bytes().then(lastLine);
  const [answers, requests] = [linesOf(child.stdout), child.stdin.getWriter()];
  if ((await answers.next()).value !== "ready") return absentPeer(await complaint);
  return {
    async time(work, size) {
      await requests.write(new TextEncoder().encode(`${work} ${size}\n`));
      const seconds = Number((await answers.next()).value);
      if (seconds > 0) return seconds;
      throw new Error(`${name} failed at ${work}: ${await complaint}`);
    },
    async [Symbol.asyncDispose]() {
      await requests.close();
      await child.status;
    },
  };
}

/** The GB/s at which a peer does some work. */
export async function rateOf(peer: Peer, work: string, byteLength: number): Promise<Figure> {
  const seconds = await peer.time(work, byteLength);
  return typeof seconds === "number" ? gigabytesPerSecond(byteLength, seconds) : seconds;
}

/**
 * The median times of the toolkit and of some peers. They take turns, so that a drift in the
 * machine's speed reaches them all.
 */
export async function race(
  rounds: number,
  ours: () => number,
  peers: Readonly<Record<string, Peer>>,
  [work, size]: Parameters<Peer["time"]>,
): Promise<{ value: number; unit: "seconds"; peers: Record<string, Figure> }> {
  const own: number[] = [];
  const others = Object.entries(peers).map(([name, peer]) => ({
    name,
    peer,
    times: [] as number[],
  }));
  for (let round = 0; round < rounds; round++) {
    own.push(ours());
    for (const { peer, times } of others) times.push(Number(await peer.time(work, size)));
  }
  const figures = others.map(({ name, peer, times }) => [name, peer.absent ?? median(times)]);
  return { value: median(own), unit: "seconds", peers: Object.fromEntries(figures) };
}
