/** The C++ that lets a workgroup's threads wait for each other, at barriers and in wavefronts. */

/** The most threads in a workgroup. */
export const MAX_THREADS = 1024;

const CONTEXTS = String.raw`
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
`;

// The first thread of a workgroup to wait stays on the caller's stack as the leader, and runs the
// rest as fibers. A workgroup in which none waits never leaves its plain loop.
const SCHEDULER = String.raw`
namespace __sim {
// Not a power of two, or every stack's top would compete for the same cache sets.
constexpr Word STACK_BYTES = 256 * 1024 + 320;
constexpr unsigned LANES = 64;
enum State : unsigned char { READY, AT_BARRIER, IN_WAVEFRONT, FINISHED };

// What a thread brings to a barrier, shuffle or vote, and what it takes away.
struct Thread {
  Context context;
  unsigned site, line, source;
  Word mask, offered, received, active;
};

static void (*loop)(const char*);
static const char* arguments;
static bool split;
static Thread* threads;
static State states[${MAX_THREADS}];
static unsigned leader, current, threadCount;

SIM_INLINE unsigned threadNumber() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

SIM_UNWATCHED static void fiberMain() {
  loop(arguments);
  states[current] = FINISHED;
  switchTo(&threads[current].context, &threads[leader].context);
}

SIM_UNWATCHED static void splitWorkgroup() {
  if (!threads) threads = static_cast<Thread*>(allocate(${MAX_THREADS} * (sizeof(Thread) + STACK_BYTES)));
  char* stacks = reinterpret_cast<char*>(threads + ${MAX_THREADS});
  split = true;
  current = leader = threadNumber();
  threadCount = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned i = 0; i < threadCount || i % LANES; i++) {
    states[i] = i < leader || i >= threadCount ? FINISHED : READY;
  }
  for (unsigned i = leader + 1; i < threadCount; i++) {
    prepare(threads[i].context, stacks + i * STACK_BYTES, STACK_BYTES, fiberMain);
  }
}

#define SIM_FOR_LANES(lane, mask) \
  for (Word rest = mask, lane; rest && (lane = __builtin_ctzl(rest), true); rest &= rest - 1)

// A source of LANES asks for the ballot of what was offered. An absent lane gives 0, as on a GPU.
SIM_UNWATCHED static void exchange(unsigned first, Word group) {
  Thread* lanes = threads + first;
  Word ballot = 0;
  SIM_FOR_LANES(l, group) ballot |= Word(lanes[l].offered != 0) << l;
  SIM_FOR_LANES(l, group) {
    unsigned source = lanes[l].source;
    lanes[l].received = source == LANES ? ballot : group >> source & 1 ? lanes[source].offered : 0;
    lanes[l].active = group;
    states[first + l] = READY;
  }
}

// Lanes go on together if all wait at one place, or if their mask names just who is there. Anything
// else depends on how a GPU's compiler brings branches together again, and is not guessed.
SIM_UNWATCHED static bool releaseWavefront(unsigned first) {
  Thread* lanes = threads + first;
  Word waiting = 0, live = 0;
  for (Word l = 0; l < LANES; l++) {
    waiting |= Word(states[first + l] == IN_WAVEFRONT) << l, live |= Word(states[first + l] != FINISHED) << l;
  }
  if (!waiting) return false;
  const Thread *one = lanes + __builtin_ctzl(waiting), *other = nullptr;
  SIM_FOR_LANES(l, waiting) if (lanes[l].site != one->site || lanes[l].mask != one->mask) other = lanes + l;
  if (!other) return exchange(first, waiting), true;
  SIM_FOR_LANES(l, waiting) {
    Word group = 0;
    SIM_FOR_LANES(peer, waiting) group |= Word(lanes[peer].mask == lanes[l].mask) << peer;
    if (group == (lanes[l].mask & live)) return exchange(first, group), true;
  }
  launched->lines[0] = one->line, launched->lines[1] = other->line;
  __builtin_trap();
}

SIM_UNWATCHED static bool releaseBarrier() {
  Word count = 0, present = 0;
  for (unsigned i = leader; i < threadCount; i++) if (states[i] == AT_BARRIER) count += threads[i].offered, present++;
  for (unsigned i = leader; i < threadCount; i++) {
    if (states[i] == AT_BARRIER) states[i] = READY, threads[i].received = count, threads[i].active = present;
  }
  return present;
}

// Runs the fibers until the leader can go on, or until every thread has finished.
SIM_UNWATCHED static void runFibers() {
  for (bool released = true; released && states[leader] != READY;) {
    for (unsigned i = leader + 1; i < threadCount; i++) {
      if (states[i] != READY) continue;
      current = i;
      threadIdx = dim3(i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y);
      switchTo(&threads[leader].context, &threads[i].context);
    }
    released = false;
    for (unsigned first = 0; first < threadCount; first += LANES) released |= releaseWavefront(first);
    released = released || releaseBarrier();
  }
  current = leader;
}

SIM_UNWATCHED static const Thread& wait(State state, Word offered, unsigned source = 0, Word mask = 0,
                                        unsigned site = 0, unsigned line = 0) {
  if (!split) splitWorkgroup();
  Thread& self = threads[current];
  self.offered = offered, self.source = source, self.mask = mask, self.site = site, self.line = line;
  states[current] = state;
  if (current != leader) return switchTo(&self.context, &threads[leader].context), self;
  dim3 index = threadIdx;
  runFibers();
  threadIdx = index;
  return self;
}

SIM_UNWATCHED static void runWorkgroup() {
  threadIdx = dim3(0, 0, 0), split = false;
  loop(arguments);
  if (split) states[leader] = FINISHED, runFibers();
}

__attribute__((destructor)) static void releaseFibers() { release(threads); }
}
`;

const BUILT_INS = String.raw`
namespace __sim {
// One place in the source where a wavefront shuffles or votes.
struct Site {
  unsigned id, line;
  Word mask = 0;

  template <class M> SIM_INLINE Site among(M lanes) const {
    static_assert(sizeof(M) == 8, "a wavefront has 64 lanes, so HIP wants a 64-bit mask such as ~0ull");
    return {id, line, Word(lanes)};
  }
  SIM_INLINE const Thread& meet(Word offered, unsigned source) const {
    return wait(IN_WAVEFRONT, offered, source, mask, id, line);
  }
  template <class T> SIM_INLINE auto from(unsigned source, T value) const {
    auto promoted = value * 1;
    Word bits = 0;
    __builtin_memcpy(&bits, &promoted, sizeof promoted);
    __builtin_memcpy(&promoted, &meet(bits, source % LANES).received, sizeof promoted);
    return promoted;
  }
  template <class T> SIM_INLINE auto shuffle(T value, int source, int width = LANES) const {
    return from((source & (width - 1)) + (threadNumber() % LANES & -width), value);
  }
  template <class T> SIM_INLINE auto up(T value, unsigned delta, int width = LANES) const {
    unsigned self = threadNumber() % LANES;
    return from(delta > self % width ? self : self - delta, value);
  }
  template <class T> SIM_INLINE auto down(T value, unsigned delta, int width = LANES) const {
    unsigned self = threadNumber() % LANES;
    return from(self % width + delta >= unsigned(width) ? self : self + delta, value);
  }
  template <class T> SIM_INLINE auto butterfly(T value, int bits, int width = LANES) const {
    int self = threadNumber() % LANES;
    return from((self ^ bits) >= ((self + width) & -width) ? self : self ^ bits, value);
  }
  SIM_INLINE unsigned long long ballot(int vote) const { return meet(vote, LANES).received; }
  SIM_INLINE int any(int vote) const { return ballot(vote) != 0; }
  SIM_INLINE int all(int vote) const { return ballot(!vote) == 0; }
  template <class M = Word> SIM_INLINE void synchronize(M lanes = ~0ul) const { among(lanes).ballot(0); }
};
}

#define SIM_SITE __sim::Site{__COUNTER__, __LINE__}
${
  Object.entries({
    shfl: "shuffle",
    shfl_up: "up",
    shfl_down: "down",
    shfl_xor: "butterfly",
    ballot: "ballot",
    any: "any",
    all: "all",
  }).map(([name, method]) =>
    `#define __${name}(...) SIM_SITE.${method}(__VA_ARGS__)\n` +
    `#define __${name}_sync(mask, ...) SIM_SITE.among(mask).${method}(__VA_ARGS__)`
  ).join("\n")
}
#define __activemask() SIM_SITE.ballot(1)
#define __syncwarp(...) SIM_SITE.synchronize(__VA_ARGS__)

// As in HIP 7, this is no constant.
static constexpr struct { SIM_INLINE operator int() const { return __sim::LANES; } } warpSize{};
SIM_INLINE unsigned __lane_id() { return __sim::threadNumber() % __sim::LANES; }

SIM_INLINE int __syncthreads_count(int vote) { return __sim::wait(__sim::AT_BARRIER, vote != 0).received; }
SIM_INLINE int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
SIM_INLINE int __syncthreads_and(int vote) { return !__syncthreads_or(!vote); }
SIM_INLINE void __syncthreads() { __syncthreads_count(0); }
`;

/** Defines `__sim::runWorkgroup`, and HIP's barriers, shuffles and votes. */
export const THREADS: string = CONTEXTS + SCHEDULER + BUILT_INS;
