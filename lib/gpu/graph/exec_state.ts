/** An executable graph's workings: HIP's own executable while that is safe, and else a chain. */

import { hipError_t, hipGraphExecUpdateResult } from "../../../ffi/hip/mod.ts";
import type { KnownBug } from "../../../ffi/known_bugs.ts";
import { enumName, GraphUpdateError, KnownBugError, runAll } from "../errors.ts";
import { link } from "../event.ts";
import { OUT32, OUT64 } from "../out.ts";
import { ResourceState } from "../resource.ts";
import type { StreamState } from "../stream_state.ts";
import { Chain, type Launch, type Work } from "./chain.ts";
import { toDot } from "./dot.ts";
import { Executable, requireMemory } from "./executable.ts";
import type { GraphState } from "./graph_state.ts";
import { RawGraph } from "./raw_graph.ts";
import type { GraphNode, NodeState } from "./node.ts";
import {
  isMemoryNode,
  kindOf,
  type Operation,
  requireReplaceable,
  setNode,
  type Settable,
} from "./operation.ts";
import type { References } from "./references.ts";
import { changeBugs, graphBugs, operationBugs } from "./repair.ts";
import type { Snapshot } from "./snapshot.ts";

export class ExecState extends ResourceState {
  static override readonly described = "a GraphExec";
  readonly repairs: Set<KnownBug> = new Set();
  references: References;
  readonly #graph: GraphState;
  /** The source graph's nodes at instantiation, whose positions index everything here. */
  readonly #nodes: readonly NodeState[];
  #positions: Map<NodeState, number> | undefined;
  readonly #memory: Extract<Operation, { allocation: object }>[];
  #snapshot: Snapshot;
  #operations: Operation[];
  #raw: RawGraph | undefined;
  readonly #disabled: Uint8Array;
  readonly #disablingBugs = this.scope.bugsFor("omit-disabled");
  /** Exactly one of these two is set. */
  #direct: Executable | undefined;
  #chain: Chain | undefined;
  #exposed = false;
  #halfUpdated = false;
  readonly #overlapBugs = this.scope.bugsFor("follow-last-launch");
  /** The stream of the last launch, where the runtime would not make the next one follow it. */
  #stream: StreamState | undefined;

  constructor(graph: GraphState) {
    const { nodes, snapshot, references } = graph.snapshot();
    super(graph.scope, "executable graph", 0n);
    this.#graph = graph;
    this.#nodes = nodes;
    this.#snapshot = snapshot;
    this.#operations = snapshot.operations.slice();
    this.#disabled = new Uint8Array(nodes.length);
    this.references = references;
    this.#memory = snapshot.operations.filter((it) => it.kind === "malloc" || it.kind === "free");
    for (const { allocation } of this.#memory) allocation.hold(this);
    try {
      this.#raw = this.#copyIfExposed(graph, nodes, snapshot);
      if (this.#repair(graphBugs(this.scope, snapshot, this.#raw?.beginsWithOldest), snapshot)) {
        this.#chain!.launches();
      } else {
        this.#direct = new Executable(this.scope, graph.handle, nodes.length);
      }
    } catch (error) {
      this[Symbol.dispose]();
      throw error;
    }
  }

  override expose(): bigint {
    this.handleOn(this.device);
    this.#exposed = true;
    if (this.#direct) return this.#direct.handle;
    const remedy = "Its repair gives HIP another graph, so this one has no handle. Use its methods";
    throw new KnownBugError([...this.repairs][0], this.device.backend.runtimeVersion, remedy);
  }

  /** What to queue for a launch, which is checked to be safe. */
  launches(): readonly Launch[] {
    this.handleOn(this.device);
    this.device.enter();
    if (this.#halfUpdated) {
      throw new TypeError("The runtime refused an update part way through. Instantiate again");
    }
    this.references.requireLive();
    return this.#chain?.launches() ?? [this.#direct!];
  }

  /** Has a launch on this stream follow the last one, if that may be running on another. */
  follow(stream: StreamState): void {
    const last = this.#stream;
    if (last === stream || !last?.retains(this) || last.disposed || last.capturing) return;
    link(last, stream);
    for (const bug of this.#overlapBugs) this.repairs.add(bug);
  }

  /** Notes where a launch went, and which memory it leaves allocated. */
  noteLaunch(stream: StreamState): void {
    if (this.scope.repairs(this.#overlapBugs)) (this.#stream = stream).retain(this, 0);
    for (const { allocation } of this.#memory) allocation.launched = true;
    for (const { kind, allocation } of this.#memory) {
      if (kind === "free") allocation.launched = false;
    }
  }

  toDot(): string {
    const shape = { operations: this.#operations, edges: this.#snapshot.edges };
    return toDot(this.#nodes.map(({ serial }) => serial), shape, this.#disabled);
  }

  isEnabled(node: GraphNode): boolean {
    const position = this.#positionOf(node);
    if (!this.#direct) {
      this.#requireSwitch(position, "Get");
      return !this.#disabled[position];
    }
    const { handle } = this.#nodes[position];
    const status = this.device.enter().hipGraphNodeGetEnabled(this.#direct.handle, handle, OUT32);
    this.scope.ok("hipGraphNodeGetEnabled", status);
    return OUT32[0] !== 0;
  }

  setEnabled(node: GraphNode, enabled: boolean): void {
    const position = this.#positionOf(node);
    const bugs = this.#disablingBugs;
    if (this.#chain || !enabled && bugs.length > 0) this.#requireSwitch(position, "Set");
    if (enabled ? this.#chain : this.#repair(bugs)) {
      if (this.#disabled[position] === +enabled) this.#chain!.change(position);
    } else {
      const { handle } = this.#nodes[position];
      const status = this.device.enter().hipGraphNodeSetEnabled(
        this.#direct!.handle,
        handle,
        +enabled,
      );
      this.scope.ok("hipGraphNodeSetEnabled", status);
    }
    this.#disabled[position] = +!enabled;
  }

  set(node: GraphNode, operation: Settable): void {
    const position = this.#positionOf(node);
    const { scope } = this, old = this.#operations[position];
    requireReplaceable(old, operation);
    const bugs = this.#changeBugs(position, operation, false);
    if (this.#repair([...operationBugs(scope, operation), ...bugs])) {
      this.#chain!.change(position);
    } else {
      this.#requireModules([old]);
      requireMemory(this.scope, "hipGraphExecNodeSetParams", 1);
      setNode(scope, this.#nodes[position].handle, operation, this.#direct!.handle);
    }
    this.references.count(operation, 1);
    this.references.count(old, -1);
    this.#operations[position] = operation;
  }

  update(graph: GraphState): void {
    this.handleOn(this.device);
    const source = graph.handleOn(this.device);
    const { nodes, snapshot, references } = graph.snapshot();
    for (const it of [this.#snapshot, snapshot]) it.requireCopyable("take part in an update");
    // AMD's runtime compares only the counts of nodes and of dependencies, and changes each node
    // before it looks at the next. A graph that differs in another way must not reach it.
    const sameSize = nodes.length === this.#nodes.length;
    const difference = (sameSize || !this.scope.exact) && snapshot.differenceFrom(this.#snapshot);
    if (difference) throw new GraphUpdateError(`hipGraphExecUpdateError${difference}`);
    using old = new DisposableStack();
    const raw = old.use(this.#copyIfExposed(graph, nodes, snapshot));
    const bugs = snapshot.operations.flatMap((it, i) => this.#changeBugs(i, it, true));
    if (
      this.#repair([...graphBugs(this.scope, snapshot, raw?.beginsWithOldest), ...bugs], snapshot)
    ) {
      nodes.forEach((_, position) => this.#chain!.change(position));
    } else {
      this.#updateDirect(source, sameSize);
    }
    old.move();
    this.#raw?.[Symbol.dispose]();
    [this.#raw, this.#snapshot, this.references] = [raw, snapshot, references];
    this.#operations = snapshot.operations.slice();
  }

  /** Where a node of the source graph is. Serial numbers rise, with gaps where nodes were removed. */
  #positionOf(node: GraphNode): number {
    const state = this.#graph.own(node);
    state.requireLive();
    this.handleOn(this.device);
    this.device.enter();
    if (this.#nodes[state.serial] === state) return state.serial;
    this.#positions ??= new Map(this.#nodes.map((it, i) => [it, i]));
    if (this.#positions.has(state)) return this.#positions.get(state)!;
    throw new TypeError("The node was added after this executable graph was made");
  }

  #updateDirect(source: bigint, sameSize: boolean): void {
    this.#requireModules(this.#operations);
    requireMemory(this.scope, "hipGraphExecUpdate", this.#nodes.length);
    const status = this.device.enter().hipGraphExecUpdate(
      this.#direct!.handle,
      source,
      OUT64,
      OUT32,
    );
    if (sameSize) this.#halfUpdated = status !== 0;
    if (this.scope.handled(status) === hipError_t.hipErrorGraphExecUpdateFailure) {
      throw new GraphUpdateError(enumName(hipGraphExecUpdateResult, OUT32[0]));
    }
    this.scope.ok("hipGraphExecUpdate", status);
  }

  #changeBugs(position: number, to: Operation, all: boolean): KnownBug[] {
    const [from, disabled] = [this.#operations[position], this.#disabled[position] > 0];
    return changeBugs(this.scope, { from, to, all, disabled });
  }

  /** Goes over to a chain if these bugs, or a new graph, call for one. Says whether there is one. */
  #repair(bugs: readonly KnownBug[], graph?: Snapshot): boolean {
    if (!this.#chain) {
      if (!this.scope.repairs(bugs) && (bugs.length === 0 || !graph?.withholds)) return false;
      const obstacle = this.#exposed
        ? "Its repair would lose what was done through exec.handle. Instantiate again"
        : this.#snapshot.exposed && !this.#raw &&
          "HIP cannot copy a node that gpu.raw added, so there is no repair. Use graph.malloc()";
      if (obstacle) throw new KnownBugError(bugs[0], this.device.backend.runtimeVersion, obstacle);
      this.#chain = new Chain(this.scope, this.#snapshot.order, (at) => this.#workAt(at));
      if (this.#direct) this.#chain.retire([this.#direct]);
      [this.#direct, this.#halfUpdated] = [undefined, false];
    }
    for (const bug of bugs) this.repairs.add(bug);
    return true;
  }

  #workAt(position: number): readonly Work[] {
    if (this.#disabled[position]) return [];
    const operation = this.#operations[position];
    const isUnchanged = operation === this.#snapshot.operations[position];
    return isUnchanged && this.#raw ? this.#raw.at(position) : [operation];
  }

  /** HIP's copy of an exposed graph, in case a chain is needed now or later. */
  #copyIfExposed(
    graph: GraphState,
    nodes: readonly NodeState[],
    snapshot: Snapshot,
  ): RawGraph | undefined {
    const { scope } = this;
    if (!snapshot.exposed || !scope.mayRepair) return;
    if (snapshot.operations.some((it) => it.kind === "raw" && isMemoryNode(it))) return;
    return new RawGraph(scope, graph.handle, nodes.map(({ handle }) => handle), snapshot);
  }

  /** Fails as HIP does for a node that cannot be turned off. */
  #requireSwitch(position: number, verb: "Get" | "Set"): void {
    if (["kernel", "copy", "memset"].includes(kindOf(this.#operations[position]))) return;
    this.scope.ok(`hipGraphNode${verb}Enabled`, hipError_t.hipErrorInvalidValue);
  }

  /** AMD's runtime reads a node's old kernel when it is given a new one. */
  #requireModules(operations: readonly Operation[]): void {
    for (const it of operations) {
      if (it.kind === "kernel") it.kernel.module.requireForGraph();
      if (it.kind === "child") this.#requireModules(it.snapshot.operations);
    }
  }

  protected release(): void {
    runAll([this.#direct, this.#chain, this.#raw].map((it) => () => it?.[Symbol.dispose]()));
    for (const { allocation } of this.#memory) allocation.letGo(this);
  }
}
