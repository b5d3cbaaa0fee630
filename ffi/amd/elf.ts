/** Checks the structure of an AMDGPU ELF file, and reads its target and its kernels' parameters. */

import { decode, type Packed } from "./msgpack.ts";
import { damaged, Reader, startsWith } from "./reader.ts";
import { processorOf, targetOf } from "./target.ts";

/** Machine code for one target. */
export interface CodeObject {
  readonly target: string;
  /** The size in bytes of each declared parameter, by the kernel's symbol. */
  readonly kernels: ReadonlyMap<string, number[]>;
}

/** The magic number, then the codes for 64 bits and little-endian. */
const ELF64 = "\x7fELF\x02\x01";
const EM_AMDGPU = 224;
const ET_DYN = 3;
const PT_NOTE = 4;
const SHT_SYMTAB = 2;
const SHT_STRTAB = 3;
const SHT_NOBITS = 8;
const SHT_DYNSYM = 11;
const SHN_LORESERVE = 0xff00;
const NT_AMDGPU_METADATA = 32;
const SEGMENT_BYTES = 56;
const SECTION_BYTES = 64;
const SYMBOL_BYTES = 24;
/** The ABI version byte of code object 4, the first whose metadata names the target. */
const ABI_V4 = 2;

/** The header's number for each data-centre processor. HIP goes by this, not by the metadata. */
const MACHINES = new Map([
  [0x2f, "gfx906"],
  [0x30, "gfx908"],
  [0x3f, "gfx90a"],
  [0x40, "gfx940"],
  [0x4b, "gfx941"],
  [0x4c, "gfx942"],
  [0x4f, "gfx950"],
]);

/** Reads a code object. Throws `TypeError` if it is damaged or is something else. */
export function readCodeObject(image: Uint8Array): CodeObject {
  if (!startsWith(image, ELF64)) {
    throw damaged(`its ${image.length} bytes are neither a 64-bit ELF file nor an offload bundle`);
  }
  const elf = new Reader(image, "the ELF file");
  const machine = elf.at(18).little(2);
  if (machine !== EM_AMDGPU) throw damaged(`the ELF file is for machine ${machine}, not AMDGPU`);
  if (elf.at(16).little(2) !== ET_DYN) throw damaged("the ELF file has not been linked");
  if (elf.at(8).little(1) < ABI_V4) throw damaged("its format is older than code object 4");
  const descriptors = [...symbolNames(elf)].filter((name) => name.endsWith(".kd"));

  const notes = segments(elf).filter(({ type }) => type === PT_NOTE);
  const metadata = notes.flatMap(({ bytes }) => metadataIn(bytes));
  if (metadata.length === 0) throw damaged("the ELF file has no metadata note");
  const target = targetIn(metadata[0], elf.at(48).little(1));
  // Linking several units leaves a note from each.
  const kernels = metadata.flatMap((note) => list(note, "amdhsa.kernels"));
  const described = new Set(kernels.map((kernel) => text(kernel, ".symbol")));
  const [stray] = described.symmetricDifference(new Set(descriptors));
  if (stray !== undefined) throw damaged(`the symbols and the metadata disagree about ${stray}`);
  return { target, kernels: new Map(kernels.map((k) => [text(k, ".name"), parameterSizes(k)])) };
}

/** The entries of the table whose offset and entry size are at these places in the header. */
function table(elf: Reader, offsetAt: number, sizeAt: number, entryBytes: number): Reader[] {
  const offset = elf.at(offsetAt).little(8);
  if (elf.at(sizeAt).little(2) !== entryBytes) throw damaged("an ELF table has a wrong entry size");
  const length = elf.little(2);
  elf.at(offset);
  return Array.from({ length }, () => new Reader(elf.bytes(entryBytes), "an ELF table"));
}

function segments(elf: Reader): { type: number; bytes: Uint8Array }[] {
  return table(elf, 32, 54, SEGMENT_BYTES).map((entry) => {
    const bytes = elf.at(entry.at(8).little(8)).bytes(entry.at(32).little(8));
    if (entry.at(16).little(8) !== entry.little(8)) throw damaged("a segment has two addresses");
    if (entry.at(40).little(8) < bytes.length) throw damaged("a segment overflows its memory");
    return { type: entry.at(0).little(4), bytes };
  });
}

/** The names of the symbols. Checks that all they refer to, and every section, is in the file. */
function symbolNames(elf: Reader): Set<string> {
  const sections = table(elf, 40, 58, SECTION_BYTES).map((entry) => {
    const [name, type] = [entry.little(4), entry.little(4)];
    const [offset, size, link] = [entry.at(24).little(8), entry.little(8), entry.little(4)];
    return { name, type, link, bytes: elf.at(offset).bytes(type === SHT_NOBITS ? 0 : size) };
  });
  const nameAt = (section: number, offset: number) => {
    const strings = sections.at(section);
    const end = strings?.type === SHT_STRTAB ? strings.bytes.indexOf(0, offset) : -1;
    if (end < 0) throw damaged("a name lies outside its string table");
    return new TextDecoder().decode(strings!.bytes.subarray(offset, end));
  };
  const sectionNames = sections.map(({ name }) => nameAt(elf.at(62).little(2), name));

  const names = new Set<string>();
  for (const { type, link, bytes } of sections) {
    if (type !== SHT_SYMTAB && type !== SHT_DYNSYM) continue;
    // HIP finds a table's strings by the name of their section, and does not check that it did.
    const strings = type === SHT_SYMTAB ? ".strtab" : ".dynstr";
    if (sectionNames[link] !== strings) throw damaged(`the ELF file has no ${strings}`);
    for (const symbols = new Reader(bytes, "a symbol table"); symbols.remaining > 0;) {
      const symbol = new Reader(symbols.bytes(SYMBOL_BYTES), "a symbol");
      names.add(nameAt(link, symbol.little(4)));
      const section = symbol.at(6).little(2);
      if (section >= sections.length && section < SHN_LORESERVE) {
        throw damaged("a symbol is in a section that does not exist");
      }
    }
  }
  return names;
}

function metadataIn(segment: Uint8Array): Packed[] {
  const found: Packed[] = [];
  const padded = (length: number) => Math.ceil(length / 4) * 4;
  for (const notes = new Reader(segment, "a note"); notes.remaining > 0;) {
    const [nameBytes, contentBytes, type] = [notes.little(4), notes.little(4), notes.little(4)];
    const name = notes.bytes(padded(nameBytes));
    const content = notes.bytes(contentBytes);
    notes.at(padded(notes.position));
    if (type === NT_AMDGPU_METADATA && startsWith(name, "AMDGPU")) found.push(decode(content));
  }
  return found;
}

function targetIn(metadata: Packed, machine: number): string {
  const name = text(metadata, "amdhsa.target");
  const target = targetOf(name);
  if (!target) throw damaged(`it is for ${name}, not for the HSA runtime`);
  const processor = processorOf(target);
  const inHeader = MACHINES.get(machine);
  if (inHeader ? inHeader !== processor : [...MACHINES.values()].includes(processor)) {
    const other = inHeader ?? `processor 0x${machine.toString(16)}`;
    throw damaged(`the ELF header says ${other}, but the metadata says ${processor}`);
  }
  return target;
}

function parameterSizes(kernel: Packed): number[] {
  // The runtime fills in the hidden ones, such as the grid's size.
  return list(kernel, ".args")
    .filter((parameter) => !text(parameter, ".value_kind").startsWith("hidden_"))
    .map((parameter) => {
      const size = member(parameter, ".size");
      if (typeof size !== "number") throw damaged("the metadata has no .size");
      return size;
    });
}

function member(map: Packed, key: string): Packed | undefined {
  return map instanceof Map ? map.get(key) : undefined;
}

function text(map: Packed, key: string): string {
  const value = member(map, key);
  if (typeof value !== "string") throw damaged(`the metadata has no ${key}`);
  return value;
}

/** A list, which the compiler leaves out when it is empty. */
function list(map: Packed, key: string): Packed[] {
  const value = member(map, key) ?? [];
  if (!Array.isArray(value)) throw damaged(`the metadata's ${key} is not a list`);
  return value;
}
