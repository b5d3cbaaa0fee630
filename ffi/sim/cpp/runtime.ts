/** The C++ that every code object carries to run a grid: loops, barriers and planted faults. */

import { FAULTS } from "./faults.ts";

/** Compute units on each XCD. Few, so that grids sized by the device stay small. */
export const UNITS_PER_XCD = 8;

/** The most threads in a workgroup. */
export const MAX_THREADS = 1024;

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

// The first thread of a workgroup to reach a barrier stays on the caller's stack and runs the rest
// as fibers. A workgroup that reaches none never leaves its plain loop.
const FIBERS = String.raw`
#if defined(__x86_64__) && !defined(HIP_SIM_UCONTEXT)
// swapcontext makes a system call at every switch.
asm(".pushsection .text\n__sim_switch:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n.popsection");
namespace __sim {
typedef void** Context;
__attribute__((visibility("hidden"))) void switchTo(Context*, const Context*) asm("__sim_switch");
SIM_INLINE void prepare(Context& context, char* stack, Word bytes, void (*entry)()) {
  constexpr int SAVED_REGISTERS = 6;
  context = reinterpret_cast<void**>(stack + bytes) - 2 - SAVED_REGISTERS;
  context[SAVED_REGISTERS] = reinterpret_cast<void*>(entry);
}
}
#else
#include <ucontext.h>
namespace __sim {
typedef ucontext_t Context;
SIM_INLINE void switchTo(Context* from, const Context* to) { swapcontext(from, to); }
SIM_UNWATCHED static void prepare(Context& context, char* stack, Word bytes, void (*entry)()) {
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = bytes;
  makecontext(&context, entry, 0);
}
}
#endif

namespace __sim {
// Not a power of two, or every stack's top would compete for the same cache sets.
constexpr Word STACK_BYTES = 256 * 1024 + 320;
struct Fiber { Context context; bool finished; };

static void (*loop)(const char*);
static const char* arguments;
static bool split;
static Fiber* fibers;
static Fiber* running;
static Context leader;
static unsigned firstFiber;

SIM_UNWATCHED static void fiberMain() {
  loop(arguments);
  running->finished = true;
  switchTo(&running->context, &leader);
}

SIM_UNWATCHED static void splitWorkgroup() {
  if (!fibers) fibers = static_cast<Fiber*>(allocate(${MAX_THREADS} * (sizeof(Fiber) + STACK_BYTES)));
  char* stacks = reinterpret_cast<char*>(fibers + ${MAX_THREADS});
  split = true;
  firstFiber = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x + 1;
  for (unsigned i = firstFiber; i < blockDim.x * blockDim.y * blockDim.z; i++) {
    fibers[i].finished = false;
    prepare(fibers[i].context, stacks + i * STACK_BYTES, STACK_BYTES, fiberMain);
  }
}

// Takes every fiber to its next barrier or its end, and says whether any is left.
SIM_UNWATCHED static bool advanceFibers() {
  bool waiting = false;
  for (unsigned i = firstFiber; i < blockDim.x * blockDim.y * blockDim.z; i++) {
    if (fibers[i].finished) continue;
    running = fibers + i;
    threadIdx = dim3(i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y);
    switchTo(&leader, &running->context);
    waiting |= !fibers[i].finished;
  }
  running = nullptr;
  return waiting;
}

SIM_UNWATCHED static void barrier() {
  if (running) return switchTo(&running->context, &leader);
  dim3 self = threadIdx;
  if (!split) splitWorkgroup();
  advanceFibers();
  threadIdx = self;
}

__attribute__((destructor)) static void releaseFibers() { release(fibers); }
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

static void* ended[5];

[[noreturn]] SIM_UNWATCHED __attribute__((noinline)) static void endThread() {
  if (running) running->finished = true, switchTo(&running->context, &leader);
  __builtin_longjmp(ended, 1);
}

SIM_UNWATCHED static bool nextThread() {
  if (++threadIdx.x == blockDim.x) threadIdx.x = 0, threadIdx.y++;
  if (threadIdx.y == blockDim.y) threadIdx.y = 0, threadIdx.z++;
  return threadIdx.z < blockDim.z;
}

SIM_UNWATCHED __attribute__((noinline)) static void runWorkgroup() {
  if (!__builtin_setjmp(ended) || (!split && nextThread())) loop(arguments);
}

struct Launch { dim3 grid, block; unsigned xcds, faultCount, regionCount; };

SIM_EXPORT SIM_UNWATCHED void hip_sim_launch(const Kernel* kernel, const Launch* launch,
                                             const char* packed, const Fault* planted,
                                             const Region* allocations) {
  gridDim = launch->grid, blockDim = launch->block, arguments = packed;
  plant(planted, launch->faultCount, allocations, launch->regionCount);
  xcd = unit = 0;
  for (unsigned z = 0; z < gridDim.z; z++) for (unsigned y = 0; y < gridDim.y; y++) {
    for (unsigned x = 0; x < gridDim.x; x++) {
      blockIdx = dim3(x, y, z), threadIdx = dim3(0, 0, 0), split = false;
      loop = watchWorkgroup() ? kernel->watched : kernel->plain;
      runWorkgroup();
      while (split && advanceFibers()) {}
      settle();
      if (++xcd == launch->xcds) xcd = 0, unit = (unit + 1) % ${UNITS_PER_XCD};
    }
  }
  flush(nullptr);
}
}
`;

/** Defines `hip_sim_launch`, and `__sim::describe` for the table of kernels. */
export const RUNTIME: string = STATE + FAULTS + FIBERS + GRID;
