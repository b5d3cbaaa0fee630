/** The C++ that turns a kernel's crash into a result. */

/**
 * Defines `hip_sim_guard`, which makes a launch and returns the signal that ended it, or 0. Its
 * handlers stay for good, so a process uses one copy, which it never unloads.
 */
export const GUARD: string = String.raw`
namespace __sim {
struct SignalInfo { int number, error, code; Word address; };
typedef void (*Handler)(int, SignalInfo*, Word*);
struct Action { Handler handler; Word blocked[16]; int flags; void* restorer; };
int setAction(int, const Action*, Action*) asm("sigaction");
int raiseSignal(int) asm("raise");

struct Guard { void* exit[5]; Launch* launch; volatile int signal; };
static __thread Guard* guard;
static Action previous[12];

SIM_UNWATCHED __attribute__((noinline)) static void leaveKernel() { __builtin_longjmp(guard->exit, 1); }

SIM_UNWATCHED static void onSignal(int signal, SignalInfo* info, Word* context) {
  if (!guard || info->code <= 0) {
    if (Word(previous[signal].handler) > 1) return previous[signal].handler(signal, info, context);
    setAction(signal, previous + signal, nullptr);
    return void(raiseSignal(signal));
  }
  // The processor gives no address when it is outside the address space altogether.
  constexpr int FROM_KERNEL = 0x80;
  guard->signal = signal, guard->launch->address = info->code == FROM_KERNEL ? ~0ul : info->address;
#ifdef __x86_64__
  // Only returning from a handler restores the protection keys, which V8 relies on.
  constexpr int RSP = 20, RIP = 21;
  context[RSP] = (Word(guard) - 4096) / 16 * 16 - 8, context[RIP] = Word(leaveKernel);
#else
  leaveKernel();
#endif
}

SIM_EXPORT SIM_UNWATCHED int hip_sim_guard(decltype(hip_sim_launch)* run, const Kernel* kernel, Launch* launch,
                                           const char* packed, const Fault* planted, const Region* allocations) {
  constexpr int SIGINFO = 4, ONSTACK = 0x08000000, NODEFER = 0x40000000;
  static volatile bool installed;
  if (!installed) {
    const Action action = {onSignal, {}, SIGINFO | ONSTACK | NODEFER, nullptr};
    const int signals[] = {4, 5, 7, 8, 11};  // SIGILL, SIGTRAP, SIGBUS, SIGFPE and SIGSEGV
    for (int signal : signals) {
      Action old;
      setAction(signal, &action, &old);
      if (old.handler != onSignal) previous[signal] = old;  // Another thread may have been first.
    }
    installed = true;
  }
  Guard mine = {{}, launch, 0};
  guard = &mine;
  if (!__builtin_setjmp(mine.exit)) run(kernel, launch, packed, planted, allocations);
  guard = nullptr;
  flush(nullptr);
  return mine.signal;
}
}
`;
