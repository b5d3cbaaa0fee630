/** Noticing damage or change, without `node:crypto`, whose import outlasts a cached compilation. */

/** The 32-bit FNV-1a hash of some bytes, or of text as UTF-8. */
export function checksum(data: Uint8Array | string): number {
  const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
  let hash = 0x811c9dc5;
  for (let i = 0; i < bytes.length; i++) hash = Math.imul(hash ^ bytes[i], 0x01000193);
  return hash >>> 0;
}
