#include "frontend/prelude.h"

#include <fmt/format.h>
#include <cstddef>
#include <cstdint>
#include <string>

#include "protocol/checks/analysis.h"
#include "protocol/checks/fault_log.h"

namespace bulkhead::frontend {
namespace {

using checks::FaultLog;

// A float's bits order magnitudes of any size in 31 bits, for an atomic that every device has.
//
// PoCL inlines every function that asks for a work-item's id, and may then put barriers in its loops. So
// __bh_record, which has a loop, is told the ids.
constexpr const char* kPrelude = R"(
typedef struct {{
  __global uint* log;
  uint launch;
  ulong global_start[{globals} + 1], global_size[{globals} + 1], local_start[{locals} + 1], local_size[{locals} + 1];
  __global char* returned_global;
  __local char* returned_local;
  __constant char* returned_constant;
  char* returned_other;
  ulong returned_size;
  uint returned_object;
  {observers_fields}
}} __bh_context;

__attribute__((noinline)) void __bh_record_{unit}(__global uint* log, uint launch, uint key, uint object, ulong offset,
    ulong past, ulong size, uint cause, ulong operands, ulong x, ulong y, ulong z, ulong group_x, ulong group_y, ulong group_z) {{
  uint rank = (long)offset < 0 ? as_uint((float)(0 - offset)) : ~as_uint((float)past);
  uint reach = 64 - clz((long)offset < 0 ? 0 - offset : past);
  uint slot = key * 2654435761u >> 16;
  for (uint tries = 0; tries < {places}; ++tries, ++slot) {{
    volatile __global uint* place = log + {places_at} + slot % {places} * {place_words};
    uint owner = place[0] != 0 ? place[0] : atomic_cmpxchg(place, 0, key);
    if (owner != 0 && owner != key) continue;
    if (place[1] < 0xF0000000u) atomic_inc(place + 1);
    int is_best = place[2] < rank && atomic_max(place + 2, rank) < rank;
    is_best |= place[3] < reach && atomic_max(place + 3, reach) < reach;
    uint index = slot % {places};
    if (owner == 0) {{
      atomic_inc(log);
    }} else {{
      index = is_best ? {places} + atomic_inc(log + 1) : ~0u;
    }}
    if (index < {records}) {{
      __global ulong* record = (__global ulong*)(log + {records_at}) + index * {record_words};
      *record++ = key, *record++ = rank, *record++ = reach, *record++ = launch;
      *record++ = object, *record++ = offset, *record++ = size, *record++ = cause, *record++ = operands;
      *record++ = x, *record++ = y, *record++ = z, *record++ = group_x, *record++ = group_y, *record++ = group_z;
    }}
    return;
  }}
}}

__attribute__((noinline)) void __bh_note_{unit}(__global uint* log, uint launch, uint key, uint object, ulong offset,
    ulong width, ulong size, uint cause, ulong operands) {{
  __bh_record_{unit}(log, launch, key, object, offset, offset + width > size ? offset + width - size : offset, size, cause, operands,
      get_global_id(0), get_global_id(1), get_global_id(2), get_group_id(0), get_group_id(1), get_group_id(2));
}}

#define __bh_likely(x) __builtin_expect(!!(x), 1)
#define __bh_fits(offset, width, size) ((ulong)(offset) < ((size) > (width) - 1 ? (size) - ((width) - 1) : 0))
#define __bh_note(site, object, offset, width, size, cause, operands) \
  __bh_note_{unit}(__bh->log, __bh->launch, {first_key}u + site, object, offset, width, size, cause, operands)
#define __bh_bad(site, object, offset, width, size, is_misaligned) (__bh_note(site, object, offset, width, size, is_misaligned, 0), 0)

__attribute__((noinline)) int __bh_in_svm_{unit}(__global uint* log, ulong address, ulong width) {{
  for (__global ulong* range = (__global ulong*)(log + {svm_at}); range[1] != 0; range += 2) {{
    if (__bh_fits(address - range[0], width, range[1])) return 1;
  }}
  return 0;
}}
)";

std::string object_macros(const std::string& memory, unsigned count, bool is_used,
                          const std::string& otherwise) {
  std::string text = fmt::format("#define __bh_keep_{}(n, start, size) ", memory);
  if (is_used) text += fmt::format("__bh->{0}_start[n] = (size_t)(start), __bh->{0}_size[n] = size", memory);
  text += fmt::format("\n#define __bh_in_{}(address, width) (", memory);
  for (unsigned n = 0; n < count; ++n)
    text +=
        fmt::format("__bh_fits((address) - __bh->{0}_start[{1}], width, __bh->{0}_size[{1}]) || ", memory, n);
  return text + otherwise + ")\n";
}

}  // namespace

std::string prelude(const PreludeNeeds& needs, const checks::Analysis& analysis, std::size_t unit) {
  constexpr std::size_t kWord = sizeof(std::uint32_t);
  static_assert(offsetof(FaultLog, candidates) ==
                offsetof(FaultLog, first_records) + sizeof(FaultLog::first_records));
  const unsigned globals = needs.tests_all_global ? needs.global_objects : 0;
  const unsigned locals = needs.tests_all_local ? needs.local_objects : 0;
  using fmt::arg;
  return fmt::format(fmt::runtime(kPrelude), arg("unit", unit), arg("first_key", analysis.first_key),
                     arg("observers_fields", observers_fields(needs, analysis.observed)),
                     arg("globals", globals), arg("locals", locals), arg("places", FaultLog::kPlaces),
                     arg("places_at", offsetof(FaultLog, places) / kWord),
                     arg("place_words", sizeof(FaultLog::Place) / kWord),
                     arg("records", FaultLog::kPlaces + FaultLog::kCandidates),
                     arg("records_at", offsetof(FaultLog, first_records) / kWord),
                     arg("record_words", sizeof(FaultLog::Record) / sizeof(std::uint64_t)),
                     arg("svm_at", offsetof(FaultLog, svm) / kWord)) +
         object_macros("global", globals, needs.tests_all_global,
                       needs.has_global_variables
                           ? "(address) >= 4096"
                           : fmt::format("__bh_in_svm_{}(__bh->log, address, width)", unit)) +
         object_macros("local", locals, needs.tests_all_local, "0") + observers_prelude(analysis, unit);
}

}  // namespace bulkhead::frontend
