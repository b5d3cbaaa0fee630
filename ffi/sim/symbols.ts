/** Reads the variables of a shared library out of its ELF symbol table. */

import { readCString } from "../pointer.ts";

const [SECTION_BYTES, SYMBOL_BYTES] = [64, 24];
const [SHT_SYMTAB, SHF_WRITE, STT_OBJECT] = [2, 1, 1];

/** Where a variable is. */
export interface Variable {
  /** Its first byte. */
  readonly address: number;
  /** Its size. */
  readonly byteLength: number;
}

/** Each variable that can be written, and `anchor`, by symbol and as if loaded at address 0. */
export function variablesOf(library: Uint8Array, anchor: string): Map<string, Variable> {
  const view = new DataView(library.buffer, library.byteOffset, library.byteLength);
  const word = (at: number): number => Number(view.getBigUint64(at, true));
  const sections = Array.from({ length: view.getUint16(60, true) }, (_, i) => {
    const at = word(40) + i * SECTION_BYTES;
    const [type, link] = [view.getUint32(at + 4, true), view.getUint32(at + 40, true)];
    return { type, link, flags: word(at + 8), offset: word(at + 24), size: word(at + 32) };
  });
  const { offset = 0, size = 0, link = 0 } = sections.find(({ type }) => type === SHT_SYMTAB) ?? {};
  const variables = new Map<string, Variable>();
  for (let at = offset; at < offset + size; at += SYMBOL_BYTES) {
    const name = readCString(library.subarray(sections[link].offset + view.getUint32(at, true)));
    const isWritable = (view.getUint8(at + 4) & 15) === STT_OBJECT &&
      sections[view.getUint16(at + 6, true)]?.flags & SHF_WRITE;
    if (isWritable || name === anchor) {
      variables.set(name, { address: word(at + 8), byteLength: word(at + 16) });
    }
  }
  return variables;
}
