/** What to tell someone whose call would hit a bug of the runtime. */

import type { KnownBug } from "../../ffi/backend.ts";

const KNOWN_BUGS: Record<KnownBug, string> = {
  "pitched-memset-node-overruns":
    "a pitched memset node with 2 or 4-byte elements writes past its rows. Use graph.fill()",
  "memset-node-writes-element-size":
    "a memset node of several rows writes its element size, not its value. Use graph.fill()",
  "pinned-memset-fills-one-row":
    "a pitched memset of host memory fills only its first row. Use fill()",
  "captured-3d-memset": "a captured 3D memset writes the wrong rows, or none. Use fill()",
  "deep-graph-crashes":
    "a chain of more than 30,000 nodes can overflow the stack, and so can 10,000 in a graph " +
    "with branches and a host node. Split the graph",
  "failed-capture-breaks-stream": "a failed capture leaves its stream unusable",
  "3d-memset-ignores-slice-pitch":
    "a 3D memset of whole rows runs on into the rows between its slices. Use fill()",
  "captured-pitched-memset-is-lost":
    "a captured 2D memset fails, and a 3D one writes nothing. Use fill() or graph.memset()",
  "capture-wait-cycle-crashes":
    "a capture crashes if streams that joined it wait for themselves or for each other. " +
    "Pass the wait through the stream that began it",
  "repeated-capture-wait-fails":
    "a capture breaks if a stream waits for work that it already follows. Leave the wait out",
  "captured-event-keeps-old-nodes":
    "an event recorded before a capture's first work still points into an earlier capture. " +
    "Use a new event",
  "newer-dynamic-shared-crashes":
    "a kernel with extern __shared__ memory crashes if a newer ROCm compiled it. " +
    "Use this version's own compiler",
  "fork-loses-edges":
    "a node's later edges are ignored if they lead to nodes with other parents. " +
    "Join those parents in one empty() node",
  "wide-fork-loses-edges": "a node's fifth and later children may not wait for it. " +
    "Give it four children at most, by way of empty() nodes",
  "child-graph-loses-order":
    "edges to, from and inside a child graph can be ignored where there are branches. " +
    "Add its nodes to the outer graph",
  "empty-child-graph-crashes": "a child graph with no nodes can crash. Use empty()",
  "child-graph-update-is-ignored":
    "an update leaves the nodes of a child graph as they were. Instantiate again",
  "host-copy-node-loses-order":
    "in a graph with branches, a copy between typed arrays breaks the order of its neighbours. " +
    "Use mallocHost() for one end",
  "foreign-copy-node-loses-order":
    "a copy node that another device has to perform can overtake the kernel before it. " +
    "Copy through the graph's own device's memory",
  "record-node-waits-for-one":
    "a node that records an event may wait for only one parent. Join them in an empty() node",
  "disabled-node-loses-order":
    "in a graph with branches, a disabled node stops ordering its neighbours. " +
    "Put an empty() node before it",
  "disabled-copy-loses-order":
    "in a graph with branches, a disabled copy stops ordering its neighbours. " +
    "Put an empty() node before it",
};

/** The error for a call that would hit a bug. */
export function refusal(bug: KnownBug, version: string): TypeError {
  return new TypeError(
    `Known bug ${bug} in HIP ${version}: ${KNOWN_BUGS[bug]}, ` +
      "or open({ allowKnownBugs: true }) to make the call anyway",
  );
}
