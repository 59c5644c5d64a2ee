#include "frontend/prelude.h"

#include <fmt/format.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

#include "protocol/checks/analysis.h"
#include "protocol/checks/fault_log.h"
#include "protocol/checks/history.h"
#include "protocol/checks/shadow.h"

namespace bulkhead::frontend {
namespace {

using checks::FaultLog;

constexpr const char* kLog =
#include "log.inc"
    ;
constexpr const char* kBounds =
#include "bounds.inc"
    ;
constexpr const char* kInit =
#include "init.inc"
    ;
constexpr const char* kNan =
#include "nan.inc"
    ;
constexpr const char* kCollectives =
#include "collectives.inc"
    ;
constexpr const char* kHistory =
#include "history.inc"
    ;

std::string defined(std::initializer_list<std::pair<const char*, std::uint64_t>> constants) {
  std::string text;
  for (const auto& [name, value] : constants) text += fmt::format("#define __BH_{} {}\n", name, value);
  return text;
}

std::string layouts() {
  constexpr std::size_t kWord = sizeof(std::uint32_t);
  static_assert(offsetof(FaultLog, candidates) ==
                offsetof(FaultLog, first_records) + sizeof(FaultLog::first_records));
  static_assert(sizeof(checks::HistoryPlan) == sizeof(checks::HistoryPlan::Region));
  return defined({{"PLACES", FaultLog::kPlaces},
                  {"PLACES_AT", offsetof(FaultLog, places) / kWord},
                  {"PLACE_WORDS", sizeof(FaultLog::Place) / kWord},
                  {"RECORDS", FaultLog::kPlaces + FaultLog::kCandidates},
                  {"RECORDS_AT", offsetof(FaultLog, first_records) / kWord},
                  {"RECORD_WORDS", sizeof(FaultLog::Record) / sizeof(std::uint64_t)},
                  {"SVM_AT", offsetof(FaultLog, svm) / kWord},
                  {"NAN_AT", offsetof(FaultLog, loaded_nan) / kWord},
                  {"NAN_SLOTS", FaultLog::kNanSlots},
                  {"UNWRITTEN", checks::shadow::kUnwritten},
                  {"PADDED", checks::shadow::kMayHavePadding},
                  {"NORMALIZED", checks::kNormalized},
                  {"ADDRESSING", checks::kAddressing},
                  {"LINEAR", checks::kLinear},
                  {"ITEM_BITS", checks::kItemBits},
                  {"COPY_ITEM", checks::kCopyItem},
                  {"RACE_OTHER_IS_UNKNOWN", checks::kOtherIsUnknown},
                  {"RACE_OTHER_GROUP", checks::kOtherGroup},
                  {"RACE_BARRIER_BETWEEN", checks::kBarrierBetween},
                  {"RACE_BY_COPY", checks::kByCopy},
                  {"NO_ROOM", checks::kNoRoom},
                  {"ORDERED_BY_ATOMICS", checks::kOrderedByAtomics},
                  {"IN_SUB_GROUP", checks::kInSubGroup},
                  {"TOO_LONG", checks::kTooLong},
                  {"UNKNOWN_OBJECT", checks::kUnknownObject},
                  {"WRITE", kWrite},
                  {"ATOMIC", kAtomic},
                  {"TOLERANT", kTolerant},
                  {"RELEASES", kReleases},
                  {"ACQUIRED", kAcquired},
                  {"IN_LOCAL", kInLocal},
                  {"BY_COPY", kByCopy},
                  {"COPIED", kCopied},
                  {"MOST_UNSET_ARGUMENTS", kMostUnsetArguments}});
}

std::string keep_macro(const std::string& memory, unsigned count) {
  return fmt::format("#define __bh_keep_{}(n, start, size, object) {}\n", memory,
                     count == 0 ? "" : "__bh_keep(__bh->all_" + memory + "[n], start, size, object)");
}

std::string test_macro(const std::string& memory, unsigned count, const std::string& otherwise) {
  std::string text = fmt::format("#define __bh_in_{}(address, width) (", memory);
  for (unsigned n = 0; n < count; ++n)
    text += fmt::format("__bh_within(__bh->all_{}[{}], address, width) || ", memory, n);
  return text + otherwise + ")\n";
}

std::string memory_macros(const checks::Analysis& analysis) {
  std::string local_tests = "0";
  for (std::size_t object = 0; object < analysis.objects.size(); ++object) {
    if (analysis.objects[object].memory == "local") local_tests += fmt::format(" || (object) == {}", object);
  }
  return fmt::format(
      "#define __bh_is_global(object) ((object) == {} || (__bh_slot(object) < __bh->objects && !({})))\n",
      checks::Object::kUnknown, local_tests);
}

}  // namespace

std::string prelude(const PreludeNeeds& needs, const checks::Analysis& analysis, bool is_thorough,
                    std::size_t unit) {
  const checks::Observed& observed = analysis.observed;
  const unsigned globals = needs.tests_all_global ? needs.global_objects : 0;
  const unsigned locals = needs.tests_all_local ? needs.local_objects : 0;
  const unsigned privates =
      needs.tests_all_private && needs.private_objects <= kMostPrivateObjects ? needs.private_objects : 0;
  // Each unit has functions of its own, because OpenCL C 1.1 has no `static`.
  return fmt::format("#define __bh_own(name) __bh_##name##_{}\n#define __BH_FIRST_KEY {}u\n", unit,
                     analysis.first_key) +
         layouts() +
         defined({{"INIT", observed.init},
                  {"RACE", observed.race},
                  {"NAN", observed.nan},
                  {"THOROUGH", is_thorough},
                  {"GLOBALS", globals},
                  {"LOCALS", locals},
                  {"PRIVATES", privates},
                  {"POINTERS", needs.pointers},
                  {"HAS_COPIES", needs.has_copies},
                  {"INLINES_USERS_OF_IDS", needs.inlines_users_of_ids},
                  {"KEEPS_WARPS", needs.keeps_warps},
                  {"SITE_BITS", std::bit_width(analysis.sites.size())}}) +
         kLog + kBounds + (observed.init ? kInit : "") + (observed.nan ? kNan : "") +
         (is_thorough ? kHistory : "") + (observed.race ? kCollectives : "") + keep_macro("global", globals) +
         keep_macro("local", locals) + keep_macro("private", privates) +
         test_macro("global", globals,
                    needs.has_global_variables ? "(address) >= 4096"
                                               : "__bh_own(in_svm)(__bh->log, address, width)") +
         test_macro("local", locals, "0") + memory_macros(analysis);
}

}  // namespace bulkhead::frontend
