// The history of shared memory, as protocol/checks/history.h lays it out.

#define __bh_bits_for(most) (64 - (uint)clz((ulong)(most)))

// Past 2^22 work-groups, two get the same number. That can hide a race, but makes none appear.
#define __bh_begin_history(plan, words) if (plan) { \
  ulong __bh_group = __bh_linear(get_group_id, get_num_groups); \
  ulong __bh_last = (ulong)get_num_groups(0) * get_num_groups(1) * get_num_groups(2) - 1; \
  __bh->regions = (__global const __bh_region*)plan + 1, __bh->history = words; \
  __bh->slot = __bh_group % plan[0] * plan[1], __bh->synchronises_sub_groups = plan[2]; \
  __bh->item = __bh_local_item, __bh->items = get_local_size(0) * get_local_size(1) * get_local_size(2); \
  __bh->group[0] = __bh_group % (1 << 22), __bh->group_bits[0] = min(__bh_bits_for(__bh_last), 22u); \
  __bh->group[1] = __bh_group / plan[0] % (1 << 22), __bh->group_bits[1] = min(__bh_bits_for(__bh_last / plan[0]), 22u); \
  __bh->gaps = __bh_last >> 22 ? __BH_TOO_LONG : 0; }
#define __bh_pass(flags) (++__bh->time, __bh->has_met = 1, __bh->fenced[0] = (flags) & ~CLK_LOCAL_MEM_FENCE ? __bh->time : __bh->fenced[0], \
    __bh->fenced[1] = (flags) & CLK_LOCAL_MEM_FENCE ? __bh->time : __bh->fenced[1])
#define __bh_end_history(site) if (__bh->gaps) __bh_tell(site, 0, 0, __bh->gaps)

// See warps.h.
#if __BH_KEEPS_WARPS
#define __bh_warp() ({ uint __bh_active; __asm__ volatile("activemask.b32 %0;" : "=r"(__bh_active) : : "memory"); __bh_active; })
#define __bh_rejoin(lanes) if (__bh->keeps_warps) __asm__ volatile("bar.warp.sync %0;" : : "r"(lanes) : "memory")
#else
#define __bh_warp() 0
#define __bh_rejoin(lanes)
#endif

typedef struct { volatile __global ulong *first, *end; __bh_region region; } __bh_cells;

// The cells of an access. For an unknown object the offset is an address, and this finds both.
__attribute__((always_inline)) __bh_cells __bh_own(cells)(__bh_context* __bh, uint how, uint* object, ulong* offset, ulong width) {
  __bh_cells cells;
  cells.first = cells.end = 0;
  if (!__bh->regions) return cells;
  if (*object == 0) {
    const __bh_range* range = how & __BH_IN_LOCAL ? __bh->all_local : __bh->all_global;
    for (uint left = how & __BH_IN_LOCAL ? __BH_LOCALS : __BH_GLOBALS; left != 0 && *object == 0; --left, ++range) {
      if (__bh_within(*range, *offset, width)) *object = range->object, *offset -= range->start;
    }
    if (*object == 0) __bh->gaps |= __BH_UNKNOWN_OBJECT;
  }
  cells.region = __bh->regions[*object];
  ulong first = (cells.region.offset + *offset) >> cells.region.granule_bits;
  ulong last = (cells.region.offset + *offset + width - 1) >> cells.region.granule_bits;
  if (last >= cells.region.cells) {
    if (cells.region.cell_words != 0) __bh->gaps |= __BH_NO_ROOM;
    return cells;
  }
  __global ulong* words = __bh->history + cells.region.first_word + (cells.region.is_local ? __bh->slot : 0);
  cells.first = words + first * cells.region.cell_words, cells.end = words + (last + 1) * cells.region.cell_words;
  return cells;
}

#if __BH_RACE
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

// An entry, from its lowest bit on: a byte of notes, whether an atomic may follow it, its site, its work-item, its
// group, and how many barriers came before it. A write's notes are a hash of its value. Reads do not race with each
// other, and nor do atomics, so there the first entry stands for all, and its notes say who else has been there.
#define __BH_OTHER_ITEMS 1
#define __BH_OTHER_GROUPS 2
#define __BH_TOLERANT_ENTRY 4
#define __BH_RELEASED 256
#define __BH_ITEM_AT (9 + __BH_SITE_BITS)
#define __BH_GROUP_AT (__BH_ITEM_AT + __BH_ITEM_BITS)
#define __bh_field(entry, at, bits) ((uint)((entry) >> (at) & ((1ul << (bits)) - 1)))
#define __bh_item_of(entry) __bh_field(entry, __BH_ITEM_AT, __BH_ITEM_BITS)
#define __bh_group_of(entry) __bh_field(entry, __BH_GROUP_AT, __bh->group_bits[is_local])
#define __bh_time_at (__BH_GROUP_AT + __bh->group_bits[is_local])

// Whether a barrier or a wait has come between an entry of this work-group's and now.
__attribute__((always_inline)) int __bh_own(is_past)(__bh_context* __bh, ulong entry, uint is_local) {
  uint item = __bh_item_of(entry), copy = item - __BH_COPY_ITEM;
  if (item >= __BH_COPY_ITEM) return __bh->copies - copy >= 64 || !(__bh->pending >> copy % 64 & 1);
  return entry >> __bh_time_at < min(__bh->fenced[is_local], ~0ul >> __bh_time_at) || entry >> __bh_time_at == ~0ul >> __bh_time_at;
}

// Adds a read or an atomic to those that a word stands for.
__attribute__((always_inline)) void __bh_own(add)(__bh_context* __bh, volatile __global ulong* word, ulong mine, uint is_local) {
  for (ulong old = *word, seen;; old = seen) {
    ulong next = old;
    if (old == 0) {
      next = mine;
    } else if (__bh_group_of(old) != __bh_group_of(mine)) {
      next = is_local ? mine : old | __BH_OTHER_GROUPS;
    } else if (__bh_own(is_past)(__bh, old, is_local) || __bh_item_of(mine) >= __BH_COPY_ITEM) {
      next = mine | (old & __BH_OTHER_GROUPS);
    } else if (__bh_item_of(old) != __bh_item_of(mine) && __bh_item_of(old) < __BH_COPY_ITEM) {
      next = old | __BH_OTHER_ITEMS;
    }
    if (next == old || (seen = atom_cmpxchg(word, old, next)) == old) return;
  }
}

// Reports a race if nothing puts the entry before this access. `notes` is zero for a write's entry.
__attribute__((noinline)) void __bh_own(judge)(__bh_context* __bh, uint site, uint how, uint object, ulong offset, ulong size,
    ulong mine, ulong entry, uint notes, uint is_local) {
  uint item = __bh_item_of(entry), bits = how & __BH_BY_COPY ? __BH_RACE_BY_COPY : 0;
  if (__bh_group_of(entry) != __bh_group_of(mine)) {
    // Its slot has been another group's.
    if (is_local && __bh_group_of(entry) > __bh_group_of(mine)) __bh->gaps |= __BH_NO_ROOM;
    if (is_local) return;
    bits |= __BH_RACE_OTHER_GROUP;
  } else if (notes & __BH_OTHER_GROUPS) {
    bits |= __BH_RACE_OTHER_GROUP | __BH_RACE_OTHER_IS_UNKNOWN;
  } else if (__bh_own(is_past)(__bh, entry, is_local)) {
    return;
  } else if (item == __bh_item_of(mine) && item < __BH_COPY_ITEM) {
    if (!(notes & __BH_OTHER_ITEMS)) return;
    bits |= __BH_RACE_OTHER_IS_UNKNOWN;
  }
  if ((entry & __BH_RELEASED) && (how & __BH_ACQUIRED)) {
    __bh->gaps |= __BH_ORDERED_BY_ATOMICS;
  } else if (__bh->synchronises_sub_groups && !(bits & __BH_RACE_OTHER_GROUP) && item / 64 == __bh_item_of(mine) / 64) {
    __bh->gaps |= __BH_IN_SUB_GROUP;
  } else {
    __bh->raced[site % __BH_RACED] = site + 1;
    if (entry >> __bh_time_at != mine >> __bh_time_at) bits |= __BH_RACE_BARRIER_BETWEEN;
    __bh_note(site, object, offset, 1, size, __bh_field(entry, 9, __BH_SITE_BITS) - 1, upsample(__bh_group_of(entry), bits | item));
  }
}

// An access enters itself before it looks at the others. So of two that come at once, one sees the other.
__attribute__((always_inline)) void __bh_own(enter)(__bh_context* __bh, uint site, uint how, uint object, ulong offset, ulong width,
    ulong size, uint hash) {
  __bh_cells cells = __bh_own(cells)(__bh, how, &object, &offset, width);
  if (cells.first == cells.end) return;
  uint is_local = cells.region.is_local, item = how & __BH_BY_COPY ? __BH_COPY_ITEM + __bh->copy : __bh->item;
  ulong time = min(__bh->time, ~0ul >> __bh_time_at);
  if (time == ~0ul >> __bh_time_at || item >> __BH_ITEM_BITS) __bh->gaps |= __BH_TOO_LONG;
  if (item >> __BH_ITEM_BITS) return;
  ulong mine = time << __bh_time_at | (ulong)__bh->group[is_local] << __BH_GROUP_AT | (ulong)item << __BH_ITEM_AT |
      (ulong)(site + 1) << 9 | (how & __BH_RELEASES ? __BH_RELEASED : 0) | (how & __BH_TOLERANT ? __BH_TOLERANT_ENTRY : hash);
  // The words are those of writes, reads and atomics.
  uint own = how & __BH_ATOMIC ? 2 : how & __BH_WRITE ? 0 : 1;
  if (own >= cells.region.race_words) return;
  for (volatile __global ulong* cell = cells.first; cell != cells.end; cell += cells.region.cell_words) {
    ulong written = 0;
    if (own == 0) {
      written = atom_xchg(cell, mine);
      if (hash != 0 && (uchar)written == hash) written = 0;
    } else {
      __bh_own(add)(__bh, cell + own, mine, is_local);
      written = cell[0];
    }
    // A site is reported once, and recording its races by the billion would take minutes.
    if (__bh->raced[site % __BH_RACED] == site + 1) continue;
    if (written != 0) __bh_own(judge)(__bh, site, how, object, offset, size, mine, written, 0, is_local);
    for (uint other = 1; other < cells.region.race_words; ++other) {
      ulong entry = other == own || (how & __BH_TOLERANT) ? 0 : cell[other];
      if (entry != 0 && !(own == 2 && (entry & __BH_TOLERANT_ENTRY)))
        __bh_own(judge)(__bh, site, how, object, offset, size, mine, entry, (uchar)entry, is_local);
    }
    offset += 1 << cells.region.granule_bits;
  }
}

__attribute__((noinline)) void __bh_own(touch)(__bh_context* __bh, uint site, uint how, uint object, ulong offset, ulong width,
    ulong size, uint hash) {
  uint lanes = __bh_warp();
  __bh_own(enter)(__bh, site, how, object, offset, width, size, hash);
  __bh_rejoin(lanes);
}

// Never zero. Values that differ in only one byte, by less than 251, have different hashes.
__attribute__((noinline)) uint __bh_own(hash)(const uchar* bytes, uint size) {
  uint hash = 0;
  for (uint i = 0; i < size; ++i) hash = (hash * 43 + bytes[i]) % 251;
  return hash + 1;
}
#define __bh_hash(value, size) ({ __typeof__(((void)0, value)) __bh_copy = value; __bh_own(hash)((const uchar*)&__bh_copy, size); })
#endif

#if __BH_INIT
// An unset value's origin is one more than the site that read or declared it, and zero for any other value.
__attribute__((always_inline)) uint __bh_own(either)(uint one, uint other) { return max(one, other); }

// A granule's last word is twice its group's turn at the slot, counted from one, plus one if it is set. It never
// falls to an earlier turn, so a group that has been overtaken can tell, and then judges nothing.
#define __bh_tag_of(cell) ((volatile __global uint*)(cell + cells.region.cell_words - 1))
#define __bh_set_tag (__bh->group[1] * 2 + 3)

__attribute__((noinline)) void __bh_own(set_local)(__bh_context* __bh, uint object, ulong offset, ulong width, uint origin) {
  uint lanes = __bh_warp();
  __bh_cells cells = __bh_own(cells)(__bh, __BH_IN_LOCAL, &object, &offset, width);
  for (volatile __global ulong* cell = cells.first; cell != cells.end && cells.region.is_local; cell += cells.region.cell_words) {
    if (origin != 0) {
      atomic_cmpxchg(__bh_tag_of(cell), __bh_set_tag, __bh_set_tag - 1);
    } else if (*__bh_tag_of(cell) < __bh_set_tag) {
      atomic_max(__bh_tag_of(cell), __bh_set_tag);
    }
  }
  __bh_rejoin(lanes);
}

// What is unset only because an unset value was stored there is put down to that value.
__attribute__((noinline)) uint __bh_own(unset_read)(__bh_context* __bh, int is_unset, uint site, uint object, ulong offset) {
  if (!is_unset) return 0;
  if (__bh->unset_stored != 0) return __bh->unset_stored;
  __bh->unset_object = object, __bh->unset_offset = offset;
  return __bh->unset_site = site + 1;
}
#define __bh_store_unset(origin) __bh->unset_stored = __bh_own(either)(__bh->unset_stored, origin)

__attribute__((noinline)) uint __bh_own(read_local)(__bh_context* __bh, uint site, uint object, ulong offset, ulong width) {
  __bh_cells cells = __bh_own(cells)(__bh, __BH_IN_LOCAL, &object, &offset, width);
  uint lanes = __bh_warp(), tag = cells.first != cells.end && cells.region.is_local ? 0 : __bh_set_tag;
  for (volatile __global ulong* cell = cells.first; cell != cells.end && tag < __bh_set_tag; cell += cells.region.cell_words)
    tag = *__bh_tag_of(cell);
  __bh_rejoin(lanes);
  if (tag > __bh_set_tag) __bh->gaps |= __BH_NO_ROOM;
  return tag < __bh_set_tag ? __bh_own(unset_read)(__bh, 1, site, object, offset) : 0;
}

// A private variable's mask has a bit for each byte that is unset. It is null if the variable is not followed.
#define __bh_each_word(step) for (ulong at = offset, next; at < offset + width; at = next) { \
    next = min((at | 63) + 1, offset + width); \
    ulong bits = ~0ul >> (64 - (next - at)) << at % 64; \
    step; }

__attribute__((noinline)) void __bh_own(set_private)(ulong* mask, ulong offset, ulong width, uint origin) {
  if (mask) __bh_each_word(mask[at / 64] = origin != 0 ? mask[at / 64] | bits : mask[at / 64] & ~bits)
}

__attribute__((noinline)) uint __bh_own(read_private)(__bh_context* __bh, uint site, uint object, const ulong* mask, ulong offset, ulong width) {
  if (!mask) return 0;
  __bh_each_word(if (~mask[at / 64] & bits) return 0)
  return __bh_own(unset_read)(__bh, 1, site, object, offset);
}

__attribute__((noinline)) void __bh_own(use)(__bh_context* __bh, uint site, uint origin) {
  if (origin != 0) __bh_note(origin - 1, origin == __bh->unset_site ? __bh->unset_object : 0, __bh->unset_offset, 0, 0, site, 0);
}
#endif

// The work-items share the elements of an asynchronous copy.
__attribute__((noinline)) void __bh_own(copy)(__bh_context* __bh, uint site, uint how, uint object, ulong offset, ulong width,
    ulong stride, ulong count) {
  __bh->has_met = 1;
  for (ulong i = __bh->item; __bh->regions && i < count; i += __bh->items) {
#if __BH_RACE
    __bh_own(touch)(__bh, site, how | __BH_BY_COPY, object, offset + i * stride * width, width, 0, 0);
#endif
#if __BH_INIT
    if ((how & __BH_WRITE) && (how & __BH_IN_LOCAL)) __bh_own(set_local)(__bh, object, offset + i * width, width, 0);
#endif
  }
}

// All steps before a load from a buffer. A GPU's compiler takes far longer over a call for each.
__attribute__((noinline)) int __bh_own(visit)(__bh_context* __bh, uint flags_site, uint race_site, uint init_site, uint how,
    int is_good, uint site, uint object, ulong offset, ulong width, ulong size, uint is_misaligned) {
  uint lanes = __bh_warp();
  if (__bh_test(is_good, site, object, offset, width, size, is_misaligned)) {
    __bh_own(permit)(__bh, flags_site, object, 0);
#if __BH_RACE
    __bh_own(touch)(__bh, race_site, how, object, offset, width, 0, 0);
#endif
#if __BH_INIT
    __bh_own(need_written)(__bh, init_site, object, offset, width, size, (how & __BH_COPIED) != 0);
#endif
  }
  __bh_rejoin(lanes);
  return is_good;
}
