/** Reads the caller's structs and writes its out-parameters, whatever kind of view they are. */

let lastStruct: ArrayBufferView | undefined;
let lastView: DataView;

/** A `DataView` over a view. Callers reuse their blocks, so remembering one saves allocating. */
export function viewOf(struct: ArrayBufferView): DataView {
  if (struct !== lastStruct) {
    lastView = new DataView(struct.buffer, struct.byteOffset, struct.byteLength);
    lastStruct = struct;
  }
  return lastView;
}

/** Reads a pointer, handle or `size_t`. */
export function readWord(view: DataView, offset: number): bigint {
  return view.getBigUint64(offset, true);
}

/** Stores a pointer, handle or `size_t`, and returns `hipSuccess`. */
export function writeWord(out: ArrayBufferView, value: bigint): number {
  viewOf(out).setBigUint64(0, value, true);
  return 0;
}

/** Stores an `int` or an enum, and returns `hipSuccess`. */
export function writeInt(out: ArrayBufferView, value: number): number {
  viewOf(out).setInt32(0, value, true);
  return 0;
}
