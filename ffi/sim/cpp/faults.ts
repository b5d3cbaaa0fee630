/** The C++ that makes a kernel's accesses suffer planted faults. ../planted.ts does the rest. */

import { KINDS, LINE_BYTES, OPS } from "../faults.ts";

/**
 * ThreadSanitizer's instrumentation announces each access just before it happens. These hooks stand
 * in for its library. A store is spoiled once it must have landed; for a load, memory itself is
 * spoiled, and put right at the next hook.
 */
export const FAULTS: string = String.raw`
namespace __sim {
enum Kind : Word { ${KINDS.map((kind) => `${kind}Fault`).join(", ")} };
enum Op : Word { ${OPS.map((op) => `${op}Op`).join(", ")} };
constexpr Word ANY = ~0ul, LINE = ${LINE_BYTES};
struct Fault { Kind kind; Op op; Word xcd, width, every, at, to, bit, value, odds, seed; unsigned* draws; };
// late has 0x100 | value for each byte that is held back.
struct Region { Word start, end, isFaulty; unsigned short* late; };

#ifdef HIP_SIM_FAULTS
static const Fault *faults, *faultsEnd;
static const Region *regions, *regionsEnd, *recent;
static unsigned watchedWidths[atomicOp + 1];
static bool followsMemory;

struct Access {
  const Region* region;  // null once settled
  unsigned char* at;
  Word width;
  unsigned drop, late;
  unsigned char old[16], flip[16];
  SIM_INLINE Word offset() const { return Word(at) - region->start; }
};
static Access stored, loaded;

SIM_UNWATCHED static const Region* regionOf(Word address) {
  if (recent && address >= recent->start && address < recent->end) return recent;
  for (const Region *low = regions, *high = regionsEnd; low < high;) {
    const Region* middle = low + (high - low) / 2;
    if (address < middle->start) high = middle;
    else if (address >= middle->end) low = middle + 1;
    else return recent = middle;
  }
  return nullptr;
}

SIM_UNWATCHED static bool strikes(const Fault& fault) {
  unsigned x = ++*fault.draws * 0x9e3779b9 + fault.seed * 0x632be5ab;
  x = (x ^ x >> 16) * 0x85ebca6b;
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return (x ^ x >> 16) < fault.odds;
}

// Notes the old bytes, and what the faults will do to each.
SIM_UNWATCHED static void inspect(Access& access, Op op, void* at, Word width) {
  const Region* region = regionOf(Word(at));
  if (!region || width > region->end - Word(at) || (op == atomicOp && !region->isFaulty)) return;
  access = {region, static_cast<unsigned char*>(at), width};
  bool isHit = false;
  for (const Fault* fault = faults; fault < faultsEnd && width <= 16; fault++) {
    if (fault->kind > lateFault || fault->op != op) continue;
    if ((fault->xcd != ANY && fault->xcd != xcd) || (fault->width != ANY && fault->width != width)) continue;
    bool drawn = false;
    for (Word i = 0, offset = access.offset(); i < width; i++, offset++) {
      if (fault->at != ANY ? offset != fault->at : offset / LINE % fault->every) continue;
      if (!drawn && !strikes(*fault)) break;
      isHit = drawn = true;
      access.old[i] = access.at[i];
      if (fault->kind == flipFault) access.flip[i] ^= 1 << fault->bit;
      else (fault->kind == dropFault ? access.drop : access.late) |= 1 << i;
    }
  }
  if (!isHit && !followsMemory) access.region = nullptr;
}

SIM_UNWATCHED static void mirror(Word line, Word twin) {
  for (Word i = 0; i < stored.width; i++) {
    if (stored.offset() + i - line < LINE) stored.at[i + twin - line] = stored.at[i];
  }
}

SIM_UNWATCHED static void settleStore() {
  const Region& region = *stored.region;
  Word offset = stored.offset();
  for (Word i = 0; i < stored.width; i++) {
    if (region.late) region.late[offset + i] = 0;
    if (i >= 16) continue;
    stored.at[i] ^= stored.flip[i];
    if ((stored.late & ~stored.drop) >> i & 1) region.late[offset + i] = 0x100 | stored.at[i];
    if ((stored.late | stored.drop) >> i & 1) stored.at[i] = stored.old[i];
  }
  for (const Fault* fault = faults; fault < faultsEnd && region.isFaulty; fault++) {
    if (fault->kind == stuckFault && fault->at - offset < stored.width) {
      unsigned char& byte = stored.at[fault->at - offset];
      byte = (byte & ~(1 << fault->bit)) | fault->value << fault->bit;
    }
    Word size = region.end - region.start;
    if (fault->kind == aliasFault && fault->at + LINE <= size && fault->to + LINE <= size) {
      mirror(fault->at, fault->to), mirror(fault->to, fault->at);
    }
  }
  stored.region = nullptr;
}

SIM_UNWATCHED static void settleLoad() {
  for (Word i = 0; i < loaded.width; i++) {
    if (i < 16 && (loaded.flip[i] || loaded.drop >> i & 1)) loaded.at[i] = loaded.old[i];
    unsigned short* late = loaded.region->late ? loaded.region->late + loaded.offset() + i : nullptr;
    if (late && *late) loaded.at[i] = *late, *late = 0;
  }
  loaded.region = nullptr;
}

SIM_INLINE void settle() {
  if (loaded.region) settleLoad();
  if (stored.region) settleStore();
}

SIM_INLINE bool isWatched(Op op, Word width) {
  return followsMemory || (width <= 16 && watchedWidths[op] >> width & 1);
}

SIM_INLINE void beforeStore(void* at, Word width, Op op = storeOp) {
  settle();
  if (isWatched(op, width)) inspect(stored, op, at, width);
}

SIM_INLINE void beforeAtomic(void* at, Word width) { beforeStore(at, width, atomicOp); }

// Whether a load would see the store, at its own address or through an alias.
SIM_UNWATCHED static bool seesStore(Word at, Word width) {
  Word distance = at - Word(stored.at) + width - 1, reach = width + stored.width - 1;
  for (const Fault* fault = faults; fault < faultsEnd; fault++) {
    Word shift = fault->to - fault->at;
    bool isThere = stored.offset() - fault->at < LINE || stored.offset() - fault->to < LINE;
    if (fault->kind == aliasFault && isThere && (distance + shift < reach || distance - shift < reach)) return true;
  }
  return distance < reach;
}

// A struct copy announces its store and then its load, so only a load of the same bytes proves
// that the store is over.
SIM_INLINE void beforeLoad(void* at, Word width) {
  if (loaded.region) settleLoad();
  if (stored.region && seesStore(Word(at), width)) settleStore();
  if (!isWatched(loadOp, width)) return;
  inspect(loaded, loadOp, at, width);
  for (Word i = 0; loaded.region && i < width && i < 16; i++) {
    loaded.at[i] = loaded.drop >> i & 1 ? 0 : loaded.at[i] ^ loaded.flip[i];
  }
}

SIM_INLINE void plant(const Fault* list, unsigned count, const Region* first, unsigned length) {
  faults = list, faultsEnd = list + count;
  regions = first, regionsEnd = first + length, recent = stored.region = loaded.region = nullptr;
}

SIM_INLINE bool watchWorkgroup() {
  followsMemory = watchedWidths[storeOp] = watchedWidths[loadOp] = watchedWidths[atomicOp] = 0;
  for (const Fault* fault = faults; fault < faultsEnd; fault++) {
    followsMemory |= fault->kind >= lateFault;
    if (fault->kind > lateFault || (fault->xcd != ANY && fault->xcd != xcd)) continue;
    watchedWidths[fault->op] |= fault->width == ANY ? ~0 : 1 << fault->width;
  }
  return followsMemory || watchedWidths[storeOp] || watchedWidths[loadOp] || watchedWidths[atomicOp];
}

#define SIM_HOOK extern "C" __attribute__((used)) SIM_UNWATCHED
#define SIM_HOOKS(width) \
  SIM_HOOK void __tsan_write##width(void* at) { beforeStore(at, width); } \
  SIM_HOOK void __tsan_read##width(void* at) { beforeLoad(at, width); } \
  SIM_HOOK void __tsan_unaligned_write##width(void* at) { beforeStore(at, width); } \
  SIM_HOOK void __tsan_unaligned_read##width(void* at) { beforeLoad(at, width); }
SIM_HOOKS(1) SIM_HOOKS(2) SIM_HOOKS(4) SIM_HOOKS(8) SIM_HOOKS(16)
SIM_HOOK void __tsan_write_range(void* at, long width) { beforeStore(at, width); }
SIM_HOOK void __tsan_read_range(void* at, long width) { beforeLoad(at, width); }
SIM_HOOK void __tsan_init() {}
SIM_HOOK void __tsan_func_entry(void*) {}
SIM_HOOK void __tsan_func_exit(void*) {}
#ifdef __clang__
void* moveBytes(void*, const void*, Word) asm("memmove");
void* setBytes(void*, int, Word) asm("memset");
SIM_HOOK void* __tsan_memmove(void* to, const void* from, Word width) {
  return beforeStore(to, width), beforeLoad(const_cast<void*>(from), width), moveBytes(to, from, width);
}
SIM_HOOK void* __tsan_memcpy(void* to, const void* from, Word width) {
  return __tsan_memmove(to, from, width);
}
SIM_HOOK void* __tsan_memset(void* to, int value, Word width) {
  return beforeStore(to, width), setBytes(to, value, width);
}
#endif
#else
SIM_INLINE void settle() {}
SIM_INLINE void beforeAtomic(void*, Word) {}
SIM_INLINE void plant(const Fault*, unsigned, const Region*, unsigned) {}
SIM_INLINE bool watchWorkgroup() { return false; }
#endif
}
`;
