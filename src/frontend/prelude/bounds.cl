// Tests of accesses to buffers, variables and images.

#define __bh_fits(offset, width, size) ((ulong)(offset) < ((size) > (width) - 1 ? (size) - ((width) - 1) : 0))
#define __bh_bad(site, object, offset, width, size, is_misaligned) (__bh_note(site, object, offset, width, size, is_misaligned, 0), 0)
#ifdef __BH_LEAN
#define __bh_test(is_good, site, object, offset, width, size, is_misaligned) 1
#elif __BH_THOROUGH
__bh_step int __bh_own(test)(__bh_context* __bh, int is_good, uint site, uint object, ulong offset, ulong width, ulong size, uint is_misaligned) {
  return is_good || __bh_bad(site, object, offset, width, size, is_misaligned);
}
#define __bh_test(is_good, site, object, offset, width, size, is_misaligned) \
  __bh_own(test)(__bh, is_good, site, object, offset, width, size, is_misaligned)
#else
#define __bh_test(is_good, site, object, offset, width, size, is_misaligned) \
  (__bh_likely(is_good) || __bh_bad(site, object, offset, width, size, is_misaligned))
#endif
#define __bh_keep(range, first, bytes, number) (range).start = (size_t)(first), (range).size = bytes, (range).object = number
#define __bh_within(range, address, width) __bh_fits((address) - (range).start, width, (range).size)

__attribute__((noinline)) int __bh_own(in_svm)(__global uint* log, ulong address, ulong width) {
  for (__global ulong* range = (__global ulong*)(log + __BH_SVM_AT); range[1] != 0; range += 2) {
    if (__bh_fits(address - range[0], width, range[1])) return 1;
  }
  return 0;
}

#if __BH_PRIVATES
// Variables lie side by side, so the access must stay in the one that the pointer itself leads into.
__attribute__((noinline)) int __bh_own(in_private)(__bh_context* __bh, uint site, ulong pointer, ulong offset, ulong width) {
  const __bh_range* left = 0;
  for (const __bh_range* range = __bh->all_private; range != __bh->all_private + __BH_PRIVATES; ++range) {
    if (range->size == 0 || pointer - range->start > range->size) continue;
    if (__bh_within(*range, pointer + offset, width)) return 1;
    if (!left || pointer - range->start < range->size) left = range;
  }
  return !left || __bh_bad(site, left->object, pointer + offset - left->start, width, left->size, 0);
}
#define __bh_in_private(site, pointer, offset, width) __bh_own(in_private)(__bh, site, (size_t)(char*)pointer, offset, width)
#else
#define __bh_in_private(site, pointer, offset, width) 1
#endif

// An access against a buffer's flags does no harm, so it is only noted as the kernel ends. That spares it a branch.
__bh_step void __bh_own(permit)(__bh_context* __bh, uint site, uint object, uint is_write) {
#ifndef __BH_LEAN
  uint slot = __bh_slot(object);
  __bh->forbidden = (slot < 64) & __bh->forbids[is_write] >> slot ? (site + 1) << 7 | slot << 1 | is_write : __bh->forbidden;
#endif
}
#define __bh_end_permits() if (__bh_unlikely(__bh->forbidden)) \
    __bh_note((__bh->forbidden >> 7) - 1, __bh->first_object + (__bh->forbidden >> 1 & 63), 0, 0, 0, __bh->forbidden & 1, 0)

// `pixel` and `size` are int4.
#define __bh_is_inside(pixel, size) ((uint)pixel.x < (uint)size.x && (uint)pixel.y < (uint)size.y && (uint)pixel.z < (uint)size.z)
#define __bh_pixel_number(pixel, size) (((ulong)pixel.z * size.y + pixel.y) * size.x + pixel.x)
#define __bh_in_image(site, object, pixel, size, count) (__bh_likely(__bh_is_inside(pixel, size)) || \
   (__bh_note(site, object, as_ulong(pixel.xy), 0, as_ulong(size.xy), count, upsample((uint)size.z, (uint)pixel.z)), 0))
// The pixel under float coordinates. A linear filter may be asked for the far edge itself.
#define __bh_pixel_at(place, size, sampler) ({ \
  int4 __bh_at = convert_int4_sat_rtn((sampler) & __BH_NORMALIZED ? place * convert_float4(size) : place); \
  (sampler) & __BH_LINEAR ? __bh_at + (__bh_at == size) : __bh_at; })
// `wanted` is 0 for floats, 1 for signed and 2 for unsigned integers.
#define __bh_check_format(site, object, image, wanted) { \
  int __bh_type = get_image_channel_data_type(image); \
  uint __bh_kind = __bh_type == CLK_SIGNED_INT8 || __bh_type == CLK_SIGNED_INT16 || __bh_type == CLK_SIGNED_INT32 ? 1 : \
      __bh_type == CLK_UNSIGNED_INT8 || __bh_type == CLK_UNSIGNED_INT16 || __bh_type == CLK_UNSIGNED_INT32 ? 2 : 0; \
  if (__bh_unlikely(__bh_kind != wanted)) __bh_tell(site, object, __bh_kind, 0); }
#define __bh_check_sampler(site, object, sampler, wanted, has_integers) { \
  int __bh_repeats = ((sampler) & __BH_ADDRESSING) >= 6; \
  int __bh_misuse = has_integers && (__bh_repeats || ((sampler) & (__BH_NORMALIZED | __BH_LINEAR))) ? 2 : \
      wanted != 0 && ((sampler) & __BH_LINEAR) ? 1 : __bh_repeats && !((sampler) & __BH_NORMALIZED) ? 0 : -1; \
  if (__bh_unlikely(__bh_misuse >= 0)) __bh_tell(site, object, __bh_misuse, 0); }
