/** Checks where output may go, and writes it there. */

import { basename, dirname, join, resolve } from "node:path";

/** A file is of a kind if it has the kind's extension, or begins as ours do. */
const KINDS = {
  html: { name: "an HTML page", extension: /\.x?html?$/i, start: /^<!doctype html/i },
  junit: { name: "JUnit XML", extension: /\.xml$/i, start: /^<\?xml.*\n<testsuites/ },
  markdown: { name: "Markdown", extension: /\.(md|markdown)$/i, start: /^### Problem Description/ },
  prometheus: { name: "Prometheus metrics", extension: /\.prom$/i, start: /^# HELP deno_hip_/ },
  "emit-cpp": {
    name: "C++",
    extension: /\.(cpp|cc|cxx|c\+\+|hip|cu)$/i,
    start: /^(\/\/.*\n|\n)+#include </,
  },
} as const;

/** A flag that names an output file. */
export type OutputFlag = keyof typeof KINDS;

/** Output files by flag. Other properties are ignored, so parsed options can be passed whole. */
export type OutputPaths = { readonly [Flag in OutputFlag]?: string };

/** An output cannot go where it was told to. The message is one line, and names the flag. */
export class OutputError extends Error {
  /** The class's name. */
  override readonly name = "OutputError";
}

/**
 * Finds out before a run whether its outputs can be written. Throws `OutputError` if one cannot, or
 * if it would replace another output, a file of another kind, or one of `inputs` (paths or URLs).
 */
export function checkOutputs(paths: OutputPaths, inputs: readonly string[] = []): void {
  const given = (Object.keys(KINDS) as OutputFlag[]).filter((flag) => paths[flag] !== undefined);
  const taken = new Map<string, string>();
  for (const flag of given) {
    const path = paths[flag]!;
    if (path === "") throw new OutputError(`--${flag} needs a file name`);
    if (isDevice(path)) continue;
    try {
      const target = realPath(path);
      if (taken.has(target)) throw new Error(`--${taken.get(target)} names it too`);
      taken.set(target, flag);
      if (path.endsWith("/")) throw new Error("it is a folder");
      requireReplaceable(flag, target, inputs);
      Deno.removeSync(writeBeside(target, ""));
    } catch (error) {
      throw new OutputError(describeFailure(flag, path, error));
    }
  }
}

/** Writes each output that has a path, even if others fail. Gives a line for each that did. */
export function writeOutputs(
  paths: OutputPaths,
  renderers: { readonly [Flag in OutputFlag]?: () => string },
): string[] {
  return (Object.keys(renderers) as OutputFlag[]).flatMap((flag) => {
    const path = paths[flag];
    try {
      if (path !== undefined) writeAtomically(path, renderers[flag]!());
      return [];
    } catch (error) {
      return describeFailure(flag, path!, error);
    }
  });
}

/** Writes beside `path` and then renames, so that a reader never sees half a file. */
export function writeAtomically(path: string, text: string): void {
  if (isDevice(path)) return Deno.writeTextFileSync(path, text);
  const target = realPath(path);
  const partial = writeBeside(target, text);
  try {
    Deno.renameSync(partial, target);
  } catch (error) {
    Deno.removeSync(partial);
    throw error;
  }
}

/** Renaming over /dev/null or /dev/stdout would replace the device with a file. */
export function isDevice(path: string): boolean {
  return /^\/dev\/(?!shm\/)/.test(path);
}

function writeBeside(path: string, text: string): string {
  // Process ids repeat across the nodes that share a folder.
  const partial = `${path}.${Math.random().toString(36).slice(2)}.partial`;
  Deno.writeTextFileSync(partial, text, { createNew: true });
  return partial;
}

function requireReplaceable(flag: OutputFlag, path: string, inputs: readonly string[]): void {
  const existing = unlessAbsent(() => Deno.statSync(path));
  if (!existing) return;
  if (!existing.isFile) throw new Error(`it is ${existing.isDirectory ? "a folder" : "no file"}`);
  const isInput = inputs.filter((input) => !/^https?:/.test(input)).some((input) => {
    const { dev, ino } = statInput(input) ?? {};
    return dev === existing.dev && ino === existing.ino;
  });
  if (isInput) throw new Error("it is an input of this command");
  const { name, extension, start } = KINDS[flag];
  // A node that died leaves an empty report, and that is worth keeping too.
  if (extension.test(path) || existing.size === 0 && !/json(l)?$/i.test(path)) return;
  using file = Deno.openSync(path);
  const head = new Uint8Array(16_384);
  file.readSync(head);
  if (!start.test(new TextDecoder().decode(head))) throw new Error(`it exists, and is not ${name}`);
}

/** An input that cannot be looked at lies outside the folders that outputs may be written to. */
function statInput(input: string): Deno.FileInfo | undefined {
  const path = input.startsWith("file:") ? new URL(input) : input;
  if (Deno.permissions.querySync({ name: "read", path }).state !== "granted") return undefined;
  return unlessAbsent(() => Deno.statSync(path));
}

/** Where a file is or will be, with links followed, so that a link is written through. */
function realPath(path: string): string {
  const absolute = resolve(path);
  return unlessAbsent(() => Deno.realPathSync(absolute)) ??
    join(Deno.realPathSync(dirname(absolute)), basename(absolute));
}

function unlessAbsent<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

function describeFailure(flag: OutputFlag, path: string, error: unknown): string {
  const cause = error instanceof Deno.errors.NotCapable
    ? "Deno needs --allow-read and --allow-write for its folder"
    : (error as Error).message.split(" (os error")[0];
  return `--${flag} must be a file that can be written, not ${path}: ${cause}`;
}
