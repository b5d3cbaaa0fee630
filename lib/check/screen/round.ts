/** What a round is made of. */

import { type Width, WIDTHS } from "./kernels.ts";
import type { Mapping, Write } from "./tiles.ts";

/** One pass that changes all of memory, and one that checks it. */
export interface Phase {
  readonly write: Write;
  readonly load: Mapping & { readonly width: Width };
}

type Plan = Omit<Write, "rotation">;

function stores(width: Width): [shifted: Plan, aligned: Plan] {
  return [
    { operation: "store", width, shift: 3 * width, descending: true },
    { operation: "store", width, shift: 0 },
  ];
}

const [SHIFTED, ALIGNED] = stores(16);

// An inversion or an atomic works on what the phase before it left, so it has that phase's shift.
// The last phase is aligned, as the copies after it need.
const PLANS: readonly Plan[] = [
  SHIFTED,
  { ...SHIFTED, operation: "atomic", width: 8 },
  ALIGNED,
  { ...ALIGNED, operation: "invert" },
  { ...ALIGNED, operation: "invert", descending: true },
  { ...ALIGNED, operation: "atomic", width: 4 },
  ...WIDTHS.slice(1).flatMap(stores),
];

/**
 * The phases of a round, where workgroups go round `turn` XCDs. Writers and readers move on at each
 * phase and each round, and their distance changes, so that every pairing comes up in time.
 */
export function phasesOf(round: number, turn: number): Phase[] {
  return PLANS.map((plan, i) => {
    const distance = 1 + (i + Math.floor(round / turn)) % Math.max(turn - 1, 1);
    return {
      write: { ...plan, rotation: (round + i) % turn },
      load: {
        width: plan.operation === "atomic" ? 16 : plan.width,
        rotation: (round + i + distance) % turn,
      },
    };
  });
}

/** The plain store that a phase's write builds on, or is. */
export function storeOf({ write }: Phase): Write {
  return write.operation === "store" ? write : { ...write, operation: "store", width: 16 };
}
