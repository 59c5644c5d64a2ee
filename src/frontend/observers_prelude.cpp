#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "frontend/prelude.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/fault_log.h"
#include "protocol/checks/races.h"
#include "protocol/checks/shadow.h"

namespace bulkhead::frontend {
namespace {

constexpr const char* kForAll = R"(
#define __bh_slot(object) ((uint)(object) - __bh->first_object)
#define __bh_is_local(object) ({local_tests})
#define __bh_is_global(object) ((object) == {unknown} || (__bh_slot(object) < __bh->objects && !__bh_is_local(object)))
)";

// Only a read whose bytes are all unwritten counts. They are then marked, so that they are slow only once.
constexpr const char* kForInit = R"(
__attribute__((noinline)) void __bh_mark_{unit}(__global uchar* shadow, ulong at, ulong width) {{
  for (ulong end = at + width, next; at < end; at = next) {{
    next = min((at | 3) + 1, end);
    uint bits = ((1u << (uint)(next - at)) - 1) << (uint)(at % 4);
    if (bits == {unwritten}) {{
      shadow[at / 4] = 0;
    }} else if (shadow[at / 4] & bits) {{
      atomic_and((__global uint*)shadow + at / 16, ~(bits << (uint)(at / 4 % 4 * 8)));
    }}
  }}
}}

__attribute__((noinline)) int __bh_is_unwritten_{unit}(__global uchar* shadow, ulong at, ulong width) {{
  for (ulong byte = at; byte < at + width; ++byte) {{
    if ((shadow[byte / 4] >> byte % 4 & 1) == 0) return 0;
  }}
  __bh_mark_{unit}(shadow, at, width);
  return 1;
}}

#define __bh_mark __bh_mark_{unit}
#define __bh_shadow_of(object) (__bh_slot(object) < __bh->objects ? __bh->shadow[__bh_slot(object)] : (__global uchar*)0)
#define __bh_shadow_offset(object, offset) ((__bh->shadow_at[__bh_slot(object)] & ~{padded}ul) + (offset))
#define __bh_need_written(site, object, offset, width, size, is_copied) {{ \
  __global uchar* __bh_shadow = __bh_shadow_of(object); \
  if (__bh_shadow && !(is_copied && (__bh->shadow_at[__bh_slot(object)] & {padded}))) {{ \
    ulong __bh_at = __bh_shadow_offset(object, offset); \
    if (!__bh_likely((__bh_shadow[__bh_at / 4] >> __bh_at % 4 & 1) == 0) && __bh_is_unwritten_{unit}(__bh_shadow, __bh_at, width)) \
      __bh_bad(site, object, offset, width, size, 0); \
  }} }}
)";

// The tests look at bits, which no compiler option assumes away. Each work-item notes only its first NaN.
constexpr const char* kForNan = R"(
#define __bh_is_nan(x) ((as_uint((float)(x)) & 0x7fffffffu) > 0x7f800000u)
#define __bh_has_nan(n, x) any((as_uint##n(convert_float##n(x)) & 0x7fffffffu) > 0x7f800000u)
#define __bh_nan_slot ((volatile __global uint*)__bh->log)[{nan_at} + __bh->launch % {nan_slots}]
#define __bh_nan_loaded() (__bh->has_nan = 1, __bh_nan_slot = __bh->launch)
#define __bh_nan_made(site, x, y) (__bh->nan_origin = site + 1, __bh->nan_operands = upsample(as_uint((float)(y)), as_uint((float)(x))))
#define __bh_nan_stored(site, object, offset, size) {{ \
  if (!__bh->has_nan && __bh_nan_slot != __bh->launch) __bh_note(site, object, offset, 1, size, __bh->nan_origin, __bh->nan_operands); \
  __bh->has_nan = 1; }}
)";

// The first record of a slice holds its count, its room, and the mask of the pointers to leave out.
constexpr const char* kForRace = R"(
__attribute__((noinline)) __global uint4* __bh_slice_{unit}(__global uint4* trace, ulong mask, uint4 size, uint4 id, uint4 count, uint item) {{
  ulong group = ((ulong)id.z * count.y + id.y) * count.x + id.x;
  if (group > 1 && group + 1 != (ulong)count.x * count.y * count.z) return 0;
  trace += min(group, 2ul) * {group_records};
  if (item == 0) trace[0] = size, trace[1] = id, trace[2] = count;
  uint room = {records} / (size.x * size.y * size.z);
  trace += 3 + item * room;
  *trace = (uint4)(0, room, (uint)mask, (uint)(mask >> 32));
  return trace;
}}

__attribute__((noinline)) void __bh_append_{unit}(__global uint4* slice, uint slot, uint site, uint object, ulong offset) {{
  uint4 head = *slice;
  if (head.x >= head.y || (slot < 64 && (upsample(head.w, head.z) >> slot & 1))) return;
  *(__global uint*)slice = ++head.x;
  if (head.x < head.y) slice[head.x] = (uint4)(site, object, (uint)offset, (uint)(offset >> 32));
}}

__attribute__((noinline)) ulong __bh_hash_{unit}(const uchar* bytes, uint size) {{
  uint hash = 2166136261u;
  for (uint i = 0; i < size; ++i) hash = (hash ^ bytes[i]) * 16777619u;
  return (ulong)((hash ^ hash >> 24) | 1) << {offset_bits};
}}

#define __bh_three(query) (uint4)((uint)query(0), (uint)query(1), (uint)query(2), 0u)
#define __bh_begin_trace(all, mask) if (all) __bh->trace = __bh_slice_{unit}(all, mask, __bh_three(get_local_size), __bh_three(get_group_id), \
    __bh_three(get_num_groups), (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0))
#define __bh_traces (!__bh_likely(__bh->trace == 0))
#define __bh_hash(value) __bh_hash_{unit}((const uchar*)&value, sizeof value)
#define __bh_trace_access(site, object, offset, hash) \
  __bh_append_{unit}(__bh->trace, __bh_slot(object), site, object, (offset) % (1ul << {offset_bits}) | (hash))
#define __bh_trace_step(site, value) __bh_append_{unit}(__bh->trace, ~0u, site, value, 0)
)";

}  // namespace

std::string observers_fields(const PreludeNeeds& needs, const checks::Observed& observed) {
  std::string fields = observed.any() ? "uint first_object, objects;" : "";
  if (observed.init)
    fields += fmt::format(" __global uchar* shadow[{0}]; ulong shadow_at[{0}];", needs.pointers + 1);
  if (observed.nan) fields += " uint has_nan, nan_origin; ulong nan_operands;";
  if (observed.race) fields += " __global uint4* trace;";
  return fields;
}

std::string observers_prelude(const checks::Analysis& analysis, std::size_t unit) {
  using checks::AccessTrace;
  using checks::FaultLog;
  using fmt::arg;
  const checks::Observed& observed = analysis.observed;
  if (!observed.any()) return "";
  std::string local_tests = "0";
  for (std::size_t object = 0; object < analysis.objects.size(); ++object) {
    if (analysis.objects[object].memory == "local") local_tests += fmt::format(" || (object) == {}", object);
  }
  return fmt::format(
      fmt::runtime(std::string(kForAll) + (observed.init ? kForInit : "") + (observed.nan ? kForNan : "") +
                   (observed.race ? kForRace : "")),
      arg("unit", unit), arg("local_tests", local_tests), arg("unknown", checks::Object::kUnknown),
      arg("unwritten", checks::shadow::kUnwritten), arg("padded", checks::shadow::kMayHavePadding),
      arg("nan_at", offsetof(FaultLog, loaded_nan) / sizeof(std::uint32_t)),
      arg("nan_slots", FaultLog::kNanSlots),
      arg("group_records", sizeof(AccessTrace::Group) / sizeof(AccessTrace::Record)),
      arg("records", AccessTrace::kRecordsPerGroup), arg("offset_bits", AccessTrace::kOffsetBits));
}

}  // namespace bulkhead::frontend
