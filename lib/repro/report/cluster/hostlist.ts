/** Expands Slurm's host lists. */

import { formatCount } from "../../../gpu/format.ts";

const MAX_HOSTS = 100_000;
const HOST = /^(?:[\w.-]|\[\d{1,15}(?:-\d{1,15})?(?:,\d{1,15}(?:-\d{1,15})?)*\])+$/;

/**
 * The hosts in a list such as `node[01-04,07],gpu5`, each once. Spaces and newlines separate too.
 * Throws `RangeError` if the list is malformed, empty or longer than any cluster.
 */
export function expandHostList(list: string): string[] {
  const hosts: string[] = [];
  for (const [entry] of list.matchAll(/(?:\[[^[\]]*\]|[^\s,])+/g)) {
    if (!HOST.test(entry)) {
      throw new RangeError(`"${entry}" is not a host list like node[01-04,07]`);
    }
    let names = [""];
    // Splitting on a captured group leaves the insides of brackets at the odd indices.
    entry.split(/\[(.*?)\]/).forEach((part, index) => {
      const room = (MAX_HOSTS - hosts.length) / names.length;
      const endings = index % 2 === 0 ? [part] : expandRanges(part, room);
      names = names.flatMap((name) => endings.map((ending) => name + ending));
    });
    for (const name of names) hosts.push(name);
  }
  if (hosts.length === 0) throw new RangeError("the host list is empty");
  return [...new Set(hosts)];
}

function expandRanges(ranges: string, room: number): string[] {
  const numbers: string[] = [];
  for (const range of ranges.split(",")) {
    const [low = "", high = low] = range.split("-");
    const count = Number(high) - Number(low) + 1;
    if (count < 1) throw new RangeError(`the range ${range} runs backwards`);
    if (numbers.length + count > room) {
      throw new RangeError(`the host list has more than ${formatCount(MAX_HOSTS)} hosts`);
    }
    for (let n = Number(low); n <= Number(high); n++) {
      numbers.push(String(n).padStart(low.length, "0"));
    }
  }
  return numbers;
}

/** Hosts as one short list, such as `node[01-04,07],gpu5`. */
export function compressHostList(hosts: readonly string[]): string {
  const split = hosts.map((host) => {
    const [, prefix = host, digits = ""] = host.match(/^(.*\D|)(\d{1,15})$/s) ?? [];
    return { prefix, digits };
  });
  const families = Map.groupBy(split, ({ prefix, digits }) => `${digits.length} ${prefix}`);
  return [...families.values()].map((members) => {
    const { prefix, digits } = members[0]!;
    if (members.length === 1) return prefix + digits;
    const ranges: string[][] = [];
    for (const number of members.map(({ digits }) => digits).sort()) {
      const last = ranges.at(-1);
      if (last && Number(last.at(-1)) + 1 === Number(number)) last[1] = number;
      else ranges.push([number]);
    }
    return `${prefix}[${ranges.map((range) => range.join("-")).join()}]`;
  }).join();
}
