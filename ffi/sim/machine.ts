/** The state of one simulator. */

import { hipError_t } from "../hip/mod.ts";
import { type Allocation, Heap } from "./heap.ts";
import type { Kernel, Module } from "./module.ts";
import type { Settings } from "./options.ts";
import type { Plan } from "./plan.ts";
import { Planted } from "./planted.ts";
import { type Event, Stream } from "./queue.ts";
import { Handles } from "./table.ts";
import type { Graph, Node } from "./topology.ts";

/** Devices, their memory, and everything that has a handle. */
export class Machine {
  /** Every allocation. */
  readonly heap: Heap;
  /** Each device's null stream. */
  readonly nullStreams: readonly Stream[];
  /** The streams that were created. */
  readonly streams: Handles<Stream> = new Handles(hipError_t.hipErrorContextIsDestroyed);
  /** The streams on which a capture was begun and has not ended. */
  readonly capturing: Set<Stream> = new Set();
  /** The live events. */
  readonly events: Handles<Event> = new Handles(hipError_t.hipErrorInvalidHandle);
  /** The loaded modules. */
  readonly modules: Handles<Module> = new Handles(hipError_t.hipErrorNotFound);
  /** The kernels of the loaded modules. */
  readonly kernels: Handles<Kernel> = new Handles(hipError_t.hipErrorInvalidResourceHandle);
  /** The live graphs. */
  readonly graphs: Handles<Graph> = new Handles(hipError_t.hipErrorInvalidValue);
  /** The nodes of the live graphs. */
  readonly nodes: Handles<Node> = new Handles(hipError_t.hipErrorInvalidValue);
  /** The live executable graphs. */
  readonly executables: Handles<Plan> = new Handles(hipError_t.hipErrorInvalidValue);
  /** The memory of allocation nodes, and whether a launch has left it in use. */
  readonly graphMemory: Map<Allocation, boolean> = new Map();
  /** This thread's `hipStreamCaptureMode`. */
  captureMode = 0;
  /** The current device. */
  device = 0;
  /** The planted faults. */
  readonly planted: Planted;

  /** Makes an idle machine. */
  constructor(readonly settings: Settings) {
    this.planted = new Planted(settings.faults);
    this.heap = new Heap(settings);
    this.nullStreams = Array.from({ length: settings.devices }, (_, device) => new Stream(device));
  }

  /** The stream behind a handle. Null, legacy and per-thread all mean the null stream. */
  stream(handle: bigint, code?: number): Stream {
    return handle <= 2n ? this.nullStreams[this.device] : this.streams.find(handle, code);
  }

  /** Waits for every device, as must happen before anything that work may use is taken away. */
  finishAll(): void {
    for (const stream of this.nullStreams) stream.finishDevice();
  }
}
