/** What stands in for HIP's headers: the device-side names that HIP has and NVRTC lacks. */

const INDEX_MACROS = ["threadIdx", "blockIdx", "blockDim", "gridDim"].flatMap((name) =>
  ["x", "y", "z"].map((axis) =>
    `#define hip${name[0].toUpperCase()}${name.slice(1)}_${axis} ${name}.${axis}`
  )
);

/** The header's name. */
export const PRELUDE_NAME = "hip/hip_runtime.h";

/** The header's text. Like hiprtc's, it is in force whether or not the source includes it. */
export const PRELUDE: string = `#ifndef HIP_INCLUDE_HIP_HIP_RUNTIME_H
#define HIP_INCLUDE_HIP_HIP_RUNTIME_H
#define __HIPCC__ 1
#define __HIPCC_RTC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_NVIDIA__ 1
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
${INDEX_MACROS.join("\n")}

typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#define __shfl(...) __shfl_sync(~0u, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(~0u, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(~0u, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(~0u, __VA_ARGS__)
#define __all(predicate) __all_sync(~0u, predicate)
#define __any(predicate) __any_sync(~0u, predicate)
#define __ballot(predicate) ((unsigned long long)__ballot_sync(~0u, predicate))
#define __builtin_trap() __trap()

__device__ inline unsigned __lane_id() {
  unsigned id;
  asm("mov.u32 %0, %%laneid;" : "=r"(id));
  return id;
}
__device__ inline unsigned __smid() {
  unsigned id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}
#endif
`;

/** The name of the header of half-precision numbers. */
export const HALF_NAME = "hip/hip_fp16.h";

/** Its scalar part. Arithmetic goes through `float`, which rounds these operations the same. */
export const HALF: string = `#pragma once
struct __half {
  unsigned short __bits;
  __half() = default;
  __device__ __half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(__bits) : "f"(x)); }
  __device__ operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(__bits));
    return x;
  }
};
typedef __half half;
__device__ inline __half __float2half(float x) { return x; }
__device__ inline float __half2float(__half x) { return x; }
${
  [["+", "add"], ["-", "sub"], ["*", "mul"], ["/", "div"]].map(([sign, name]) => `
__device__ inline __half __h${name}(__half a, __half b) { return (float)a ${sign} (float)b; }
__device__ inline __half operator${sign}(__half a, __half b) { return __h${name}(a, b); }
__device__ inline __half& operator${sign}=(__half& a, __half b) { return a = a ${sign} b; }`).join(
    "",
  )
}
`;
