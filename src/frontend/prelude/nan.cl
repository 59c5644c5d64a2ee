// The tests look at bits, which no compiler option assumes away. Each work-item notes only its first NaN.

#define __bh_is_nan(x) ((as_uint((float)(x)) & 0x7fffffffu) > 0x7f800000u)
#define __bh_has_nan(n, x) any((as_uint##n(convert_float##n(x)) & 0x7fffffffu) > 0x7f800000u)

// The bits of `has_nan`.
#define __BH_LOADED 1
#define __BH_NOTED 2

// Others can get a NaN that this work-item has loaded only at a collective, so they need not hear of it sooner.
__bh_step void __bh_own(loaded)(__bh_context* __bh, int is_nan) {
  __bh->has_nan |= is_nan ? __BH_LOADED : 0;
#if !__BH_DEFERS
  if (__bh_unlikely(is_nan)) __bh_nan_slot = __bh->launch;
#endif
}
#if __BH_DEFERS
// Whoever loads the noted NaN after this collective must not excuse it.
#define __bh_share_nan() if (__bh_unlikely(__bh->has_nan)) { \
  if (__bh_nan_slot != __bh->launch) __bh->noted_object %= __BH_UNLESS_NAN_LOADED; \
  if (__bh->has_nan & __BH_LOADED) __bh_nan_slot = __bh->launch; }
#else
#define __bh_share_nan()
#endif

__bh_step void __bh_own(made)(__bh_context* __bh, int is_nan, uint site, float x, float y) {
  __bh->nan_origin = is_nan ? site + 1 : __bh->nan_origin;
  __bh->nan_operands = is_nan ? upsample(as_uint(y), as_uint(x)) : __bh->nan_operands;
}

// A volatile load would split a warp as soon as its function is entered, so this stands apart.
__attribute__((noinline)) void __bh_own(note_nan)(__global uint* log, uint launch, uint key, uint object, ulong offset, ulong size,
    uint origin, ulong operands, ulong2 where) {
  if (__bh_nan_slot_in(log, launch) != launch) __bh_own(record)(log, launch, key, object, offset, 1, size, origin, operands, where);
}

__bh_step void __bh_own(stored)(__bh_context* __bh, int is_nan, uint site, uint object, ulong offset, ulong size) {
#if __BH_DEFERS
  __bh_own(note_if)(__bh, is_nan & !__bh->has_nan, site, object | __BH_UNLESS_NAN_LOADED, offset, size, __bh->nan_origin, __bh->nan_operands);
#else
  if (__bh_unlikely(is_nan && !__bh->has_nan)) __bh_own(note_nan)(__bh->log, __bh->launch, __BH_FIRST_KEY + site, object, offset, size, __bh->nan_origin, __bh->nan_operands, __bh->where);
#endif
  __bh->has_nan |= is_nan ? __BH_NOTED : 0;
}

#define __bh_nan_tested(site) (__bh_tell(site, 0, __bh->nan_origin, __bh->nan_operands), __bh->has_nan |= __BH_NOTED)
