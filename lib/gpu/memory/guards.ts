/** Poisoned bytes on both sides of every allocation, in which an overrun shows. */

import { formatCount, plural } from "../format.ts";
import { aside } from "../observer.ts";
import type { Scope } from "../scope.ts";
import { Allocation } from "./allocation.ts";
import { Borrowed } from "./borrowed.ts";
import { POISON } from "./pattern.ts";
import { wholeOf } from "./span.ts";
import { BufferView } from "./views.ts";

/** The bytes on one side of an allocation. */
export interface Guard {
  readonly buffer: { readonly address: bigint; readonly byteLength: number };
  readonly side: "before" | "after";
  readonly view: BufferView;
}

const guarding = new WeakMap<Scope, { guardBytes: number; guards: Set<Guard> }>();

/** Gives guards of at least this size to all that a scope allocates from now on. */
export function guardAllocations(scope: Scope, guardBytes: number): void {
  if (guardBytes > 0) guarding.set(scope, { guardBytes, guards: new Set() });
}

/** The guards of a scope's live allocations. */
export function guardsOf(scope: Scope): Guard[] {
  return [...guarding.get(scope)?.guards ?? []];
}

/** How many `unit`s of bytes to allocate on each side: none, if the scope has no guards. */
export function guardUnits(scope: Scope, unit: number): number {
  return Math.ceil((guarding.get(scope)?.guardBytes ?? 0) / unit);
}

/** What is left of an allocation once `margin` bytes on each side have become guards. */
export function withinGuards(whole: Allocation, margin: number): Allocation {
  if (margin === 0) return whole;
  const { scope, kind } = whole;
  const buffer = {
    address: whole.handle + BigInt(margin),
    byteLength: whole.byteLength - 2 * margin,
  };
  const sides = (["before", "after"] as const).map((side): Guard => {
    const start = side === "before" ? whole.handle : buffer.address + BigInt(buffer.byteLength);
    const view = new BufferView(
      wholeOf(new Borrowed(scope, kind, start, margin, () => whole.disposed)),
    );
    aside(() => view.write(new Uint8Array(margin).fill(POISON)));
    return { buffer, side, view };
  });
  const { guards } = guarding.get(scope)!;
  for (const guard of sides) guards.add(guard);
  scope.live.delete(whole);
  return new Allocation(scope, kind, buffer.address, buffer.byteLength, () => {
    using _ = whole;
    for (const guard of sides) guards.delete(guard);
    // No later check could see these, so this is the last chance.
    aside(() => {
      scope.device.synchronize();
      sides.forEach(requireIntact);
    });
  });
}

function requireIntact({ buffer, side, view }: Guard): void {
  const bytes = view.read();
  const first = bytes.findIndex((byte) => byte !== POISON);
  if (first < 0) return;
  const offset = first + (side === "before" ? -bytes.length : buffer.byteLength);
  throw new RangeError(
    `Something wrote ${side} a buffer of ${plural(buffer.byteLength, "byte")}, ` +
      `first at offset ${formatCount(offset)}`,
  );
}
