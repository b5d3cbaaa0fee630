/** HIP's kernel language for a host compiler. It includes no header, so that compiles are quick. */

/** Keywords, vector types, atomics and math. It follows `RUNTIME`, whose state it reads. */
export const LANGUAGE: string = String.raw`
#define __HIP_SIM__ 1
#define __HIPCC__ 1
#define __HIPCC_RTC__ 1
#define __HIP_DEVICE_COMPILE__ 1

// These outlive preprocessing, to be found and rewritten.
#define __global__ __global__
#define __device__ __device__
#define __constant__ __constant__
#define __shared__ __shared__
#define __launch_bounds__(threads, ...) __launch_bounds__(threads)

#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))

typedef decltype(sizeof 0) size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INT32_TYPE__ int32_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __INT64_TYPE__ int64_t;
typedef __UINT64_TYPE__ uint64_t;
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t) noexcept;
extern "C" void* memset(void*, int, size_t) noexcept;

SIM_INLINE void __threadfence() {}
SIM_INLINE void __threadfence_block() {}
SIM_INLINE void __threadfence_system() {}
SIM_INLINE void __builtin_amdgcn_s_sleep(int) {}
SIM_INLINE unsigned __builtin_amdgcn_s_getreg(int field) {
  constexpr int XCC_ID = 20;
  return field % 64 == XCC_ID ? __sim::xcd : 0;
}
SIM_INLINE unsigned __smid() { return __sim::xcd << 6 | __sim::unit % 4 << 4 | __sim::unit / 4; }
SIM_INLINE long long clock64() { return __sim::nanoseconds(); }
SIM_INLINE long long wall_clock64() { return __sim::nanoseconds() / 10; }

// A GPU moves a whole vector with one instruction, and a planted fault goes by that width.
#ifdef HIP_SIM_FAULTS
#define SIM_WHOLE(V, T) \
  SIM_INLINE V(const V& v) { *this = v; } \
  SIM_INLINE V& operator=(const V& v) { \
    typedef T Whole __attribute__((vector_size(sizeof(V)), may_alias)); \
    Whole whole = *reinterpret_cast<const volatile Whole*>(&v); \
    *reinterpret_cast<volatile Whole*>(this) = whole; \
    return *this; \
  }
#else
#define SIM_WHOLE(V, T)
#endif

// As in HIP, braces may narrow.
namespace __sim {
template <class T> struct To {
  T value;
  template <class From> SIM_INLINE constexpr To(const From& from) : value(from) {}
  SIM_INLINE constexpr operator T() const { return value; }
};
}

#define SIM_VECTORS(V, T) \
  struct V##1 { T x; }; \
  struct alignas(2 * sizeof(T)) V##2 { \
    T x, y; \
    V##2() = default; \
    SIM_INLINE constexpr V##2(__sim::To<T> x, __sim::To<T> y) : x(x), y(y) {} \
    SIM_WHOLE(V##2, T) \
  }; \
  struct V##3 { T x, y, z; }; \
  struct alignas(4 * sizeof(T)) V##4 { \
    T x, y, z, w; \
    V##4() = default; \
    SIM_INLINE constexpr V##4(__sim::To<T> x, __sim::To<T> y, __sim::To<T> z, __sim::To<T> w) \
      : x(x), y(y), z(z), w(w) {} \
    SIM_WHOLE(V##4, T) \
  }; \
  SIM_INLINE V##1 make_##V##1(T x) { return {x}; } \
  SIM_INLINE V##2 make_##V##2(T x, T y) { return {x, y}; } \
  SIM_INLINE V##3 make_##V##3(T x, T y, T z) { return {x, y, z}; } \
  SIM_INLINE V##4 make_##V##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIM_VECTORS(char, char) SIM_VECTORS(uchar, unsigned char)
SIM_VECTORS(short, short) SIM_VECTORS(ushort, unsigned short)
SIM_VECTORS(int, int) SIM_VECTORS(uint, unsigned)
SIM_VECTORS(long, long) SIM_VECTORS(ulong, unsigned long)
SIM_VECTORS(longlong, long long) SIM_VECTORS(ulonglong, unsigned long long)
SIM_VECTORS(float, float) SIM_VECTORS(double, double)

// Only one thread runs at a time, so a plain update is atomic. The types are those that HIP has.
namespace __sim {
template <class T, class... Choices> constexpr bool isOneOf = (__is_same(T, Choices) || ...);
}
#define SIM_INTEGERS int, unsigned, unsigned long, unsigned long long
#define SIM_NUMBERS SIM_INTEGERS, float, double
#define SIM_ORDERED SIM_NUMBERS, long long
#define SIM_UNSIGNED unsigned
#define SIM_UPDATE(name, types, result, ...) \
  template <class T> SIM_UNWATCHED T name(T* at, ##__VA_ARGS__, __sim::Same<T> value) { \
    static_assert(__sim::isOneOf<T, SIM_##types>, "HIP has no " #name " for this type"); \
    __sim::beforeAtomic(at, sizeof(T)); \
    T old = *at; \
    *at = result; \
    return old; \
  }
#define SIM_ATOMIC(name, ...) SIM_UPDATE(name, __VA_ARGS__) SIM_UPDATE(name##_system, __VA_ARGS__)
SIM_ATOMIC(atomicAdd, NUMBERS, old + value) SIM_ATOMIC(atomicSub, NUMBERS, old - value)
SIM_ATOMIC(atomicMin, ORDERED, value < old ? value : old)
SIM_ATOMIC(atomicMax, ORDERED, value > old ? value : old)
SIM_ATOMIC(atomicAnd, INTEGERS, old & value) SIM_ATOMIC(atomicOr, INTEGERS, old | value)
SIM_ATOMIC(atomicXor, INTEGERS, old ^ value) SIM_ATOMIC(atomicExch, NUMBERS, value)
SIM_ATOMIC(atomicCAS, NUMBERS, old == expected ? value : old, __sim::Same<T> expected)
SIM_UPDATE(atomicInc, UNSIGNED, old >= value ? 0 : old + 1)
SIM_UPDATE(atomicDec, UNSIGNED, old == 0 || old > value ? value : old - 1)

SIM_INLINE unsigned __popc(unsigned x) { return __builtin_popcount(x); }
SIM_INLINE unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
SIM_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
SIM_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
SIM_INLINE unsigned __ffs(int x) { return __builtin_ffs(x); }
SIM_INLINE unsigned __ffsll(long long x) { return __builtin_ffsll(x); }
SIM_INLINE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
SIM_INLINE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
SIM_INLINE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
template <class T> SIM_INLINE T __ldg(const T* at) { return *at; }
template <class T> SIM_INLINE T* __sim_nontemporal(T* at) {
  static_assert(!__is_class(T), "a nontemporal access takes a number, a pointer or a vector_size type");
  return at;
}
#define __builtin_nontemporal_load(at) (*__sim_nontemporal(at))
#define __builtin_nontemporal_store(value, at) void(*__sim_nontemporal(at) = (value))

#ifdef __FLT16_MAX__
typedef _Float16 __half, half;
SIM_INLINE __half __float2half(float x) { return __half(x); }
SIM_INLINE float __half2float(__half x) { return x; }
SIM_INLINE __half __hadd(__half a, __half b) { return a + b; }
SIM_INLINE __half __hsub(__half a, __half b) { return a - b; }
SIM_INLINE __half __hmul(__half a, __half b) { return a * b; }
SIM_INLINE __half __hdiv(__half a, __half b) { return a / b; }
SIM_INLINE __half __hfma(__half a, __half b, __half c) { return __half(double(a) * b + c); }
#endif

#define SIM_BITS(name, From, To) \
  SIM_INLINE To name(From from) { To to; __builtin_memcpy(&to, &from, sizeof to); return to; }
SIM_BITS(__float_as_int, float, int) SIM_BITS(__int_as_float, int, float)
SIM_BITS(__float_as_uint, float, unsigned) SIM_BITS(__uint_as_float, unsigned, float)
SIM_BITS(__double_as_longlong, double, long long) SIM_BITS(__longlong_as_double, long long, double)

// As in fmin and fmax, a NaN loses.
template <class A, class B> SIM_INLINE auto min(A a, B b) -> decltype(a + b) {
  return b < a || a != a ? b : a;
}
template <class A, class B> SIM_INLINE auto max(A a, B b) -> decltype(a + b) {
  return b > a || a != a ? b : a;
}

#define SIM_MATH1(name) \
  extern "C" double name(double) noexcept; \
  extern "C" float name##f(float) noexcept; \
  template <class T, __sim::IfFloat<T> = 0> SIM_INLINE T name(T x) { return name##f(x); }
#define SIM_MATH2(name) \
  extern "C" double name(double, double) noexcept; \
  extern "C" float name##f(float, float) noexcept; \
  template <class T, __sim::IfFloat<T> = 0> SIM_INLINE T name(T x, T y) { return name##f(x, y); }
SIM_MATH1(sqrt) SIM_MATH1(cbrt) SIM_MATH1(fabs) SIM_MATH1(erf) SIM_MATH1(erfc)
SIM_MATH1(floor) SIM_MATH1(ceil) SIM_MATH1(trunc) SIM_MATH1(round) SIM_MATH1(rint)
SIM_MATH1(exp) SIM_MATH1(exp2) SIM_MATH1(expm1)
SIM_MATH1(log) SIM_MATH1(log2) SIM_MATH1(log10) SIM_MATH1(log1p)
SIM_MATH1(sin) SIM_MATH1(cos) SIM_MATH1(tan) SIM_MATH1(asin) SIM_MATH1(acos) SIM_MATH1(atan)
SIM_MATH1(sinh) SIM_MATH1(cosh) SIM_MATH1(tanh)
SIM_MATH2(pow) SIM_MATH2(fmod) SIM_MATH2(fmin) SIM_MATH2(fmax)
SIM_MATH2(atan2) SIM_MATH2(hypot) SIM_MATH2(copysign)
extern "C" double fma(double, double, double) noexcept;
extern "C" float fmaf(float, float, float) noexcept;
SIM_INLINE double rsqrt(double x) { return 1 / sqrt(x); }
SIM_INLINE float rsqrtf(float x) { return 1 / sqrtf(x); }
SIM_INLINE float __expf(float x) { return expf(x); }
SIM_INLINE float __logf(float x) { return logf(x); }
SIM_INLINE float __sinf(float x) { return sinf(x); }
SIM_INLINE float __cosf(float x) { return cosf(x); }
template <class T> SIM_INLINE T abs(T x) {
  static_assert(sizeof(T) < 4 || T(-1) < 0, "HIP has no abs for an unsigned type");
  return x <= 0 ? 0 - x : x;
}
template <class T> SIM_INLINE bool isnan(T x) { return __builtin_isnan(x); }
template <class T> SIM_INLINE bool isinf(T x) { return __builtin_isinf(x); }
template <class T> SIM_INLINE bool isfinite(T x) { return __builtin_isfinite(x); }
`;
