/** Checks a code object before the driver, which takes no length and trusts it, reads it. */

const ELF_MAGIC = 0x464c457f;
const FATBIN_MAGIC = 0xba55ed50;
const EM_CUDA = 190;
const EM_AMDGPU = 224;
const SHT_NOBITS = 8;
const SHT_LOPROC = 0x70000000;

/** Throws `TypeError` unless an image is a whole cubin, fatbin or PTX that the device can run. */
export function checkImage(image: Uint8Array, capability: number): void {
  const view = new DataView(image.buffer, image.byteOffset, image.byteLength);
  const magic = image.length >= 4 ? view.getUint32(0, true) : 0;
  if (magic === ELF_MAGIC) return checkCubin(view, capability);
  if (magic === FATBIN_MAGIC) return checkFatbin(view);

  const text = new TextDecoder().decode(image);
  if (/^(__CLANG_OFFLOAD_BUNDLE__|CCOB)/.test(text)) throw wrongTarget("an AMD GPU", capability);
  const target = /^\s*\.version\s+\d/m.test(text) && /^\s*\.target\s+sm_(\d+)/m.exec(text);
  if (!target) {
    throw new TypeError("The image is not a code object: expected a cubin, fatbin or PTX");
  }
  if (Number(target[1]) > capability) throw wrongTarget(`sm_${target[1]}`, capability);
}

function wrongTarget(target: string, capability: number): TypeError {
  return new TypeError(`The code object is for ${target}, but the device is sm_${capability}`);
}

function requireBytes(view: DataView, end: number): void {
  if (end <= view.byteLength) return;
  throw new TypeError(
    `The code object is truncated or damaged: it has ${view.byteLength} bytes and needs ${end}`,
  );
}

function readSize(view: DataView, offset: number): number {
  return Number(view.getBigUint64(offset, true));
}

function checkCubin(view: DataView, capability: number): void {
  requireBytes(view, 64);
  const machine = view.getUint16(18, true);
  if (machine !== EM_CUDA) {
    throw wrongTarget(machine === EM_AMDGPU ? "an AMD GPU" : `ELF machine ${machine}`, capability);
  }

  requireBytes(view, readSize(view, 32) + 56 * view.getUint16(56, true)); // The program headers.
  const first = readSize(view, 40);
  const end = first + 64 * view.getUint16(60, true);
  requireBytes(view, end);
  for (let section = first; section < end; section += 64) {
    const type = view.getUint32(section + 4, true);
    // Some of NVIDIA's own section types have a size but, like NOBITS, no bytes in the file.
    if (type === SHT_NOBITS || type >= SHT_LOPROC) continue;
    requireBytes(view, readSize(view, section + 24) + readSize(view, section + 32));
  }

  // Version 8 of the ABI moved the target from the first byte of `e_flags` to the second.
  const target = view.getUint8(view.getUint8(8) >= 8 ? 49 : 48);
  if (Math.floor(target / 10) !== Math.floor(capability / 10) || target > capability) {
    throw wrongTarget(`sm_${target}`, capability);
  }
}

/** Its entries may be compressed, so choosing among their targets is left to the driver. */
function checkFatbin(view: DataView): void {
  requireBytes(view, 16);
  requireBytes(view, view.getUint16(6, true) + readSize(view, 8));
}
