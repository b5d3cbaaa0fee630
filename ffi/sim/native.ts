/** Memory and files outside the JavaScript heap, through the C library. */

import { bytesAt, cString } from "../pointer.ts";

const PORTABLE = {
  malloc: { parameters: ["u64"], result: "u64" },
  free: { parameters: ["u64"], result: "void" },
  memset: { parameters: ["u64", "i32", "u64"], result: "void" },
  memmove: { parameters: ["u64", "u64", "u64"], result: "void" },
} as const;

const LINUX = {
  mmap: { parameters: ["u64", "u64", "i32", "i32", "i32", "i64"], result: "i64" },
  munmap: { parameters: ["u64", "u64"], result: "i32" },
  madvise: { parameters: ["u64", "u64", "i32"], result: "i32" },
  memfd_create: { parameters: ["buffer", "u32"], result: "i32" },
  write: { parameters: ["i32", "buffer", "u64"], result: "i64" },
  pread: { parameters: ["i32", "buffer", "u64", "i64"], result: "i64" },
  lseek: { parameters: ["i32", "i64", "i32"], result: "i64" },
  close: { parameters: ["i32"], result: "i32" },
  dlopen: { parameters: ["buffer", "i32"], result: "u64" },
  dlsym: { parameters: ["u64", "buffer"], result: "u64" },
  dlclose: { parameters: ["u64"], result: "i32" },
} as const;

// Before glibc 2.34 the loader's calls are in libdl, and a lookup there goes on to libc.
const C_LIBRARY = Deno.build.os === "windows"
  ? "ucrtbase.dll"
  : Deno.build.os === "darwin"
  ? "libSystem.B.dylib"
  : "libdl.so.2";

const PROT_READ_WRITE = 3;
const MAP_PRIVATE = 2;
const MAP_FIXED = 0x10;
const MAP_ANONYMOUS = 0x20;
const MAP_NORESERVE = 0x4000;
const MADV_HUGEPAGE = 14;
const MFD_CLOEXEC = 1;
const SEEK_END = 2;

/** What fresh memory holds: neither zero nor a value that is used as poison. */
const DIRT = 0xcb;
/** The alignment of every block, and the spare room on each side that absorbs a small overrun. */
const MARGIN = 256;
const HUGE_FROM = 2 ** 21;
/** Linux allows a process 65,530 mappings, so past this many, small blocks come from malloc. */
const MAX_MAPPED = 2 ** 14;
/** Blocks go far apart, where nothing else is, so that a kernel's wild access hits no memory. */
const [WILDERNESS_START, WILDERNESS_BYTES, GAP_BYTES] = [2 ** 45, 2 ** 45, 5 * 2 ** 28];
const LAZY_FROM = 2 ** 30 + 2 ** 20;
const DIRT_FILE_BYTES = 2 ** 24;

let portable: Deno.DynamicLibrary<typeof PORTABLE>["symbols"] | undefined;
let linuxOnly: Deno.DynamicLibrary<typeof LINUX>["symbols"] | undefined;
let dirtFile: MemoryFile | undefined;
let mapped = 0;
// Each Worker starts somewhere else.
let nextOffset = Math.random() * WILDERNESS_BYTES;

/** The C library's calls that every system has. */
export function libc(): NonNullable<typeof portable> {
  return portable ??= Deno.dlopen(C_LIBRARY, PORTABLE).symbols;
}

/** The C library's calls that only Linux has. */
export function linux(): NonNullable<typeof linuxOnly> {
  return linuxOnly ??= Deno.dlopen(C_LIBRARY, LINUX).symbols;
}

/** Host memory that stays at one address. */
export interface Block {
  /** The first byte. User-space addresses fit in a double. */
  readonly address: number;
  /** Gives the memory back. */
  release(): void;
}

/** Dirty memory aligned to 256 bytes, or `undefined` if the host has none. */
export function allocateBlock(byteLength: number): Block | undefined {
  const isMapped = Deno.build.os === "linux" && (byteLength >= HUGE_FROM || mapped < MAX_MAPPED);
  if (isMapped) return mapBlock(byteLength);
  const size = BigInt(byteLength + 3 * MARGIN);
  const start = libc().malloc(size);
  if (!start) return undefined;
  libc().memset(start, DIRT, size);
  const address = (Math.ceil(Number(start) / MARGIN) + 1) * MARGIN;
  return { address, release: () => libc().free(start) };
}

function mapBlock(byteLength: number): Block | undefined {
  const { mmap, munmap, madvise } = linux();
  const size = BigInt(byteLength + 2 * MARGIN);
  const hint = WILDERNESS_START + Math.floor(nextOffset / HUGE_FROM) * HUGE_FROM;
  nextOffset = (nextOffset + byteLength + GAP_BYTES) % WILDERNESS_BYTES;
  const start = mmap(
    BigInt(hint),
    size,
    PROT_READ_WRITE,
    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
    -1,
    0n,
  );
  if (start === -1n) return undefined;
  mapped++;
  const release = (): void => {
    mapped--;
    munmap(start, size);
  };
  const block = { address: Number(start) + MARGIN, release };
  if (byteLength < LAZY_FROM) {
    // Page faults are most of the cost of a large scenario, and huge pages cut it eightfold.
    if (byteLength >= HUGE_FROM) madvise(start, size, MADV_HUGEPAGE);
    libc().memset(start, DIRT, size);
    return block;
  }
  // Copy-on-write views of one dirty file cost nothing until written, so the device may be larger
  // than the host.
  dirtFile ??= new MemoryFile(new Uint8Array(DIRT_FILE_BYTES).fill(DIRT));
  const step = BigInt(DIRT_FILE_BYTES);
  const flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
  for (let at = 0n; at < size; at += step) {
    const length = size - at < step ? size - at : step;
    if (mmap(start + at, length, PROT_READ_WRITE, flags, dirtFile.descriptor, 0n) === -1n) {
      block.release();
      return undefined;
    }
  }
  return block;
}

/** Host memory at an address, without a copy. */
export function view(address: number, byteLength: number): Uint8Array<ArrayBuffer> {
  return bytesAt(BigInt(address), byteLength);
}

/** The array of pointers at an address. */
export function pointersAt(address: bigint, count: number): BigUint64Array {
  return new BigUint64Array(bytesAt(address, count * 8).buffer);
}

/** A file with no name on any disk, which needs no write permission and cannot be left behind. */
export class MemoryFile implements Disposable {
  /** The file's descriptor in this process. */
  readonly descriptor: number = linux().memfd_create(cString("deno-hip-sim"), MFD_CLOEXEC);

  /** Creates the file with the given contents. */
  constructor(bytes: Uint8Array = new Uint8Array()) {
    const length = BigInt(bytes.length);
    if (linux().write(this.descriptor, bytes as Uint8Array<ArrayBuffer>, length) === length) return;
    this[Symbol.dispose]();
    throw new Error("Cannot create a file in memory: too many are open, or memory has run out");
  }

  /** A path that works in this process and in its children. */
  get path(): string {
    return `/proc/${Deno.pid}/fd/${this.descriptor}`;
  }

  /** The whole contents. */
  read(): Uint8Array {
    const length = linux().lseek(this.descriptor, 0n, SEEK_END);
    const bytes = new Uint8Array(Number(length));
    linux().pread(this.descriptor, bytes, length, 0n);
    return bytes;
  }

  /** Closes the file. */
  [Symbol.dispose](): void {
    linux().close(this.descriptor);
  }
}
