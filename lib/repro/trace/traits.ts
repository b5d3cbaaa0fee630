/** What the tracer and the exporter must know of a HIP call, beyond what its C types say. */

import { type HipApi, SYMBOLS } from "../../../ffi/hip/mod.ts";

/** A parameter's name, or `parameter.member`. It is read after the call. */
export type Path = string;

/** Most calls need none of these. */
export interface Traits {
  /** It gives memory at an address, whose size is a product. `host` if JavaScript can reach it. */
  readonly allocates?: {
    readonly at: Path;
    readonly size: readonly Path[];
    readonly host?: true;
    /** For padded rows: the width that was asked for, and the pitch that was given. */
    readonly rows?: { readonly width: Path; readonly pitch: Path };
  };
  /** It frees the memory, or destroys the handle, that is its first argument. */
  readonly releases?: true;
  /** It frees all of the device's memory. */
  readonly resets?: true;
  /** It lets the device reach the host memory that it is given. */
  readonly maps?: true;
  /** It frees the arguments that `hipGraphKernelNodeGetParams` lent. */
  readonly endsLoans?: true;
  /** It changes nothing, so an export needs it only if it fails or its answer is used. */
  readonly query?: true;
  /** It answers `hipErrorNotReady` until some work is finished. */
  readonly polls?: true;
  readonly capture?: "begins" | "ends";
  /** It lists nodes that may not have been seen before, at addresses that others once had. */
  readonly listsNodes?: true;
  /** It writes its outputs even when it fails. */
  readonly explainsFailure?: true;
  /** Parameters that it reads, though they are not `const`. */
  readonly reads?: readonly string[];
  /** Parameters that it reads and then overwrites. */
  readonly exchanges?: readonly string[];
  /** Parameters that cannot be decoded, such as arrays of structs. */
  readonly opaque?: readonly string[];
}

const [QUERY, RELEASES]: Traits[] = [{ query: true }, { releases: true }];

function allocates(at: Path, size: Path, host?: true): Traits {
  return { allocates: { at, size: [size], host } };
}

function allocatesRows(at: Path, width: Path, pitch: Path, ...counts: Path[]): Traits {
  return { allocates: { at, size: [pitch, ...counts], rows: { width, pitch } } };
}

/** A call's `_spt` twin, which differs only in its default stream, shares its line. */
export const TRAITS: Readonly<Partial<Record<keyof HipApi, Traits>>> = {
  hipMalloc: allocates("ptr", "size"),
  hipExtMallocWithFlags: allocates("ptr", "sizeBytes"),
  hipMallocAsync: allocates("dev_ptr", "size"),
  hipMallocFromPoolAsync: allocates("dev_ptr", "size"),
  hipMemAddressReserve: allocates("ptr", "size"),
  hipModuleGetGlobal: allocates("dptr", "bytes"),
  hipMallocManaged: allocates("dev_ptr", "size", true),
  hipHostMalloc: allocates("ptr", "size", true),
  hipHostAlloc: allocates("ptr", "size", true),
  hipMallocHost: allocates("ptr", "size", true),
  hipMemAllocHost: allocates("ptr", "size", true),
  hipMallocPitch: allocatesRows("ptr", "width", "pitch", "height"),
  hipMemAllocPitch: allocatesRows("dptr", "widthInBytes", "pitch", "height"),
  hipMalloc3D: allocatesRows(
    "pitchedDevPtr.ptr",
    "extent.width",
    "pitchedDevPtr.pitch",
    "extent.height",
    "extent.depth",
  ),
  hipGraphAddMemAllocNode: {
    ...allocates("pNodeParams.dptr", "pNodeParams.bytesize"),
    reads: ["pNodeParams"],
  },
  hipHostRegister: { maps: true },
  hipHostGetDevicePointer: { maps: true },

  hipFree: RELEASES,
  hipFreeAsync: RELEASES,
  hipFreeHost: RELEASES,
  hipHostFree: RELEASES,
  hipMemAddressFree: RELEASES,
  hipStreamDestroy: RELEASES,
  hipEventDestroy: RELEASES,
  hipModuleUnload: RELEASES,
  hipGraphExecDestroy: RELEASES,
  hipGraphDestroy: { releases: true, endsLoans: true },
  hipGraphDestroyNode: { releases: true, endsLoans: true },
  hipDeviceReset: { resets: true, endsLoans: true },

  hipGetDevice: QUERY,
  hipGetDeviceCount: QUERY,
  hipGetDeviceProperties: QUERY,
  hipGetDevicePropertiesR0000: QUERY,
  hipGetDevicePropertiesR0600: QUERY,
  hipDeviceGetName: QUERY,
  hipDeviceGetPCIBusId: QUERY,
  hipDeviceGetAttribute: QUERY,
  hipFuncGetAttribute: QUERY,
  hipMemGetInfo: QUERY,
  hipMemGetAddressRange: QUERY,
  hipPointerGetAttributes: QUERY,
  hipGraphGetNodes: { query: true, listsNodes: true },
  hipGraphGetEdges: QUERY,
  hipGraphNodeGetType: QUERY,

  hipStreamQuery: { polls: true },
  hipEventQuery: { polls: true },
  hipStreamBeginCapture: { capture: "begins" },
  hipStreamBeginCaptureToGraph: { capture: "begins" },
  hipStreamEndCapture: { capture: "ends" },
  hipStreamUpdateCaptureDependencies: { reads: ["dependencies"] },
  hipThreadExchangeStreamCaptureMode: { exchanges: ["mode"] },

  hipGraphExecUpdate: { explainsFailure: true },
  hipGraphKernelNodeSetParams: { endsLoans: true },
  hipGraphNodeSetParams: { endsLoans: true, reads: ["nodeParams"] },
  hipGraphAddNode: { reads: ["nodeParams"] },
  hipGraphExecNodeSetParams: { reads: ["nodeParams"] },
  hipGraphBatchMemOpNodeSetParams: { reads: ["nodeParams"] },
  hipGraphExecMemcpyNodeSetParams: { reads: ["pNodeParams"] },
  hipGraphInstantiateWithParams: { reads: ["instantiateParams"] },
  hipMemcpy3DPeer: { reads: ["p"] },
  hipMemcpy3DPeerAsync: { reads: ["p"] },
  hipMemPoolGetAccess: { reads: ["location"] },
  hipMemPoolImportPointer: { reads: ["export_data"] },
  hipMipmappedArrayCreate: { reads: ["pMipmappedArrayDesc"] },
  hipSetValidDevices: { opaque: ["device_arr"] },

  hipModuleLaunchKernel: { opaque: ["extra"] },
  hipExtModuleLaunchKernel: { opaque: ["extra"] },
  hipHccModuleLaunchKernel: { opaque: ["extra"] },
  hipExtLaunchMultiKernelMultiDevice: { opaque: ["launchParamsList"] },
  hipLaunchCooperativeKernelMultiDevice: { opaque: ["launchParamsList"] },
  hipModuleLaunchCooperativeKernelMultiDevice: { opaque: ["launchParamsList"] },
  hipModuleLoadDataEx: { opaque: ["options", "optionValues"] },
  hipMemcpyBatchAsync: { opaque: ["dsts", "srcs", "sizes", "attrs", "attrsIdxs"] },
  hipMemcpy3DBatchAsync: { opaque: ["opList"] },
  hipStreamBatchMemOp: { opaque: ["paramArray"] },
  hipMemMapArrayAsync: { opaque: ["mapInfoList"] },
  hipMemPoolSetAccess: { opaque: ["desc_list"] },
  hipMemRangeGetAttributes: { opaque: ["data", "data_sizes", "attributes"] },
  hipSignalExternalSemaphoresAsync: { opaque: ["paramsArray"] },
  hipWaitExternalSemaphoresAsync: { opaque: ["paramsArray"] },
  hiprtcGetCode: { opaque: ["code"] },
  hiprtcGetBitcode: { opaque: ["bitcode"] },
  hiprtcDestroyProgram: { exchanges: ["prog"] },
};

/** A call's line of the table. */
export function traitsOf(name: keyof HipApi): Traits {
  return TRAITS[name.replace(/_spt$/, "") as keyof HipApi] ?? {};
}

/** The position of a call's first parameter of a C type, or -1. */
export function parameterOfType(name: keyof HipApi, type: string): number {
  return SYMBOLS[name].c.parameters.findIndex(([one]) => one === type);
}
