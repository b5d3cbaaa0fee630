/**
 * The loader and the file system, through the C library.
 *
 * Deno allows `/dev` and `/sys` only under `--allow-all`, and cannot say which file a library came
 * from. These calls need `--allow-ffi` alone, which loading a GPU runtime takes anyway.
 */

import { bytesAt, cString, readCString } from "./pointer.ts";

const SYMBOLS = {
  dlopen: { parameters: ["buffer", "i32"], result: "u64" },
  dlerror: { parameters: [], result: "u64" },
  dlsym: { parameters: ["u64", "buffer"], result: "u64" },
  dladdr: { parameters: ["u64", "buffer"], result: "i32" },
  getenv: { parameters: ["buffer"], result: "u64" },
  access: { parameters: ["buffer", "i32"], result: "i32" },
  __errno_location: { parameters: [], result: "pointer" },
  realpath: { parameters: ["buffer", "buffer"], result: "u64" },
  statx: { parameters: ["i32", "buffer", "i32", "u32", "buffer"], result: "i32" },
  getgrgid: { parameters: ["u32"], result: "u64" },
  glob: { parameters: ["buffer", "i32", "u64", "buffer"], result: "i32" },
  globfree: { parameters: ["buffer"], result: "void" },
  fopen: { parameters: ["buffer", "buffer"], result: "u64" },
  fread: { parameters: ["buffer", "u64", "u64", "u64"], result: "u64" },
  fclose: { parameters: ["u64"], result: "i32" },
} as const;

const RTLD_LAZY = 1;
const RTLD_NOLOAD = 4;
const F_OK = 0;
const R_OK = 4;
const W_OK = 2;
const EPERM = 1;
const AT_FDCWD = -100;
const STATX_BASIC_STATS = 0x7ff;
const S_IFMT = 0o170000;
const S_IFDIR = 0o040000;
const PATH_MAX = 4096;

let symbols: Deno.DynamicLibrary<typeof SYMBOLS>["symbols"] | undefined;

function libc(): NonNullable<typeof symbols> {
  if (symbols) return symbols;
  // This is denied under a path-scoped `--allow-ffi`, where a library would only seem to be absent.
  Deno.UnsafePointer.create(0n);
  // Before glibc 2.34 the loader's calls are in libdl, and a lookup there goes on to libc.
  return symbols = Deno.dlopen("libdl.so.2", SYMBOLS).symbols;
}

/** A shared library, which is never unloaded: calling into one that was would crash. */
export class SharedLibrary {
  readonly #handle: bigint;

  private constructor(handle: bigint) {
    this.#handle = handle;
  }

  /** Loads a library by path or by name. If that fails, the result is the loader's message. */
  static load(file: string): SharedLibrary | string {
    if (file.includes("/") && isCutShort(file)) return `${file}: the file is cut short`;
    // Bound first, since binding is itself a use of the loader and would clear its message.
    const { dlopen, dlerror } = libc();
    const handle = dlopen(cString(file), RTLD_LAZY);
    return handle ? new SharedLibrary(handle) : readCString(dlerror());
  }

  /** A library that the process has loaded already. */
  static loaded(name: string): SharedLibrary | undefined {
    const handle = libc().dlopen(cString(name), RTLD_LAZY | RTLD_NOLOAD);
    return handle ? new SharedLibrary(handle) : undefined;
  }

  /**
   * The absolute path of the file that defines a symbol: this library or one that it depends on.
   * A link keeps its own name, because a library looks for its dependencies beside that name.
   */
  fileOf(symbol: string): string | undefined {
    const address = libc().dlsym(this.#handle, cString(symbol));
    const info = new BigUint64Array(4);
    if (!address || !libc().dladdr(address, info)) return undefined;
    const path = readCString(info[0]);
    const folder = folderOf(path);
    return `${realPath(folder) ?? folder}/${path.slice(path.lastIndexOf("/") + 1)}`;
  }
}

/** Whether an ELF file ends before its section headers. The loader would die of SIGBUS on it. */
function isCutShort(path: string): boolean {
  const header = firstBytes(path, 64);
  if (header?.length !== 64 || header[0] !== 0x7f) return false;
  return new DataView(header.buffer).getBigUint64(40, true) > fileStatus(path)!.byteLength;
}

/** The folder that a path is in. */
export function folderOf(path: string): string {
  return path.includes("/") ? path.slice(0, path.lastIndexOf("/")) : ".";
}

/** An environment variable, as native libraries see it. */
export function nativeVariable(name: string): string | undefined {
  const value = libc().getenv(cString(name));
  return value ? readCString(value) : undefined;
}

/** Whether there is anything at a path. */
export function exists(path: string): boolean {
  return libc().access(cString(path), F_OK) === 0;
}

/**
 * What keeps this process from opening a device for reading and writing, if anything does. Linux
 * answers `EACCES` for the file's own permissions, and `EPERM` for the control group's.
 */
export function deniedBy(path: string): "file" | "cgroup" | undefined {
  const errno = new Deno.UnsafePointerView(libc().__errno_location()!);
  if (libc().access(cString(path), R_OK | W_OK) === 0) return undefined;
  return errno.getInt32() === EPERM ? "cgroup" : "file";
}

/** The remedy for a device that the control group denies. */
export const CGROUP_REMEDY =
  "Ask the scheduler for a GPU (in Slurm, --gpus-per-node), or give the container the device.";

/** A path with every link resolved. */
export function realPath(path: string): string | undefined {
  const resolved = new Uint8Array(PATH_MAX);
  return libc().realpath(cString(path), resolved) ? readCString(resolved) : undefined;
}

/** What is known of a file, after following links. */
export interface FileStatus {
  readonly isFolder: boolean;
  readonly groupId: number;
  readonly byteLength: bigint;
  readonly modifiedNanoseconds: bigint;
}

/** Describes a file, if there is one. */
export function fileStatus(path: string): FileStatus | undefined {
  // Unlike `struct stat`, `struct statx` is the same on every architecture.
  const statx = new DataView(new ArrayBuffer(256));
  if (libc().statx(AT_FDCWD, cString(path), 0, STATX_BASIC_STATS, statx) !== 0) return undefined;
  const seconds = statx.getBigInt64(112, true);
  return {
    groupId: statx.getUint32(24, true),
    isFolder: (statx.getUint16(28, true) & S_IFMT) === S_IFDIR,
    byteLength: statx.getBigUint64(40, true),
    modifiedNanoseconds: seconds * 1_000_000_000n + BigInt(statx.getUint32(120, true)),
  };
}

/** A group's name, or its number if it has none, as is common in a container. */
export function groupName(groupId: number): string {
  const group = libc().getgrgid(groupId);
  return group ? readCString(addressesAt(group, 1)[0]) : `${groupId}`;
}

/** The paths that match a shell pattern. */
export function glob(pattern: string): string[] {
  const found = new BigUint64Array(9);
  if (libc().glob(cString(pattern), 0, 0n, found) !== 0) return [];
  const [count, list] = found;
  const paths = Array.from(addressesAt(list, Number(count)), (path) => readCString(path));
  libc().globfree(found);
  return paths;
}

function firstBytes(path: string, most: number): Uint8Array | undefined {
  const file = libc().fopen(cString(path), cString("r"));
  if (!file) return undefined;
  const bytes = new Uint8Array(most);
  const count = libc().fread(bytes, 1n, BigInt(most), file);
  libc().fclose(file);
  return bytes.subarray(0, Number(count));
}

/** The first line of a small text file, if it can be read. */
export function firstLine(path: string): string | undefined {
  const bytes = firstBytes(path, 256);
  return bytes && new TextDecoder().decode(bytes).split("\n")[0].trim();
}

function addressesAt(address: bigint, count: number): BigUint64Array {
  return new BigUint64Array(bytesAt(address, count * 8).buffer);
}
