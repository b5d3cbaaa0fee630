/** Decodes the MessagePack in which a code object describes its kernels. */

import { damaged, Reader } from "./reader.ts";

/** A decoded value. */
export type Packed = null | boolean | number | string | Uint8Array | Packed[] | Map<Packed, Packed>;

/** Real metadata is five levels deep. The limit keeps garbage from overflowing the stack. */
const MAX_DEPTH = 32;

/** Decodes one value. */
export function decode(bytes: Uint8Array): Packed {
  return value(new Reader(bytes, "the metadata"), 0);
}

function value(reader: Reader, depth: number): Packed {
  if (depth > MAX_DEPTH) throw damaged("the metadata is nested too deeply");
  const list = (length: number) => {
    const items: Packed[] = [];
    while (items.length < length) items.push(value(reader, depth + 1));
    return items;
  };
  const map = (size: number) => {
    const entries = new Map<Packed, Packed>();
    for (let i = 0; i < size; i++) entries.set(value(reader, depth + 1), value(reader, depth + 1));
    return entries;
  };
  const view = (length: number) => new DataView(Uint8Array.from(reader.bytes(length)).buffer);

  // Within each run of tags, the width of the length or the number doubles from one to the next.
  const tag = reader.big(1);
  if (tag <= 0x7f) return tag;
  if (tag <= 0x8f) return map(tag - 0x80);
  if (tag <= 0x9f) return list(tag - 0x90);
  if (tag <= 0xbf) return reader.text(tag - 0xa0);
  if (tag === 0xc0) return null;
  if (tag === 0xc2 || tag === 0xc3) return tag === 0xc3;
  if (tag >= 0xc4 && tag <= 0xc6) return reader.bytes(reader.big(1 << (tag - 0xc4)));
  if (tag === 0xca) return view(4).getFloat32(0);
  if (tag === 0xcb) return view(8).getFloat64(0);
  if (tag >= 0xcc && tag <= 0xcf) return reader.big(1 << (tag - 0xcc));
  if (tag === 0xd0) return view(1).getInt8(0);
  if (tag === 0xd1) return view(2).getInt16(0);
  if (tag === 0xd2) return view(4).getInt32(0);
  if (tag === 0xd3) return Number(view(8).getBigInt64(0));
  if (tag >= 0xd9 && tag <= 0xdb) return reader.text(reader.big(1 << (tag - 0xd9)));
  if (tag === 0xdc || tag === 0xdd) return list(reader.big(2 << (tag - 0xdc)));
  if (tag === 0xde || tag === 0xdf) return map(reader.big(2 << (tag - 0xde)));
  if (tag >= 0xe0) return tag - 0x100;
  throw damaged(`the metadata has the unknown tag 0x${tag.toString(16)}`);
}
