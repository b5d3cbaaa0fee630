// The translation unit that the generator parses: HIP's public headers, then the exports of
// libamdhip64 that none of them declares.

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime.h>

#include <hip/hip_deprecated.h>
#include <hip/hip_ext.h>
#include <hip/hip_gl_interop.h>
#include <hip/hiprtc.h>

// The headers point these names at the R0600 functions, but the symbols take the older struct.
#undef hipGetDeviceProperties
#undef hipChooseDevice

extern "C" {
hipError_t hipGetDeviceProperties(hipDeviceProp_tR0000* prop, int device);
hipError_t hipChooseDevice(int* device, const hipDeviceProp_tR0000* prop);
const char* hipGetCmdName(unsigned int op);
void hipRegisterTracerCallback(int (*callback)(int, uint32_t, void*));
}
