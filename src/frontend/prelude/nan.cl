// The tests look at bits, which no compiler option assumes away. Each work-item notes only its first NaN.

#define __bh_is_nan(x) ((as_uint((float)(x)) & 0x7fffffffu) > 0x7f800000u)
#define __bh_has_nan(n, x) any((as_uint##n(convert_float##n(x)) & 0x7fffffffu) > 0x7f800000u)

#define __bh_nan_slot(log, launch) ((volatile __global uint*)log)[__BH_NAN_AT + launch % __BH_NAN_SLOTS]

// With no branch between a kernel's loads, a GPU can have many of them under way. Others can get a NaN that this
// work-item has loaded only at a collective, so the lean form tells them no sooner.
#define __bh_share_nan() if (__bh_unlikely(__bh->has_loaded_nan)) __bh_nan_slot(__bh->log, __bh->launch) = __bh->launch
__bh_step void __bh_own(loaded)(__bh_context* __bh, int is_nan) {
  __bh->has_loaded_nan |= is_nan;
#ifndef __BH_LEAN
  if (__bh_unlikely(is_nan)) __bh_share_nan();
#endif
}

__bh_step void __bh_own(made)(__bh_context* __bh, int is_nan, uint site, float x, float y) {
  __bh->nan_origin = is_nan ? site + 1 : __bh->nan_origin;
  __bh->nan_operands = is_nan ? upsample(as_uint(y), as_uint(x)) : __bh->nan_operands;
}

// A volatile load would split a warp as soon as its function is entered, so this stands apart.
__attribute__((noinline)) void __bh_own(note_nan)(__global uint* log, uint launch, uint key, uint object, ulong offset, ulong size,
    uint origin, ulong operands, ulong2 where) {
  if (__bh_nan_slot(log, launch) != launch) __bh_own(record)(log, launch, key, object, offset, 1, size, origin, operands, where);
}

__bh_step void __bh_own(stored)(__bh_context* __bh, int is_nan, uint site, uint object, ulong offset, ulong size) {
  if (__bh_likely(!is_nan | __bh->has_nan | __bh->has_loaded_nan)) return;
  __bh->has_nan = 1;
  __bh_own(note_nan)(__bh->log, __bh->launch, __BH_FIRST_KEY + site, object, offset, size, __bh->nan_origin, __bh->nan_operands, __bh->where);
}

#define __bh_nan_tested(site) (__bh_tell(site, 0, __bh->nan_origin, __bh->nan_operands), __bh->has_nan = 1)
