/** Large host arrays that are about to be written whole. */

import { bind } from "./bind.ts";

const MADVISE = { parameters: ["u64", "u64", "i32"], result: "i32" } as const;
const MADV_HUGEPAGE = 14;
const MADV_POPULATE_WRITE = 23;
const [PAGE, HUGE_PAGE] = [2 ** 12, 2 ** 21];
/** The least that is worth a call, or handing to another thread. */
const LEAST_SHARE = 2 ** 18;
const MOST_THREADS = 8;

type Advise = (address: bigint, byteLength: bigint, advice: number) => unknown;
let advise: Advise | undefined;
let adviseOffThread: Advise | undefined;

/**
 * A zeroed array. Touching new memory costs several times more than copying into it, so a large one
 * asks for huge pages, and has several threads fault them in. Neither changes a byte, so nothing
 * waits for the other threads, and a kernel that refuses the advice only makes the array slower.
 */
export function hostArray(byteLength: number): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(byteLength);
  if (byteLength < LEAST_SHARE || Deno.build.os !== "linux") return bytes;
  const start = Number(Deno.UnsafePointer.value(Deno.UnsafePointer.of(bytes)));
  const shares = Math.min(
    navigator.hardwareConcurrency,
    MOST_THREADS,
    byteLength / LEAST_SHARE | 0,
  );
  const range = (first: number, last: number): [bigint, bigint] => {
    const [from, to] = [first, last].map((share) => start + byteLength * share / shares);
    return [BigInt(from - from % PAGE), BigInt(Math.floor(to - from))];
  };
  advise ??= bind("libc.so.6", "madvise", MADVISE) as Advise;
  if (byteLength >= HUGE_PAGE) advise(...range(0, shares), MADV_HUGEPAGE);
  for (let share = 1; share < shares; share++) {
    adviseOffThread ??= bind("libc.so.6", "madvise", MADVISE, true) as Advise;
    adviseOffThread(...range(share, share + 1), MADV_POPULATE_WRITE);
  }
  advise(...range(0, 1), MADV_POPULATE_WRITE);
  return bytes;
}
