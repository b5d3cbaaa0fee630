/** Large host arrays that are about to be written whole. */

import { bind } from "./bind.ts";

const MADVISE = { parameters: ["u64", "u64", "i32"], result: "i32" } as const;
const MADV_HUGEPAGE = 14;
const MADV_POPULATE_WRITE = 23;
const HUGE_PAGE = 2n ** 21n;
/** The least that is worth handing to another thread. */
const PAGES_PER_THREAD = 4n;
const MOST_THREADS = 8;

type Advise = (address: bigint, byteLength: bigint, advice: number) => unknown;
let advise: Advise | undefined;
let adviseOffThread: Advise | undefined;

/**
 * A zeroed array. Touching new memory costs several times more than copying into it, so a large one
 * asks for huge pages, and has other threads fault them in. Neither changes a byte, so nothing
 * waits for those threads, and a kernel that refuses the advice only makes the array slower.
 */
export function hostArray(byteLength: number): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(byteLength);
  if (byteLength < 2n * HUGE_PAGE || Deno.build.os !== "linux") return bytes;
  const address = Deno.UnsafePointer.value(Deno.UnsafePointer.of(bytes));
  const first = (address + HUGE_PAGE - 1n) / HUGE_PAGE;
  const pages = (address + BigInt(byteLength)) / HUGE_PAGE - first;
  advise ??= bind("libc.so.6", "madvise", MADVISE) as Advise;
  advise(first * HUGE_PAGE, pages * HUGE_PAGE, MADV_HUGEPAGE);

  const shares = Math.min(
    navigator.hardwareConcurrency,
    MOST_THREADS,
    Number(pages / PAGES_PER_THREAD),
  );
  const startOf = (share: number) => (first + pages * BigInt(share) / BigInt(shares)) * HUGE_PAGE;
  // The first share is the caller's, who starts there.
  for (let share = 1; share < shares; share++) {
    adviseOffThread ??= bind("libc.so.6", "madvise", MADVISE, true) as Advise;
    adviseOffThread(startOf(share), startOf(share + 1) - startOf(share), MADV_POPULATE_WRITE);
  }
  return bytes;
}
