/** Which generated file each function goes in. */

/** A group of functions with its own file, interface and table. */
export interface Area {
  /** The file's name, and the stem of the exported names. */
  readonly name: string;
  /** Completes "Functions for ...". */
  readonly subject: string;
  /** The names that belong here, unless an earlier area has taken them. */
  readonly pattern: RegExp;
}

/** The areas. The last takes whatever is left, so a new function is never dropped. */
export const AREAS: readonly Area[] = [
  { name: "rtc", subject: "compiling and linking at run time", pattern: /^hiprtc/ },
  { name: "graph", subject: "graphs", pattern: /Graph(?!ics)|UserObject/ },
  {
    name: "interop",
    subject: "sharing resources with other processes and APIs",
    pattern: /External|Graphics|^hipGL|^hipIpc/,
  },
  { name: "memset", subject: "filling memory", pattern: /Memset/ },
  { name: "memcpy", subject: "copying memory", pattern: /Memcpy/ },
  {
    name: "texture",
    subject: "arrays, textures and surfaces",
    pattern: /Tex|Surface|Array|Channel/,
  },
  { name: "stream", subject: "streams and events", pattern: /Stream|Event|HostFunc/ },
  {
    name: "kernel",
    subject: "loading and launching kernels",
    pattern: /Module|Launch|Kernel|Func|Occupancy|Library|^hipLink|ConfigureCall|SetupArgument/,
  },
  {
    name: "memory",
    subject: "allocating and describing memory",
    pattern: /Malloc|Free|MemPool|Pointer|Symbol|^hipMem|^hipHost/,
  },
  { name: "device", subject: "devices and contexts", pattern: /Device|Ctx|LinkType/ },
  { name: "runtime", subject: "versions, errors and the rest of the runtime", pattern: /^/ },
];
