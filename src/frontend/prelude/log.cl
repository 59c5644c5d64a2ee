// The state of a work-item's checks, and its way to the FaultLog. prelude.cpp defines the names in capitals.

#define __BH_RACED 32

typedef struct { ulong start, size; uint object; } __bh_range;
typedef struct { ulong first_word, cells, offset; ushort granule_bits, race_words, cell_words, is_local; } __bh_region;

// Every function gets a pointer to this, as `__bh`.
typedef struct {
  __global uint* log;
  uint launch;
  ulong forbids[2];  // Reads, and writes.
  uint first_object, objects, forbidden;
  ulong2 where;
  // For pointers whose origin is unknown.
  __bh_range all_global[__BH_GLOBALS + 1], all_local[__BH_LOCALS + 1], all_private[__BH_PRIVATES + 1];
  // The bounds of the pointer that a function has returned.
  __global char* returned_global;
  __local char* returned_local;
  __constant char* returned_constant;
  char* returned_other;
  ulong returned_size;
  uint returned_object;
#if __BH_INIT
  __global uchar* shadow[__BH_POINTERS + 1];
  ulong shadow_at[__BH_POINTERS + 1];
#endif
#if __BH_NAN
  uint has_nan, has_loaded_nan, nan_origin;
  ulong nan_operands;
#endif
#if __BH_RACE
  volatile __local ulong* marks;
  uint meetings, idle, copies, last_copy, copy;
  ulong pending;
#endif
#if __BH_THOROUGH
  __global const __bh_region* regions;
  __global ulong* history;
  ulong slot, time;
  uint raced[__BH_RACED];  // Sites at which this work-item has raced, plus one.
  uint item, items, gaps, has_met, synchronises_sub_groups, keeps_warps;
  // Each for global, and then for local memory.
  ulong fenced[2];
  uint group[2], group_bits[2];
  ulong* returned_unset;
  uint unset_arguments[__BH_MOST_UNSET_ARGUMENTS], unset_result, unset_site, unset_object, unset_stored;
  ulong unset_offset;
#endif
} __bh_context;

#define __bh_all_fences (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
// The thorough form runs seldom, so it should be quick to build. That takes few branches.
#if __BH_THOROUGH
#define __bh_step __attribute__((noinline))
#else
#define __bh_step __attribute__((always_inline))
#endif
#define __bh_likely(x) __builtin_expect(!!(x), 1)
#define __bh_unlikely(x) __builtin_expect(!!(x), 0)
#define __bh_slot(object) ((uint)(object) - __bh->first_object)
#define __bh_linear(id, size) (((ulong)(id(2)) * size(1) + (id(1))) * size(0) + (id(0)))
#define __bh_from_offset(axis) get_global_id(axis) - get_global_offset(axis)
#define __bh_local_item ((uint)__bh_linear(get_local_id, get_local_size))
#define __bh_here (ulong2)(__bh_linear(__bh_from_offset, get_global_size), \
    (ulong)get_local_size(0) | (ulong)get_local_size(1) << 16 | (ulong)get_local_size(2) << 32)

// A float's bits order magnitudes of any size in 31 bits, for an atomic that every device has.
__attribute__((noinline)) void __bh_own(record)(__global uint* log, uint launch, uint key, uint object, ulong offset,
    ulong width, ulong size, uint cause, ulong operands, ulong2 where) {
#if !__BH_INLINES_USERS_OF_IDS
  where = __bh_here;
#endif
  ulong past = offset + width > size ? offset + width - size : offset;
  uint rank = (long)offset < 0 ? as_uint((float)(0 - offset)) : ~as_uint((float)past);
  uint reach = 64 - clz((long)offset < 0 ? 0 - offset : past);
  uint slot = key * 2654435761u >> 16;
  for (uint tries = 0; tries < __BH_PLACES; ++tries, ++slot) {
    volatile __global uint* place = log + __BH_PLACES_AT + slot % __BH_PLACES * __BH_PLACE_WORDS;
    uint owner = place[0] != 0 ? place[0] : atomic_cmpxchg(place, 0, key);
    if (owner != 0 && owner != key) continue;
    if (place[1] < 0xF0000000u) atomic_inc(place + 1);
    int is_best = place[2] < rank && atomic_max(place + 2, rank) < rank;
    is_best |= place[3] < reach && atomic_max(place + 3, reach) < reach;
    uint index = slot % __BH_PLACES;
    if (owner == 0) {
      atomic_inc(log);
    } else {
      index = is_best ? __BH_PLACES + atomic_inc(log + 1) : ~0u;
    }
    if (index < __BH_RECORDS) {
      __global ulong* record = (__global ulong*)(log + __BH_RECORDS_AT) + index * __BH_RECORD_WORDS;
      *record++ = key, *record++ = rank, *record++ = reach, *record++ = launch;
      *record++ = object, *record++ = offset, *record++ = size, *record++ = cause, *record++ = operands;
      *record++ = where.x, *record++ = where.y;
    }
    return;
  }
}

#define __bh_note(site, object, offset, width, size, cause, operands) \
  __bh_own(record)(__bh->log, __bh->launch, __BH_FIRST_KEY + site, object, offset, width, size, cause, operands, __bh->where)
#define __bh_tell(site, object, cause, operands) __bh_note(site, object, 0, 0, 0, cause, operands)

#if __BH_INLINES_USERS_OF_IDS
#define __bh_begin(first, count) __bh->first_object = first, __bh->objects = count, __bh->where = __bh_here
#else
#define __bh_begin(first, count) __bh->first_object = first, __bh->objects = count
#endif
