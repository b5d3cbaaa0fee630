/** What planted faults do to memsets, copies and memory. cpp/faults.ts does so for kernels. */

import { addressOf } from "../pointer.ts";
import { draw, type Fault, isCopy, KINDS, LINE_BYTES, OPS } from "./faults.ts";
import { type Allocation, endOf } from "./heap.ts";
import { libc, view } from "./native.ts";

/** Where a copy reads or writes. */
export interface Place {
  /** The first byte. */
  readonly address: number;
  /** Absent for pageable host memory. */
  readonly allocation?: Allocation;
}

/** HIP 7 makes copies up to this size with a kernel, and not with the copy engine. */
const SMALL_COPY_BYTES = 2 ** 14;
const STALE_FROM_BYTES = 2 ** 18;
/** HIP 7 cuts a download into pieces of this size. */
const STALE_BYTES = 2 ** 25;
const HELD = 0x100;
const ANY = -1;

/** The next of a fault's own sequence of draws. */
function strikes({ draws, seed, chance }: Fault): boolean {
  return draw(seed, ++draws[0]) < chance * 2 ** 32;
}

function isOn(fault: Fault, device: number): boolean {
  return (fault.device ?? device) === device;
}

function spoilsAccesses({ kind }: Fault): boolean {
  return kind === "drop" || kind === "flip" || kind === "late";
}

/** The faults of one simulator, and what they remember. */
export class Planted {
  /** A `stale` fault is armed by the first kernel, and strikes once. */
  #stale: "waiting" | "armed" | "spent" = "waiting";
  /** For each byte of an allocation, `HELD` and the value that will land, or 0. */
  readonly #late = new WeakMap<Allocation, Uint16Array>();

  /** Starts with nothing spoiled. */
  constructor(readonly faults: readonly Fault[]) {}

  /** The faults of one kind on a device. */
  ofKind(kind: Fault["kind"], device: number): Fault[] {
    return this.faults.filter((fault) => fault.kind === kind && isOn(fault, device));
  }

  /** The faults that spoil the accesses of kernels (`user`) or memsets (`blit`) on a device. */
  #ofAccesses(by: "user" | "blit", device: number): Fault[] {
    return this.faults.filter((fault) =>
      spoilsAccesses(fault) && !isCopy(fault) && isOn(fault, device) &&
      (fault.kernels === by || fault.kernels === "all")
    );
  }

  /** The faults that spoil a memset's stores. */
  ofMemsets(device: number): Fault[] {
    return this.#ofAccesses("blit", device).filter(({ op }) => op === "store");
  }

  /** The faults that a kernel has to know of. */
  ofKernels(device: number): Fault[] {
    // Any kernel may read a late byte, so it follows memory even if its own stores are spared.
    const bystanders = this.faults
      .filter((fault) =>
        fault.kind === "late" && (fault.kernels === "blit" || !isOn(fault, device))
      )
      .map((fault) => ({ ...fault, chance: 0 }));
    const ofMemory = [...this.ofKind("stuck", device), ...this.ofKind("alias", device)];
    return [...this.#ofAccesses("user", device), ...ofMemory, ...bystanders];
  }

  /** Notes a launch, and gives it its rows of `__sim::Fault` and of `__sim::Region`. */
  beforeKernel(device: number, allocations: () => Allocation[]): [bigint[][], bigint[][]] {
    if (this.#stale === "waiting") this.#stale = "armed";
    const faults = this.ofKernels(device);
    if (faults.length === 0) return [[], []];
    const isLate = faults.some(({ kind }) => kind === "late");
    const rows = faults.map((f) => [
      ...[KINDS.indexOf(f.kind), OPS.indexOf(f.op), f.xcd ?? ANY, f.width ?? ANY, f.every],
      ...[f.at ?? ANY, f.to ?? ANY, f.bit, f.value, Math.ceil(f.chance * 2 ** 32), f.seed],
      addressOf(f.draws),
    ]);
    const regions = allocations().map((a) => [
      a.address,
      endOf(a),
      Number(a.kind === "device" && a.device === device),
      isLate ? addressOf(this.#lateBytes(a)) : 0,
    ]);
    return [rows.map((row) => row.map(BigInt)), regions.map((row) => row.map(BigInt))];
  }

  #lateBytes(allocation: Allocation): Uint16Array {
    if (!this.#late.has(allocation)) {
      this.#late.set(allocation, new Uint16Array(allocation.byteLength));
    }
    return this.#late.get(allocation)!;
  }

  /** Does one access, within a line of `allocation` that starts `offset` bytes into it. */
  move(
    faults: readonly Fault[],
    allocation: Allocation,
    offset: number,
    to: Uint8Array,
    from: Uint8Array,
  ): void {
    const hits = faults.filter((fault) =>
      (fault.at === undefined
        ? Math.floor(offset / LINE_BYTES) % fault.every === 0
        : fault.at >= offset && fault.at < offset + to.length) && strikes(fault)
    );
    if (hits.length === 0) return to.set(from);
    for (let i = 0; i < to.length; i++) {
      let [value, isDropped, isLate] = [from[i], false, false];
      for (const { kind, bit, at = offset + i } of hits) {
        if (at !== offset + i) continue;
        if (kind === "flip") value ^= 1 << bit;
        isDropped ||= kind === "drop";
        isLate ||= kind === "late";
      }
      if (isDropped) continue;
      if (isLate) this.#lateBytes(allocation)[offset + i] = HELD | value;
      else to[i] = value;
    }
  }

  /** Lets `write` change a range, and then does to it what faulty memory would. */
  write({ address, allocation }: Place, byteLength: number, write: () => void): void {
    if (!allocation || this.faults.length === 0) return write();
    const start = address - allocation.address;
    const end = start + byteLength;
    this.#late.get(allocation)?.fill(0, start, end);
    write();
    if (allocation.kind !== "device") return;
    const memory = view(allocation.address, allocation.byteLength);
    for (const fault of this.faults.filter((fault) => isOn(fault, allocation.device))) {
      const { kind, at = 0, to = 0, bit, value } = fault;
      if (kind === "stuck" && at >= start && at < end) {
        memory[at] = memory[at] & ~(1 << bit) | value << bit;
      }
      const [low, high] = [Math.min(at, to), Math.max(at, to)];
      if (kind !== "alias" || high + LINE_BYTES > memory.length) continue;
      // A write that covers both lines reaches the higher one last, so that one wins.
      for (const [line, twin] of [[high, low], [low, high]]) {
        const [first, last] = [Math.max(start, line), Math.min(end, line + LINE_BYTES)];
        if (first < last) memory.copyWithin(first - line + twin, first, last);
      }
    }
  }

  /** Copies one row, which is the whole of a 1D copy if `isLinear`. */
  copy(to: Place, from: Place, byteLength: number, isLinear: boolean): void {
    const copy = () => libc().memmove(BigInt(to.address), BigInt(from.address), BigInt(byteLength));
    if (this.faults.length === 0) return copy();
    const onDevice = [to, from].filter(({ allocation }) => allocation?.kind === "device");
    const op = onDevice.length !== 1 ? undefined : onDevice[0] === to ? "upload" : "download";
    const faults = isLinear && byteLength <= SMALL_COPY_BYTES
      ? []
      : this.faults.filter((fault) =>
        fault.op === op && isOn(fault, onDevice[0].allocation!.device)
      );
    const [target, source] = [view(to.address, byteLength), view(from.address, byteLength)];
    this.write(
      to,
      byteLength,
      faults.length === 0 ? copy : () => {
        const allocation = onDevice[0].allocation!;
        const offset = onDevice[0].address - allocation.address;
        for (let at = 0, end; at < byteLength; at = end) {
          end = at + LINE_BYTES - (offset + at) % LINE_BYTES;
          this.move(
            faults,
            allocation,
            offset + at,
            target.subarray(at, end),
            source.subarray(at, end),
          );
        }
      },
    );
    this.#landLateBytes(from, source);
    if (op === "download" && isLinear && byteLength >= STALE_FROM_BYTES) this.#goStale(target);
  }

  #landLateBytes({ address, allocation }: Place, bytes: Uint8Array): void {
    const late = allocation && this.#late.get(allocation)?.subarray(address - allocation.address);
    for (let i = 0; late && i < bytes.length; i++) {
      if (late[i]) [bytes[i], late[i]] = [late[i], 0];
    }
  }

  #goStale(bytes: Uint8Array): void {
    const fault = this.faults.find(({ kind }) => kind === "stale");
    if (!fault || this.#stale !== "armed") return;
    this.#stale = "spent";
    for (let at = 0; at < Math.min(bytes.length, STALE_BYTES); at += fault.every * LINE_BYTES) {
      bytes.fill(0, at, at + LINE_BYTES);
    }
  }
}
