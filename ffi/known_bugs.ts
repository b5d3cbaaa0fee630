/** The one list of the HIP runtime's known bugs. */

/** What lib/gpu does about a bug. */
export type Repair =
  /** A graph with branches goes to HIP as one chain. */
  | "chain"
  /** A child graph's nodes join that chain. */
  | "inline-children"
  /** A long chain is launched in parts. */
  | "split"
  /** Disabled nodes are left out of the chain. */
  | "omit-disabled"
  /** A copy node is queued on the stream, between two parts of the chain. */
  | "copy-on-stream"
  /** The chain is instantiated again, instead of being changed. */
  | "instantiate-again"
  /** A node's edges are removed before it is. */
  | "unlink-first"
  /** The memset is done by the toolkit's kernel. */
  | "fill"
  /** The call is left out, as it has nothing to do. */
  | "skip"
  /** A captured wait sets the stream's dependencies directly. */
  | "set-capture-dependencies"
  /** The stream finishes an empty capture. */
  | "restart-capture"
  /** The call throws `hipErrorOutOfMemory` if little is free. */
  | "check-memory"
  /** Both devices are waited for. */
  | "wait-for-both"
  /** There is no repair, so the call throws `KnownBugError`. */
  | "refuse";

/** What is known of one bug. */
export interface KnownBugEntry {
  /** What goes wrong. */
  readonly symptom: string;
  /** The releases of HIP that have it. */
  readonly versions: readonly string[];
  /** What the library does about it. */
  readonly repair: Repair;
}

/** A bug's id. */
export type KnownBug = keyof typeof KNOWN_BUGS;

/** The bugs, by id. */
export const KNOWN_BUGS = {
  "pitched-memset-node-overruns": {
    symptom: "A pitched memset node with 2 or 4-byte elements writes past its rows",
    versions: ["5.2", "5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "fill",
  },
  "memset-node-writes-element-size": {
    symptom: "A memset node of several rows writes its element size, not its value",
    versions: ["5.2"],
    repair: "fill",
  },
  "memset-node-value-is-overwritten": {
    symptom: "A memset node's value is overwritten between launches",
    versions: ["6.4"],
    repair: "fill",
  },
  "pinned-memset-node-runs-early": {
    symptom: "A memset node on pinned memory runs at instantiation, not at launch",
    versions: ["6.4"],
    repair: "fill",
  },
  "pinned-memset-fills-one-row": {
    symptom: "A pitched memset of pinned memory fills only its first row",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4"],
    repair: "fill",
  },
  "3d-memset-ignores-slice-pitch": {
    symptom: "A 3D memset of whole rows runs on into the rows between its slices",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "fill",
  },
  "captured-3d-memset": {
    symptom: "A captured 3D memset writes the wrong rows, or none",
    versions: ["5.7", "6.0", "6.1", "6.3"],
    repair: "fill",
  },
  "captured-pitched-memset-is-lost": {
    symptom: "A captured 2D memset fails, and a 3D one writes nothing",
    versions: ["5.7", "6.0", "6.1"],
    repair: "fill",
  },
  "captured-empty-memset-fails": {
    symptom: "An empty memset fails under capture",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "skip",
  },
  "deep-graph-crashes": {
    symptom: "A long chain of nodes overflows the stack",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "split",
  },
  "fork-loses-edges": {
    symptom: "A node's later edges are ignored if they lead to nodes with other parents",
    versions: ["5.7", "6.0", "6.1"],
    repair: "chain",
  },
  "wide-fork-loses-edges": {
    symptom: "A node's fifth and later children may not wait for it",
    versions: ["6.3", "6.4", "7.2"],
    repair: "chain",
  },
  "child-graph-loses-order": {
    symptom: "Edges to, from and inside a child graph can be ignored",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "inline-children",
  },
  "empty-child-graph-crashes": {
    symptom: "A child graph with no nodes crashes",
    versions: ["5.7", "6.0", "6.1", "6.3"],
    repair: "inline-children",
  },
  "child-graph-update-is-ignored": {
    symptom: "An update leaves the nodes of a child graph as they were",
    versions: ["6.3", "6.4", "7.2"],
    repair: "inline-children",
  },
  "host-copy-node-loses-order": {
    symptom: "A copy between pageable arrays breaks the order of its neighbours",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "chain",
  },
  "record-node-waits-for-one": {
    symptom: "A node that records an event waits for only one parent",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4"],
    repair: "chain",
  },
  "disabled-node-loses-order": {
    symptom: "In a graph with branches, a disabled node stops ordering its neighbours",
    versions: ["5.7", "6.0", "6.1", "7.2"],
    repair: "chain",
  },
  "disabled-copy-loses-order": {
    symptom: "In a graph with branches, a disabled copy stops ordering its neighbours",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "chain",
  },
  "second-root-starts-early": {
    symptom: "A graph's second root does not wait for the stream's earlier work",
    versions: ["7.2"],
    repair: "chain",
  },
  "captured-fork-leaves-stale-bytes": {
    symptom: "Memsets captured on forked streams leave stale bytes",
    versions: ["6.0", "6.1"],
    repair: "chain",
  },
  "swapping-disabled-nodes-is-ignored": {
    symptom: "Swapping which node is disabled is ignored",
    versions: ["7.2"],
    repair: "omit-disabled",
  },
  "change-beside-disabled-node-crashes": {
    symptom: "Changing a node while another is disabled queues a garbage packet",
    versions: ["7.2"],
    repair: "omit-disabled",
  },
  "changed-disabled-kernel-never-runs": {
    symptom: "A kernel changed while disabled never runs again",
    versions: ["7.2"],
    repair: "omit-disabled",
  },
  "changed-copy-node-is-stale": {
    symptom: "A copy node of an executable graph keeps its old parameters when it is changed",
    versions: ["6.4"],
    repair: "instantiate-again",
  },
  "pitched-memset-update-fails": {
    symptom: "An update fails if a memset node of several rows is in memory from hipMalloc",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "instantiate-again",
  },
  "destroyed-node-leaves-edges": {
    symptom: "Destroying a node with several children leaves them pointing at it",
    versions: ["5.7", "6.0", "6.1"],
    repair: "unlink-first",
  },
  "foreign-copy-node-loses-order": {
    symptom: "A copy node that another device has to perform overtakes the kernel before it",
    versions: ["6.3"],
    repair: "copy-on-stream",
  },
  "foreign-pinned-copy-node-crashes": {
    symptom: "A copy node between two devices' pinned buffers crashes",
    versions: ["7.2"],
    repair: "copy-on-stream",
  },
  "capture-wait-cycle-crashes": {
    symptom: "A capture crashes if streams that joined it wait for themselves or each other",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "set-capture-dependencies",
  },
  "repeated-capture-wait-fails": {
    symptom: "A capture breaks if a stream waits for work that it already follows",
    versions: ["5.7", "6.0"],
    repair: "set-capture-dependencies",
  },
  "captured-event-keeps-old-nodes": {
    symptom: "An event recorded before a capture's first work still points into an earlier capture",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4"],
    repair: "set-capture-dependencies",
  },
  "failed-capture-breaks-stream": {
    symptom: "A failed capture leaves its stream unusable",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "restart-capture",
  },
  "update-with-memory-full": {
    symptom: "With device memory full, an update crashes or runs the old work",
    versions: ["6.3", "6.4", "7.2"],
    repair: "check-memory",
  },
  "blocking-copy-overtakes-other-device": {
    symptom: "A blocking copy between devices overtakes earlier work on the other one",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    repair: "wait-for-both",
  },
  "newer-dynamic-shared-crashes": {
    symptom: "A kernel with extern __shared__ memory crashes if a newer ROCm compiled it",
    versions: ["5.7", "6.0"],
    repair: "refuse",
  },
} as const;

const TESTED = [5.2, 5.7, 6.0, 6.1, 6.3, 6.4, 7.2];

/** A release's bugs. An untested one has those of its neighbours, and a newer one has them all. */
export function knownBugsIn(major: number, minor: number): ReadonlySet<KnownBug> {
  const release = major + Math.min(minor, 9) / 10;
  const near = [TESTED.findLast((it) => it <= release), TESTED.find((it) => it >= release)];
  const has = ({ versions, repair }: KnownBugEntry): boolean =>
    versions.some((it) => near.includes(+it)) || near[1] === undefined && repair !== "refuse";
  return new Set((Object.keys(KNOWN_BUGS) as KnownBug[]).filter((id) => has(KNOWN_BUGS[id])));
}
