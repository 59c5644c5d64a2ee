// The shadows of buffers, as protocol/checks/shadow.h lays them out.

__attribute__((noinline)) void __bh_own(mark)(__global uchar* shadow, ulong at, ulong width) {
  for (ulong end = at + width, next; at < end; at = next) {
    next = min((at | 3) + 1, end);
    uint bits = ((1u << (uint)(next - at)) - 1) << (uint)(at % 4);
    if (bits == __BH_UNWRITTEN) {
      shadow[at / 4] = 0;
    } else if (shadow[at / 4] & bits) {
      atomic_and((__global uint*)shadow + at / 16, ~(bits << (uint)(at / 4 % 4 * 8)));
    }
  }
}

// Only a read whose bytes are all unwritten counts. They are then marked, so that they are slow only once.
__attribute__((noinline)) int __bh_own(is_unwritten)(__global uchar* shadow, ulong at, ulong width) {
  for (ulong byte = at; byte < at + width; ++byte) {
    if ((shadow[byte / 4] >> byte % 4 & 1) == 0) return 0;
  }
  __bh_own(mark)(shadow, at, width);
  return 1;
}

#ifdef __BH_LEAN
#define __bh_may_have_shadow(object) 0
#else
#define __bh_may_have_shadow(object) (__bh_slot(object) < __bh->objects)
#endif
#define __bh_shadow_of(object) (__bh_may_have_shadow(object) ? __bh->shadow[__bh_slot(object)] : (__global uchar*)0)
#define __bh_shadow_offset(object, offset) ((__bh->shadow_at[__bh_slot(object)] & ~__BH_PADDED) + (offset))

__bh_step void __bh_own(need_written)(__bh_context* __bh, uint site, uint object, ulong offset, ulong width, ulong size, int is_copied) {
  if (!__bh_may_have_shadow(object)) return;
  __global uchar* shadow = __bh->shadow[__bh_slot(object)];
  if (!shadow || (is_copied && __bh->shadow_at[__bh_slot(object)] & __BH_PADDED)) return;
  ulong at = __bh_shadow_offset(object, offset);
  if (__bh_unlikely(shadow[at / 4] >> at % 4 & 1) && __bh_own(is_unwritten)(shadow, at, width)) __bh_bad(site, object, offset, width, size, 0);
}

__bh_step void __bh_own(mark_bytes)(__bh_context* __bh, uint object, ulong offset, ulong width) {
  __global uchar* shadow = __bh_shadow_of(object);
  if (shadow) __bh_own(mark)(shadow, __bh_shadow_offset(object, offset), width);
}

// For a write of whole words.
__bh_step void __bh_own(mark_words)(__bh_context* __bh, uint object, ulong offset, uint words) {
  __global uchar* shadow = __bh_shadow_of(object);
  for (uint word = 0; shadow && word < words; ++word) shadow[__bh_shadow_offset(object, offset) / 4 + word] = 0;
}
