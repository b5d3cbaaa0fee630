/** The calls that `lib/` makes, which are all that `nvidia` and `sim` have to serve. */

import { type HipApi, hipError_t, SYMBOLS } from "./hip/mod.ts";
import { notify } from "./observer.ts";

type Async<Name extends string> = Name | `${Name}Async`;

/** The part of HIP's table that every backend serves. */
export type CoreApi = Pick<
  HipApi,
  | `hip${"GetDeviceCount" | "GetDevice" | "SetDevice" | "MemGetInfo" | "GetLastError"}`
  | `hipDevice${"GetName" | "GetPCIBusId" | "GetAttribute" | "Synchronize"}`
  | `hip${"Malloc" | "MallocManaged" | "MallocPitch" | "Malloc3D" | "Free"}`
  | `hipHost${"Malloc" | "Free" | "Register" | "Unregister" | "GetDevicePointer"}`
  | Async<`hipMemset${"" | "D8" | "D16" | "D32" | "D2D16" | "D2D32" | "2D" | "3D"}`>
  | Async<`hipMemcpy${"" | "2D" | "3D"}`>
  | `hipStream${"CreateWithFlags" | "Destroy" | "Synchronize" | "Query" | "WaitEvent"}`
  | `hipStream${"BeginCapture" | "EndCapture" | "GetCaptureInfo_v2" | "UpdateCaptureDependencies"}`
  | `hipEvent${"CreateWithFlags" | "Destroy" | "Record" | "Query" | "Synchronize" | "ElapsedTime"}`
  | `hipModule${"LoadData" | "Unload" | "GetFunction" | "GetGlobal" | "LaunchKernel"}`
  | "hipFuncGetAttribute"
  | `hipGraph${"Create" | "Destroy" | "Clone" | "DestroyNode" | "GetNodes" | "GetEdges"}`
  | `hipGraphAdd${"Memset" | "Memcpy" | "Kernel" | "Host" | "Empty" | "ChildGraph"}Node`
  | `hipGraphAdd${"MemcpyNode1D" | "EventRecordNode" | "EventWaitNode"}`
  | `hipGraph${"Add" | "Remove"}Dependencies`
  | `hipGraphNode${"GetType" | "FindInClone" | "SetEnabled" | "GetEnabled"}`
  | `hipGraph${"MemsetNodeGetParams" | "ChildGraphNodeGetGraph"}`
  | `hipGraph${"Memset" | "Memcpy" | "Kernel"}NodeSetParams`
  | `hipGraph${"MemcpyNodeSetParams1D" | "KernelNodeGetParams" | "Upload"}`
  | `hipGraphAddMem${"Alloc" | "Free"}Node`
  | `hip${"MallocAsync" | "FreeAsync" | "LaunchHostFunc" | "ThreadExchangeStreamCaptureMode"}`
  | `hipGraph${"Instantiate" | "Launch" | "ExecDestroy" | "ExecUpdate"}`
  | `hipGraphExec${"Memset" | "Memcpy" | "Kernel"}NodeSetParams`
  | "hipGraphExecMemcpyNodeSetParams1D"
  | `hiprtc${"Create" | "Compile" | "Destroy"}Program`
  | `hiprtc${"AddNameExpression" | "GetLoweredName"}`
  | `hiprtcGet${"ProgramLog" | "Code"}${"" | "Size"}`
>;

/** Answers a call, or a use of one, that HIP has and this backend does not serve. */
export function unserved(call: string): number {
  notify((observer) => observer.unserved?.(call));
  return hipError_t.hipErrorNotSupported;
}

/** Completes a table: every other function is {@linkcode unserved}. */
export function completeTable(core: CoreApi): HipApi {
  const rest = Object.fromEntries(Object.keys(SYMBOLS).map((name) => [name, () => unserved(name)]));
  return Object.setPrototypeOf({ ...core }, rest);
}
