#include "protocol/checks/findings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/excerpt.h"
#include "protocol/checks/fault_log.h"
#include "protocol/checks/history.h"

namespace bulkhead::checks {
namespace {

using report::Defect;
using report::Finding;
using Role = Site::Role;

const Site* site_numbered(std::uint64_t number, const Analysis& analysis) {
  return number < analysis.sites.size() ? &analysis.sites[number] : nullptr;
}

float low_float(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

// Interprets one record. The macros in frontend/prelude say what its members hold at each kind of site.
class RecordReader {
 public:
  RecordReader(const FaultLog::Record& record, const Site& site, const Analysis& analysis, LaunchShape shape)
      : record_(record),
        site_(site),
        analysis_(analysis),
        object_(analysis.objects[record.object]),
        shape_(std::move(shape)) {
    const std::size_t dimensions = shape_.global.size();
    shape_.offset.resize(dimensions);
    for (std::size_t axis = shape_.local.size(); axis < dimensions; ++axis)
      shape_.local.push_back(std::max<std::uint64_t>(record.shape >> (16 * axis) & 0xFFFF, 1));
    finding_.one = {.place = site.place, .argument = object_.name};
    std::uint64_t rest = record.item;
    for (std::size_t axis = 0; axis < dimensions; rest /= shape_.global[axis++]) {
      finding_.one.work_item.push_back(shape_.offset[axis] + rest % shape_.global[axis]);
      finding_.one.work_group.push_back(rest % shape_.global[axis] / shape_.local[axis]);
    }
    if (!site.memory.empty()) finding_.one.access = site.is_write ? "write" : "read";
    finding_.memory = object_.memory.empty() ? site.memory : object_.memory;
  }

  std::optional<Finding> read() && {
    switch (site_.role) {
      case Role::kBounds:
        read_bounds();
        break;
      case Role::kForbidden:
        finding_.one.access = record_.cause != 0 ? "write" : "read";
        say(Defect::kForbiddenAccess,
            fmt::format("{}s '{}', a buffer that was made with CL_MEM_{}_ONLY", finding_.one.access,
                        object_.name, record_.cause != 0 ? "READ" : "WRITE"));
        break;
      case Role::kPixel:
        read_pixel();
        break;
      case Role::kImageFormat:
        read_image_format();
        break;
      case Role::kSampler:
        read_sampler();
        break;
      case Role::kInit:
        locate(Defect::kUninitialized);
        break;
      case Role::kUnsetRead:
      case Role::kUnsetVariable:
        read_unset();
        break;
      case Role::kNanStore:
        locate(Defect::kNan);
        finding_.origin = origin_of_nan();
        break;
      case Role::kNanTest:
        finding_.origin = origin_of_nan();
        say(Defect::kNanTest,
            fmt::format("tests a NaN{}, and {} lets the compiler remove that test",
                        finding_.origin.empty() ? "" : " from " + finding_.origin, site_.name));
        finding_.hint =
            fmt::format("Build without {}, or test the operands before the NaN is made.", site_.name);
        break;
      case Role::kDivision:
        say(Defect::kDivisionByZero,
            fmt::format("divides {} by zero",
                        record_.cause == 0 ? "an integer"
                        : record_.cause == 1
                            ? "the integer " + std::to_string(record_.operands)
                            : "the integer " + std::to_string(static_cast<std::int64_t>(record_.operands))));
        break;
      case Role::kConversion:
        say(Defect::kConversion,
            fmt::format("converts {} to {}, which cannot hold it",
                        record_.cause == 0 ? "a vector" : fmt::format("{:.9g}", low_float(record_.operands)),
                        site_.name));
        finding_.hint =
            fmt::format("Devices differ in what that gives. convert_{}_sat is the same on all.", site_.name);
        break;
      case Role::kRace:
        read_race();
        break;
      case Role::kCollective:
        read_divergence();
        break;
      case Role::kArguments:
        say(is_barrier() ? Defect::kBarrierDivergence : Defect::kAsyncCopy,
            fmt::format("calls {} with other arguments than another work-item of its group", site_.name));
        break;
      case Role::kUnwaited:
        say(Defect::kAsyncCopy, "ends without waiting for this asynchronous copy");
        finding_.hint = "Pass the copy's event to wait_group_events.";
        break;
      case Role::kEvent:
        say(Defect::kAsyncCopy,
            fmt::format("gives {} an event that no asynchronous copy has returned", site_.name));
        break;
      default:
        return std::nullopt;
    }
    finding_.row_length = object_.row_length;
    finding_.excerpt = excerpt_around(finding_.one.place, analysis_.lines);
    return std::move(finding_);
  }

 private:
  static std::string name_of(const Finding::Side& side) {
    return "work-item " + report::coordinates(side.work_item);
  }
  bool is_barrier() const { return !site_.name.starts_with("async") && !site_.name.starts_with("wait"); }

  void say(Defect defect, const std::string& deed) {
    finding_.defect = defect;
    finding_.what = name_of(finding_.one) + ' ' + deed;
  }

  void locate(Defect defect) {
    finding_.defect = defect;
    if (record_.object != Object::kUnknown)
      finding_.locate(static_cast<std::int64_t>(record_.offset), record_.size, object_.element_size);
  }

  // A work-item of the group with those coordinates, by its linear number there.
  Finding::Side member_of(const state::Range& group, std::uint64_t number) const {
    Finding::Side side{.work_group = group};
    for (std::size_t axis = 0; axis < group.size(); ++axis) {
      const std::uint64_t start = group[axis] * shape_.local[axis];
      // The last group may be smaller than the first.
      const std::uint64_t size = std::min(shape_.local[axis], shape_.global[axis] - start);
      side.work_item.push_back(shape_.offset[axis] + start + number % size);
      number /= size;
    }
    return side;
  }

  state::Range group_numbered(std::uint64_t number) const {
    state::Range group;
    for (std::size_t axis = 0; axis < shape_.global.size(); ++axis) {
      const std::uint64_t count = (shape_.global[axis] - 1) / shape_.local[axis] + 1;
      group.push_back(number % count);
      number /= count;
    }
    return group;
  }

  void read_bounds() {
    constexpr std::uint64_t kNearNull = 65536;
    const bool is_null = record_.object != Object::kUnknown
                             ? record_.size == 0
                             : record_.cause == 0 && record_.offset < kNearNull && site_.memory != "local";
    if (is_null) {
      finding_.defect = Defect::kNullPointer;
    } else {
      locate(record_.cause != 0 ? Defect::kMisaligned : Defect::kOutOfBounds);
    }
  }

  std::string image() const { return object_.name.empty() ? "an image" : "the image '" + object_.name + "'"; }

  std::vector<std::int64_t> unpacked(std::uint64_t first_two, std::uint64_t third, std::size_t count) const {
    std::vector<std::int64_t> numbers{static_cast<std::int32_t>(first_two),
                                      static_cast<std::int32_t>(first_two >> 32),
                                      static_cast<std::int32_t>(third)};
    numbers.resize(std::min(count, numbers.size()));
    return numbers;
  }

  void read_pixel() {
    finding_.pixel = unpacked(record_.offset, record_.operands, record_.cause);
    say(Defect::kOutOfBounds,
        fmt::format("{}s pixel ({}) of {}, which is {}", finding_.one.access, fmt::join(finding_.pixel, ", "),
                    image(),
                    fmt::join(unpacked(record_.size, record_.operands >> 32, record_.cause), " by ")) +
            (record_.cause == 1 ? " wide" : ""));
    if (!site_.is_write)
      finding_.hint =
          "Only a sampler that clamps or repeats, such as one with CLK_ADDRESS_CLAMP_TO_EDGE, may read "
          "outside.";
  }

  void read_image_format() {
    constexpr std::array kChannels{"floats or normalized integers", "signed integers", "unsigned integers"};
    constexpr std::array kSuffixes{"f", "i", "ui"};
    const std::size_t kind = record_.cause % kChannels.size();
    say(Defect::kImageFormat,
        fmt::format("calls {} on {}, whose channels are {}", site_.name, image(), kChannels.at(kind)));
    finding_.hint = fmt::format("That format needs {}_image{}.", finding_.one.access, kSuffixes.at(kind));
  }

  void read_sampler() {
    constexpr std::array kMisuses{"a sampler that repeats, and has no normalized coordinates",
                                  "CLK_FILTER_LINEAR, which only floats allow",
                                  "integer coordinates, and a sampler that is normalized, linear or repeats"};
    say(Defect::kSampler, fmt::format("calls {} on {} with {}", site_.name, image(),
                                      kMisuses.at(record_.cause % kMisuses.size())));
  }

  void read_unset() {
    const Site* use = site_numbered(record_.cause, analysis_);
    const report::Place used_at = use != nullptr ? use->place : site_.place;
    if (site_.role == Role::kUnsetVariable) {
      finding_.one.place = used_at;
      finding_.one.argument = site_.name;
      return say(Defect::kUninitialized,
                 fmt::format("uses '{}' (line {}), which was never set", site_.name, site_.place.line));
    }
    locate(Defect::kUninitialized);
    if (finding_.object_size == 0 && object_.memory == "local" && object_.size > object_.element_size)
      finding_.object_size = object_.size;
    say(Defect::kUninitialized, fmt::format("reads {}, which was never set{}", element(),
                                            used_at.line == site_.place.line
                                                ? ""
                                                : fmt::format(", and line {} uses the value", used_at.line)));
  }

  std::string element() const {
    return (finding_.index ? fmt::format("index {} of '{}' in ", *finding_.index, object_.name) : "") +
           finding_.memory + " memory";
  }

  std::string origin_of_nan() const {
    const Site* origin = site_numbered(record_.cause - 1, analysis_);
    if (origin == nullptr || origin->role != Role::kNanOrigin) return "";
    const auto shown = [&](unsigned shift) {
      return fmt::format("{:.4g}", low_float(record_.operands >> shift));
    };
    return fmt::format("{} at {}:{}", fmt::format(fmt::runtime(origin->name), shown(0), shown(32)),
                       origin->place.file, origin->place.line);
  }

  void read_divergence() {
    const Finding::Side absent = finding_.one;
    finding_.one = member_of(absent.work_group, record_.operands);
    finding_.one.place = site_.place;
    finding_.other = {.work_item = absent.work_item, .work_group = absent.work_group};
    say(is_barrier() ? Defect::kBarrierDivergence : Defect::kAsyncCopy,
        fmt::format("reaches {} that {}, in the same group, does not",
                    site_.name.ends_with("barrier") ? "a barrier" : "a call of " + site_.name,
                    name_of(absent)));
  }

  void read_race() {
    locate(Defect::kRace);
    const Site* earlier = site_numbered(record_.cause, analysis_);
    if (earlier == nullptr) earlier = &site_;
    const bool is_other_group = (record_.operands & kOtherGroup) != 0;
    const bool is_unknown = (record_.operands & kOtherIsUnknown) != 0;
    const bool is_copy = !is_unknown && (record_.operands & kCopyItem) != 0;
    Finding::Side other =
        member_of(is_other_group ? group_numbered(record_.operands >> 32) : finding_.one.work_group,
                  record_.operands % kCopyItem);
    std::string others_name = is_copy      ? "an asynchronous copy"
                              : is_unknown ? "another work-item"
                                           : name_of(other);
    std::string name = (record_.operands & kByCopy) != 0 ? "an asynchronous copy" : name_of(finding_.one);
    if (is_unknown || is_copy) other = {};
    other.place = earlier->place;
    other.access = earlier->is_write ? "write" : "read";
    other.argument = earlier->name.empty() ? object_.name : earlier->name;
    // The read comes first in a report.
    if (!earlier->is_write) {
      std::swap(finding_.one, other);
      std::swap(name, others_name);
    }
    if (finding_.memory == "image") finding_.index.reset();
    const std::string target =
        finding_.memory == "image"
            ? fmt::format("pixel ({}) of {}", fmt::join(finding_.pixel = pixel_at(record_.offset), ", "),
                          image())
            : element();
    finding_.what =
        fmt::format("{} {}s {} (line {}), and {} writes it (line {}){}", name, finding_.one.access, target,
                    finding_.one.place.line, others_name, other.place.line,
                    is_other_group ? " from another work-group"
                    : is_copy      ? ", with no wait between"
                                   : ", with no barrier between");
    finding_.other = std::move(other);
    if ((record_.operands & kBarrierBetween) != 0 && !is_other_group && !is_copy)
      finding_.hint = fmt::format(
          "A barrier lies between them, but without CLK_{}_MEM_FENCE it does not order this memory.",
          finding_.memory == "local" ? "LOCAL" : "GLOBAL");
  }

  // For an image, a race's `size` holds its width and height.
  std::vector<std::int64_t> pixel_at(std::uint64_t number) const {
    const auto width = std::max<std::int64_t>(static_cast<std::uint32_t>(record_.size), 1);
    const auto height = std::max<std::int64_t>(static_cast<std::uint32_t>(record_.size >> 32), 1);
    const auto rest = static_cast<std::int64_t>(number);
    std::vector<std::int64_t> pixel{rest % width, rest / width % height, rest / width / height};
    if (pixel.back() == 0) pixel.pop_back();
    return pixel;
  }

  const FaultLog::Record& record_;
  const Site& site_;
  const Analysis& analysis_;
  const Object& object_;
  LaunchShape shape_;
  Finding finding_{.element_size = 1, .int_index = site_.int_index};
};

bool is_unset_value(const Finding& finding) {
  return finding.defect == Defect::kUninitialized && !finding.what.empty();
}

}  // namespace

std::optional<Finding> interpret(const FaultLog::Record& record, const Analysis& analysis,
                                 const LaunchShape& shape) {
  const Site* site = site_numbered(record.key - analysis.first_key, analysis);
  if (site == nullptr || record.object >= analysis.objects.size() || state::items_in(shape.global) == 0)
    return std::nullopt;
  return RecordReader(record, *site, analysis, shape).read();
}

std::string gap_in(const FaultLog::Record& record, const Analysis& analysis) {
  constexpr std::array kGaps{"races and unset values in memory whose history does not fit on the device",
                             "races between accesses that its atomics may put in order",
                             "races within a sub-group, which it may synchronise",
                             "races after more barriers or copies than can be counted",
                             "races through a pointer that leads to none of its arguments"};
  const Site* site = site_numbered(record.key - analysis.first_key, analysis);
  const auto lowest = static_cast<std::size_t>(std::countr_zero(record.operands));
  return site != nullptr && site->role == Role::kGap && lowest < kGaps.size() ? kGaps.at(lowest) : "";
}

std::string racing_memory(const Finding& finding) {
  return finding.memory == "local" ? finding.memory : finding.memory + ' ' + finding.one.argument;
}

std::vector<Finding> causes_among(std::vector<Finding> findings, const LaunchShape& shape) {
  std::ranges::sort(findings, {}, [](const Finding& finding) {
    return std::tie(finding.one.place.file, finding.one.place.line, finding.one.place.column);
  });
  const auto has = [&](const auto& matches) { return std::ranges::any_of(findings, matches); };
  const auto is_collective = [](const Finding& each) {
    return each.defect == Defect::kBarrierDivergence || each.defect == Defect::kAsyncCopy;
  };
  const bool has_diverged = has(is_collective);
  // A write that was dropped, or that lost a race, leaves memory unset.
  const bool has_lost_writes = has([](const Finding& each) { return each.defect <= Defect::kRace; });
  const bool has_bad_values =
      has_lost_writes || has([](const Finding& each) { return each.defect == Defect::kUninitialized; });
  bool is_first_collective = true;
  bool is_first_nan = true;
  std::set<std::string> unfilled;
  using Element = std::tuple<std::string, std::optional<std::int64_t>, state::Range, std::uint64_t>;
  // Where every work-item may have gone wrong, the one on record is chance, and links no two lines.
  const auto element_of = [&](const Finding& each) {
    const bool is_at_edge = each.count < state::items_in(shape.global);
    return Element(each.one.argument, each.index, each.one.work_item, is_at_edge ? 0 : each.one.place.line);
  };
  std::set<Element> written;
  std::set<Element> missing;
  // A stray write races with the work-item whose element it hits.
  std::set<std::string> explained_races;
  for (const Finding& each : findings) {
    if (each.defect != Defect::kOutOfBounds || !each.one.is_write()) continue;
    explained_races.insert(racing_memory(each));
    written.insert(element_of(each));
  }
  std::erase_if(findings, [&](const Finding& each) {
    if (is_collective(each)) return !std::exchange(is_first_collective, false);
    if (each.defect == Defect::kRace)
      return has_diverged || !explained_races.insert(racing_memory(each)).second;
    // An element that is not there shows at each access to it.
    if (each.defect == Defect::kOutOfBounds && each.index && !each.one.argument.empty()) {
      const Element element = element_of(each);
      return (!each.one.is_write() && written.contains(element)) || !missing.insert(element).second;
    }
    // An array that was not filled shows wherever it is read.
    if (each.defect == Defect::kUninitialized && !each.one.argument.empty() && each.memory != "private" &&
        !unfilled.insert(each.one.argument).second)
      return true;
    // One NaN leads to the next.
    if (each.defect >= Defect::kNanTest && !std::exchange(is_first_nan, false)) return true;
    return is_unset_value(each) ? has_lost_writes : each.defect >= Defect::kDivisionByZero && has_bad_values;
  });
  return findings;
}

}  // namespace bulkhead::checks
