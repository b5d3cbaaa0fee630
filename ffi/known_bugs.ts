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
  /** A launch on another stream waits for the stream of the last one. */
  | "follow-last-launch"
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
  /** An allocation node's memory is allocated when the node is added. */
  | "allocate-early"
  /** The rows are padded in memory from `hipMalloc`. */
  | "pad-rows"
  /** The memset is done one row at a time, unless the call can be given what it wants. */
  | "by-rows"
  /** The call is invalid, and the library throws before HIP sees it. */
  | "validate"
  /** There is no repair, so the call throws `KnownBugError`. */
  | "refuse";

/** What is known of one bug. */
export interface KnownBugEntry {
  /** What goes wrong. */
  readonly symptom: string;
  /** The tested releases of HIP on which its case shows it. */
  readonly versions: readonly string[];
  /** Releases that may have it, though its case does not show it reliably. They get the repair. */
  readonly suspected?: readonly string[];
  /** A public report, the file and function of AMD's runtime that is at fault, or `Experiment`. */
  readonly source: string;
  /** The `NAME=value` with which its case passes on the newest release that has it. */
  readonly curedBy?: string;
  /** What the library does about it. */
  readonly repair: Repair;
  /** Anything else that a reader of its result should know. */
  readonly remark?: string;
}

/** A bug's id. */
export type KnownBug = keyof typeof KNOWN_BUGS;

/** The releases on which every case is run, oldest first: HIP over a software device. */
export const TESTED_RELEASES = ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"] as const;

/** The bugs, by id. Each has one case in `scripts/known_bugs/`. */
export const KNOWN_BUGS = {
  "pitched-memset-node-overruns": {
    symptom: "A pitched memset node with 2 or 4-byte elements writes past its rows",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "rocblit.cpp, fillBuffer2D",
    repair: "fill",
  },
  "memset-node-writes-element-size": {
    symptom: "A memset node of several rows writes its element size, not its value",
    versions: [],
    suspected: ["5.2", "5.3", "5.4"],
    source: "hip_graph_internal.hpp, GraphMemsetNode",
    repair: "fill",
  },
  "memset-node-value-is-overwritten": {
    symptom: "A memset node's value is overwritten between launches",
    versions: ["6.4"],
    source: "https://github.com/ROCm/rocm-systems/issues/1068",
    curedBy: "DEBUG_CLR_GRAPH_PACKET_CAPTURE=0",
    repair: "fill",
  },
  "pinned-memset-node-runs-early": {
    symptom: "A memset node on pinned memory runs at instantiation, not at launch",
    versions: ["6.4"],
    source: "Experiment",
    curedBy: "DEBUG_CLR_GRAPH_PACKET_CAPTURE=0",
    repair: "fill",
  },
  "pinned-memset-fills-one-row": {
    symptom: "A pitched memset of pinned memory fills only its first row",
    versions: ["5.7", "6.3", "6.4"],
    suspected: ["6.0", "6.1"],
    source: "blit.cpp, HostBlitManager::fillBuffer",
    repair: "fill",
  },
  "unaligned-registered-memset-is-misplaced": {
    symptom: "A memset of memory that was registered from an unaligned address lands too early",
    versions: ["6.0", "6.1"],
    source: "Experiment",
    repair: "fill",
  },
  "3d-memset-ignores-slice-pitch": {
    symptom: "A 3D memset of whole rows runs on into the rows between its slices",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_memory.cpp, ihipMemset3DCommand",
    repair: "fill",
  },
  "memset-node-needs-last-padding": {
    symptom: "A memset node is refused if the allocation has no room for its last row's padding",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "Experiment",
    repair: "fill",
  },
  "memset-is-limited-to-one-slice": {
    symptom: "A 2D memset or a memset node is refused if it spans slices of hipMalloc3D memory",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "Experiment",
    repair: "fill",
  },
  "captured-3d-memset": {
    symptom: "A captured 3D memset writes the wrong rows, or none",
    versions: ["5.7", "6.0", "6.1", "6.3"],
    source: "hip_graph_internal.hpp, GraphMemsetNode",
    repair: "fill",
  },
  "captured-pitched-memset-is-lost": {
    symptom: "A captured 2D memset fails, and a 3D one writes nothing",
    versions: ["5.7", "6.0", "6.1"],
    source: "hip_graph.cpp, capturehipMemset2DAsync",
    repair: "fill",
  },
  "captured-empty-memset-fails": {
    symptom: "An empty memset fails under capture",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "https://github.com/ROCm/rocm-systems/issues/1849",
    repair: "skip",
  },
  "d2d-memset-counts-bytes": {
    symptom: "hipMemsetD2D16 and hipMemsetD2D32 count their width in bytes, not elements",
    versions: ["7.2"],
    source: "hip_memory.cpp, hipMemsetD2D16",
    repair: "by-rows",
  },
  "pitched-allocation-is-refused": {
    symptom: "hipMallocPitch and hipMalloc3D are refused",
    versions: [],
    suspected: ["5.7", "6.0", "6.1"],
    source: "https://github.com/ROCm/rocm-systems/issues/6285",
    repair: "pad-rows",
    remark: "It takes a GPU without image support, such as MI300.",
  },
  "second-root-starts-early": {
    symptom: "A graph's second root does not wait for the stream's earlier work",
    versions: ["5.7", "7.2"],
    source: "Experiment",
    curedBy: "DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING=0",
    repair: "chain",
  },
  "fork-loses-edges": {
    symptom: "A node's later edges are ignored if they lead to nodes with other parents",
    versions: ["5.7", "6.0", "6.1"],
    source: "hip_graph_internal.cpp, Graph::GetRunListUtil",
    curedBy: "GPU_MAX_HW_QUEUES=1",
    repair: "chain",
  },
  "wide-fork-loses-edges": {
    symptom: "A node's fifth and later children may not wait for it",
    versions: ["6.3", "6.4", "7.2"],
    source: "hip_graph_internal.cpp, Graph::RunOneNode",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "chain",
    remark: "On 7.2 it takes 16 or more branches, which bring back the older scheduler.",
  },
  "disabled-node-loses-order": {
    symptom: "In a graph with branches, a disabled node stops ordering its neighbours",
    versions: ["5.7", "6.0", "6.1", "7.2"],
    source: "hip_graph_internal.hpp, GraphNode::EnqueueCommands",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "chain",
    remark: "On 7.2 it takes 16 or more branches, which bring back the older scheduler.",
  },
  "disabled-leaf-ends-launch-early": {
    symptom: "A launch ends before a branch whose last node is disabled",
    versions: ["6.0", "6.1"],
    source: "hip_graph_internal.cpp, FillCommands",
    curedBy: "GPU_MAX_HW_QUEUES=1",
    repair: "chain",
  },
  "disabled-copy-loses-order": {
    symptom: "In a graph with branches, a disabled copy stops ordering its neighbours",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_graph_internal.hpp, GraphMemcpyNode1D::EnqueueCommands",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "chain",
    remark: "On 7.2 it takes 16 or more branches, which bring back the older scheduler.",
  },
  "record-node-waits-for-one": {
    symptom: "A node that records an event waits for only one parent",
    versions: ["6.1", "6.3", "6.4"],
    suspected: ["5.7", "6.0", "7.2"],
    source: "hip_graph_internal.hpp, GraphEventRecordNode::EnqueueCommands",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "chain",
  },
  "allocation-node-loses-order": {
    symptom:
      "In a graph with branches, what follows an allocation node does not wait for its parents",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "Experiment",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "chain",
    remark: "On 7.2 it takes 16 or more branches, which bring back the older scheduler.",
  },
  "host-copy-node-loses-order": {
    symptom: "A copy between pageable arrays breaks the order of its neighbours",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_graph_internal.hpp, GraphMemcpyNode1D::CreateCommand",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "chain",
    remark: "On 7.2 it takes 16 or more branches, which bring back the older scheduler.",
  },
  "child-graph-loses-order": {
    symptom: "Edges to a child graph, and the wait for its branches, can be ignored",
    versions: ["6.3", "6.4"],
    suspected: ["5.7", "6.0", "6.1", "7.2"],
    source: "hip_graph_internal.cpp, Graph::RunNodes",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "inline-children",
  },
  "fork-after-child-loses-order": {
    symptom: "The second branch after a child graph starts before that has finished",
    versions: ["6.3", "6.4"],
    suspected: ["7.2"],
    source: "hip_graph_internal.cpp, Graph::RunOneNode",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "inline-children",
  },
  "pitched-memset-update-fails": {
    symptom: "An update fails if a memset node of several rows is in memory from hipMalloc",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "https://github.com/ROCm/hip/issues/3888",
    repair: "instantiate-again",
    remark: "The repair also lets an executable's memset of several rows take another shape.",
  },
  "changed-copy-node-is-stale": {
    symptom:
      "A change to a pitched copy node with a host end runs the copy at once, before any launch",
    versions: ["6.4"],
    source: "Experiment",
    curedBy: "DEBUG_CLR_GRAPH_PACKET_CAPTURE=0",
    repair: "instantiate-again",
  },
  "destroyed-node-leaves-edges": {
    symptom: "Destroying a node with several children leaves them pointing at it",
    versions: ["5.7", "6.0", "6.1"],
    source: "Experiment",
    repair: "unlink-first",
  },
  "changed-disabled-kernel-never-runs": {
    symptom: "A kernel changed while disabled never runs again",
    versions: ["7.2"],
    source: "https://github.com/ROCm/rocm-systems/issues/9063",
    curedBy: "DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING=0",
    repair: "omit-disabled",
  },
  "swapping-disabled-nodes-is-ignored": {
    symptom: "Swapping which node is disabled is ignored",
    versions: ["7.2"],
    source: "Experiment",
    curedBy: "DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING=0",
    repair: "omit-disabled",
  },
  "change-beside-disabled-node-crashes": {
    symptom: "Changing a node while another is disabled queues a garbage packet",
    versions: ["7.2"],
    source: "Experiment",
    curedBy: "DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING=0",
    repair: "omit-disabled",
  },
  "child-graph-update-is-ignored": {
    symptom: "An update leaves the nodes of a child graph as they were",
    versions: ["6.3", "6.4", "7.2"],
    source: "hip_graph.cpp, hipGraphExecUpdate",
    repair: "inline-children",
  },
  "nested-child-graph-crashes": {
    symptom: "A child graph with two branches, inside another child graph, crashes",
    versions: ["6.3"],
    source: "hip_graph_internal.cpp, EnqueueGraphWithSingleList",
    curedBy: "DEBUG_CLR_GRAPH_PACKET_CAPTURE=0",
    repair: "inline-children",
  },
  "child-among-many-branches-crashes": {
    symptom:
      "A child graph crashes among 16 or more branches, or stretches of a chain between child graphs",
    versions: ["7.2"],
    source: "Experiment",
    curedBy: "DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING=0",
    repair: "inline-children",
  },
  "empty-child-graph-crashes": {
    symptom: "A child graph with no nodes crashes",
    versions: ["5.7", "6.0", "6.1", "6.3"],
    source: "hip_graph_internal.hpp, ChildGraphNode",
    repair: "inline-children",
  },
  "launch-on-another-stream-crashes": {
    symptom: "A graph with five branches crashes when it is launched on some streams",
    versions: ["6.4"],
    source: "Experiment",
    curedBy: "DEBUG_HIP_FORCE_GRAPH_QUEUES=1",
    repair: "chain",
  },
  "launches-overlap-across-streams": {
    symptom: "An executable's launch does not wait for its last one, if that is on another stream",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "Experiment",
    repair: "follow-last-launch",
    remark: "CUDA runs an executable's launches one at a time.",
  },
  "deep-graph-crashes": {
    symptom: "A long chain of nodes overflows the stack",
    versions: ["6.3", "7.2"],
    suspected: ["5.7", "6.0", "6.1", "6.4"],
    source: "hip_graph_internal.cpp, Graph::GetRunListUtil",
    repair: "split",
    remark: "The limit depends on the thread's stack, and is lower in a Worker.",
  },
  "update-with-memory-full": {
    symptom: "With device memory full, an update crashes or runs the old work",
    versions: ["6.3", "6.4", "7.2"],
    source: "https://github.com/ROCm/rocm-systems/issues/10021",
    curedBy: "DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING=0",
    repair: "check-memory",
  },
  "failed-capture-breaks-stream": {
    symptom: "A failed capture leaves its stream unusable",
    versions: ["6.3", "6.4", "7.2"],
    suspected: ["5.7", "6.0", "6.1"],
    source: "hip_graph.cpp, hipStreamEndCapture_common",
    repair: "restart-capture",
  },
  "capture-wait-cycle-crashes": {
    symptom: "A capture crashes if streams that joined it wait for themselves or each other",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_stream.cpp, Stream::EndCapture",
    repair: "set-capture-dependencies",
  },
  "repeated-capture-wait-fails": {
    symptom: "A capture breaks if a stream waits for work that it already follows",
    versions: ["5.7", "6.0"],
    source: "hip_internal.hpp, Stream::AddCrossCapturedNode",
    repair: "set-capture-dependencies",
  },
  "captured-event-keeps-old-nodes": {
    symptom: "An event recorded before a capture's first work still points into an earlier capture",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4"],
    source: "hip_event.cpp, hipEventRecord_common",
    repair: "set-capture-dependencies",
  },
  "captured-fork-leaves-stale-bytes": {
    symptom: "A launch does not wait for the side branches of a graph captured on forked streams",
    versions: ["6.0", "6.1"],
    source: "Experiment",
    curedBy: "GPU_MAX_HW_QUEUES=1",
    repair: "chain",
  },
  "allocation-node-fails-second-launch": {
    symptom: "A graph that allocates and frees a few bytes fails at its second launch",
    versions: ["5.7", "6.0"],
    source: "Experiment",
    repair: "allocate-early",
  },
  "blocking-copy-overtakes-other-device": {
    symptom: "A blocking copy between devices overtakes earlier work on the other one",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "https://github.com/ROCm/rocm-systems/issues/10229",
    curedBy: "AMD_SERIALIZE_KERNEL=3",
    repair: "wait-for-both",
  },
  "foreign-copy-node-loses-order": {
    symptom: "A copy node that another device has to perform overtakes the kernel before it",
    versions: ["6.3"],
    source: "Experiment",
    curedBy: "DEBUG_CLR_GRAPH_PACKET_CAPTURE=0",
    repair: "copy-on-stream",
  },
  "foreign-pinned-copy-node-crashes": {
    symptom: "A copy node between two devices' pinned buffers crashes",
    versions: ["7.2"],
    source: "Experiment",
    curedBy: "DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING=0",
    repair: "copy-on-stream",
  },
  "misaligned-memset-aborts": {
    symptom: "hipMemsetD32 at a misaligned address aborts the process",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "blit.cpp, FillBufferInfo::PackInfo",
    repair: "validate",
  },
  "2d-memset-passes-allocation": {
    symptom: "A 2D memset's bounds check ignores the pitch, so it writes past the allocation",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_memory.cpp, ihipMemset3D_validate",
    repair: "validate",
  },
  "empty-pitch-is-not-written": {
    symptom: "hipMallocPitch of 0 x 0 succeeds without writing the pitch",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_memory.cpp, ihipMallocPitch",
    repair: "validate",
  },
  "update-accepts-other-edges": {
    symptom: "An update from a graph with other edges succeeds if the counts of parents match",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_graph.cpp, hipGraphExecUpdate",
    repair: "validate",
  },
  "refused-update-is-half-applied": {
    symptom: "A refused update has changed the nodes before the one at fault",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_graph.cpp, hipGraphExecUpdate",
    repair: "validate",
  },
  "refused-node-stays-in-graph": {
    symptom: "A node with a parent in another graph is refused, and is left in the graph",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_graph.cpp, ihipGraphAddNode",
    repair: "validate",
  },
  "second-destroy-frees-again": {
    symptom: "A second hipGraphExecDestroy frees memory again, where other calls refuse the handle",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4", "7.2"],
    source: "hip_graph.cpp, hipGraphExecDestroy",
    repair: "validate",
  },
  "unknown-target-crashes": {
    symptom: "hiprtc crashes on a target that it does not know",
    versions: ["5.7", "6.0", "6.1", "6.3", "6.4"],
    source: "hiprtcInternal.cpp, RTCCompileProgram::compile",
    repair: "validate",
  },
  "huge-launch-is-cut-short": {
    symptom: "A launch of 2^32 threads or more succeeds, and runs only some of them",
    versions: ["7.2"],
    source: "https://github.com/ROCm/hip/issues/2253",
    repair: "validate",
  },
  "newer-dynamic-shared-crashes": {
    symptom: "A kernel with extern __shared__ memory crashes if a newer ROCm compiled it",
    versions: ["6.0"],
    suspected: ["5.7"],
    source: "Experiment",
    repair: "refuse",
  },
} as const satisfies Record<string, KnownBugEntry>;

/** A release's bugs. An untested one has its neighbours' too, and a newer one gets every repair. */
export function knownBugsIn(major: number, minor: number): ReadonlySet<KnownBug> {
  const compare = (release: string): number => {
    const [itsMajor, itsMinor] = release.split(".").map(Number);
    return itsMajor - major || itsMinor - minor;
  };
  const older = TESTED_RELEASES.findLast((it) => compare(it) <= 0);
  const newer = TESTED_RELEASES.find((it) => compare(it) >= 0);
  const has = ({ versions, suspected = [], repair }: KnownBugEntry): boolean =>
    !newer && repair !== "refuse" ||
    [...versions, ...suspected].some((it) => it === older || it === newer || compare(it) === 0);
  return new Set((Object.keys(KNOWN_BUGS) as KnownBug[]).filter((id) => has(KNOWN_BUGS[id])));
}
