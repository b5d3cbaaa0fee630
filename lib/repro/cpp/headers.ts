/** What HIP 5.2's headers lack. They are Debian's, and an export must build with them too. */

import { type HipApi, SYMBOLS } from "../../../ffi/hip/mod.ts";
import { memberOf } from "../trace/value.ts";
import { breakLine } from "./text.ts";

/** Functions, without their `hip`, by the first release that is known to declare them. */
const DECLARED_IN: Readonly<Record<string, string>> = {
  "5.7": `
    Array3DGetDescriptor ArrayGetDescriptor ArrayGetInfo DeviceGetGraphMemAttribute
    DeviceGraphMemTrim DeviceSetGraphMemAttribute DeviceSetLimit DrvGetErrorName
    DrvGetErrorString EventRecord_spt GraphAddExternalSemaphoresSignalNode
    GraphAddExternalSemaphoresWaitNode GraphAddMemAllocNode GraphAddMemFreeNode
    GraphDebugDotPrint GraphExecExternalSemaphoresSignalNodeSetParams
    GraphExecExternalSemaphoresWaitNodeSetParams GraphExternalSemaphoresSignalNodeGetParams
    GraphExternalSemaphoresSignalNodeSetParams GraphExternalSemaphoresWaitNodeGetParams
    GraphExternalSemaphoresWaitNodeSetParams GraphKernelNodeCopyAttributes GraphLaunch_spt
    GraphMemAllocNodeGetParams GraphMemFreeNodeGetParams GraphNodeGetEnabled GraphNodeSetEnabled
    GraphReleaseUserObject GraphRetainUserObject GraphUpload LaunchHostFunc_spt
    Memcpy2DAsync_spt Memcpy2DFromArrayAsync_spt Memcpy2DToArrayAsync_spt Memcpy3DAsync_spt
    MemcpyFromArray_spt MemcpyFromSymbolAsync_spt MemcpyToSymbolAsync_spt Memset2DAsync_spt
    Memset3DAsync_spt MemsetAsync_spt ModuleLaunchCooperativeKernel
    ModuleLaunchCooperativeKernelMultiDevice PointerSetAttribute StreamAddCallback_spt
    StreamBeginCapture_spt StreamEndCapture_spt StreamGetCaptureInfo_spt
    StreamGetCaptureInfo_v2_spt StreamGetDevice StreamIsCapturing_spt UserObjectCreate
    UserObjectRelease UserObjectRetain`,
  "6.0": `
    DrvGraphAddMemcpyNode ExtGetLastError ExternalMemoryGetMappedMipmappedArray`,
  "6.1": `
    DrvGraphAddMemsetNode TexRefGetArray TexRefGetBorderColor`,
  "6.2": `
    GetFuncBySymbol GetProcAddress GraphAddNode GraphInstantiateWithParams Memcpy2DArrayToArray
    MemcpyAtoA MemcpyAtoD MemcpyAtoHAsync MemcpyDtoA MemcpyHtoAAsync SetValidDevices
    StreamBeginCaptureToGraph`,
  "6.3": `
    DrvGraphAddMemFreeNode DrvGraphExecMemcpyNodeSetParams DrvGraphExecMemsetNodeSetParams
    DrvGraphMemcpyNodeGetParams DrvGraphMemcpyNodeSetParams GraphExecGetFlags
    GraphExecNodeSetParams GraphNodeSetParams`,
  "6.4": `
    DeviceGetTexture1DLinearMaxWidth EventRecordWithFlags GraphAddBatchMemOpNode
    GraphBatchMemOpNodeGetParams GraphBatchMemOpNodeSetParams GraphExecBatchMemOpNodeSetParams
    LinkAddData LinkAddFile LinkComplete LinkCreate LinkDestroy StreamBatchMemOp`,
  "7.0": `
    DrvLaunchKernelEx LaunchKernelExC MemGetHandleForAddressRange`,
  "7.1": `
    GetDriverEntryPoint GetDriverEntryPoint_spt LibraryGetKernel LibraryGetKernelCount
    LibraryLoadData LibraryLoadFromFile LibraryUnload MemAdvise_v2 MemPrefetchAsync_v2
    Memcpy3DBatchAsync Memcpy3DPeer Memcpy3DPeerAsync MemcpyBatchAsync MemsetD2D16
    MemsetD2D16Async MemsetD2D32 MemsetD2D32Async MemsetD2D8 MemsetD2D8Async
    ModuleGetFunctionCount ModuleLoadFatBinary StreamGetAttribute StreamGetId StreamSetAttribute`,
};

/** Enums whose members have other numbers there. */
const RENUMBERED = ["hipGraphNodeType", "hipMemoryType"];

/** Members that are not there. */
const NEWER_MEMBERS = `
  hipDeviceAttributePciDomainId hipDeviceAttributeVirtualMemoryManagementSupported
  hipDeviceAttributeHostRegisterSupported hipDeviceAttributeMemoryPoolSupportedHandleTypes
  hipDeviceAttributeWallClockRate hipDeviceAttributeNumberOfXccs
  hipDeviceAttributeMaxAvailableVgprsPerThread hipDeviceAttributePciChipId
  hipErrorInvalidChannelDescriptor hipErrorInvalidTexture hipLimitStackSize
  hipExtLimitScratchMin hipExtLimitScratchMax hipExtLimitScratchCurrent hipLimitRange
  hipMemAllocationTypeUncached hipMemLocationTypeNone hipMemLocationTypeHost
  hipMemLocationTypeHostNuma hipMemLocationTypeHostNumaCurrent hipMemcpyDeviceToDeviceNoCU`;

function lists(words: string, word: string): boolean {
  return words.split(/\s+/).includes(word);
}

/** A name as source spells it. The headers' macros choose the layout of the device's properties. */
export function sourceName(name: string): string {
  return name.replace(/R0\d00$/, "");
}

/** An enum's value, by name where every version of the headers agrees on that. */
export function enumerator(type: string, value: number): string {
  const name = memberOf(type, value);
  if (!name) return `(${type})${value}`;
  const portable = !RENUMBERED.includes(type) && !lists(NEWER_MEMBERS, name);
  return portable ? name : `(${type})${value} /* ${name} */`;
}

/** Declarations of those functions that old headers lack, each for only the versions that do. */
export function declarations(used: ReadonlySet<string>): string[] {
  const names = [...used].filter((name) => name in SYMBOLS) as (keyof HipApi)[];
  return Object.entries(DECLARED_IN).flatMap(([release, words]) => {
    const [major, minor] = release.split(".").map(Number);
    const lines = names.filter((name) => lists(words, name.slice("hip".length))).flatMap((name) => {
      const { returns, parameters } = SYMBOLS[name].c;
      const types = parameters.map(([type]) => type).join(", ");
      return breakLine(`extern "C" ${returns} ${name}(${types});`, "");
    });
    if (lines.length === 0) return [];
    return [`#if HIP_VERSION < ${major * 10_000_000 + minor * 100_000}`, ...lines, "#endif"];
  });
}
