/** The C++ that every code object carries to run a grid: loops, barriers and planted faults. */

import { FAULTS } from "./faults.ts";
import { GUARD } from "./guard.ts";
import { THREADS } from "./threads.ts";

export { MAX_THREADS } from "./threads.ts";

/** Compute units on each XCD. Few, so that grids sized by the device stay small. */
export const UNITS_PER_XCD = 8;

/** The most dynamic shared memory in a workgroup. */
export const MAX_SHARED_BYTES = 65_536;

const STATE = String.raw`
#define SIM_INLINE inline __attribute__((always_inline))
#define SIM_EXPORT extern "C" __attribute__((visibility("default")))
#ifdef HIP_SIM_FAULTS
#define SIM_UNWATCHED __attribute__((no_sanitize_thread, noinline))
#else
#define SIM_UNWATCHED
#endif

struct dim3 {
  unsigned x, y, z;
  SIM_INLINE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
static dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace __sim {
typedef unsigned long Word;
template <class T> struct Identity { typedef T Type; };
template <class T> using Same = typename Identity<T>::Type;
template <class T> struct FloatOnly {};
template <> struct FloatOnly<float> { typedef int Type; };
template <class T> using IfFloat = typename FloatOnly<T>::Type;

// Renamed, so that they clash with nothing that a kernel declares.
void* allocate(Word) asm("malloc");
void release(void*) asm("free");
int flush(void*) asm("fflush");
int readClock(int, long*) asm("clock_gettime");

// The members from workgroup on say where a launch that failed had got to.
struct Launch {
  dim3 grid, block;
  unsigned xcds, faultCount, regionCount;
  volatile unsigned workgroup[3], lines[2];
  volatile Word address;
};
static Launch* launched;
static unsigned xcd, unit;

alignas(256) static char dynamicShared[${MAX_SHARED_BYTES}];
struct DynamicShared {
  template <class T> SIM_INLINE operator T*() const { return reinterpret_cast<T*>(dynamicShared); }
};

static long long nanoseconds() {
  constexpr int MONOTONIC = 1;
  long time[2];
  readClock(MONOTONIC, time);
  return time[0] * 1000000000ll + time[1];
}
}
`;

const GRID = String.raw`
namespace __sim {
template <class T> SIM_INLINE T take(const char*& from) {
  union Slot { T value; SIM_INLINE Slot() {} } slot;
  __builtin_memcpy(static_cast<void*>(&slot), from, sizeof(T));
  from += sizeof(T);
  return slot.value;
}

// Runs a workgroup's threads from threadIdx on. It is a constructor because braces, unlike
// parentheses, evaluate their arguments in order.
template <auto KERNEL, class... A> struct Threads {
  SIM_INLINE Threads(A... a) {
    const dim3 size = blockDim;
    unsigned x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    for (; z < size.z; z++, y = 0) for (; y < size.y; y++, x = 0) for (; x < size.x; x++) {
      threadIdx.x = x, threadIdx.y = y, threadIdx.z = z;
      KERNEL(a...);
      if (split) return;
    }
  }
};

template <auto KERNEL, class... A> struct Entry {
  static constexpr unsigned sizes[] = {sizeof(A)..., 0};
  SIM_UNWATCHED static void plain(const char* from) { Threads<KERNEL, A...>{take<A>(from)...}; }
#ifdef HIP_SIM_FAULTS
  static void watched(const char* from) { Threads<KERNEL, A...>{take<A>(from)...}; }
#else
  static constexpr auto watched = plain;
#endif
};

struct Kernel {
  const char* name;
  const unsigned* sizes;
  Word maxThreads;
  void (*plain)(const char*), (*watched)(const char*);
};

template <auto KERNEL, class... A>
constexpr Kernel describe(void (*)(A...), const char* name, Word maxThreads) {
  typedef Entry<KERNEL, A...> E;
  return {name, E::sizes, maxThreads, E::plain, E::watched};
}

SIM_EXPORT SIM_UNWATCHED void hip_sim_launch(const Kernel* kernel, Launch* launch,
                                             const char* packed, const Fault* planted,
                                             const Region* allocations) {
  gridDim = launch->grid, blockDim = launch->block, arguments = packed, launched = launch;
  plant(planted, launch->faultCount, allocations, launch->regionCount);
  xcd = unit = 0;
  for (unsigned z = 0; z < gridDim.z; z++) for (unsigned y = 0; y < gridDim.y; y++) {
    for (unsigned x = 0; x < gridDim.x; x++) {
      blockIdx = dim3(x, y, z);
      launch->workgroup[0] = x, launch->workgroup[1] = y, launch->workgroup[2] = z;
      loop = watchWorkgroup() ? kernel->watched : kernel->plain;
      runWorkgroup();
      settle();
      if (++xcd == launch->xcds) xcd = 0, unit = (unit + 1) % ${UNITS_PER_XCD};
    }
  }
}
}
`;

/** Defines `hip_sim_launch`, and `__sim::describe` for the table of kernels. */
export const RUNTIME: string = STATE + FAULTS + THREADS + GRID + GUARD;
