#include "protocol/checks/races.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/report/report.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::checks {
namespace {

using Role = Site::Role;

constexpr std::uint32_t kLocalFence = 1;
constexpr std::uint32_t kGlobalFence = 2;
constexpr std::uint32_t kLargestSubGroup = 64;
constexpr std::size_t kMostComparisons = 50'000'000;
constexpr std::size_t kMostConflicts = 8;

struct WorkItem {
  std::uint32_t group = 0;  // In the trace.
  std::uint32_t index = 0;  // In that group.

  auto operator<=>(const WorkItem&) const = default;  // NOLINT(modernize-use-nullptr)
};

// One access from an AccessTrace, with what orders it against other work-items' accesses.
struct TracedAccess {
  // Accesses can race only within one of these: an allocation, or a local object between two barriers.
  std::array<std::uint64_t, 3> space{};
  std::uint64_t address = 0;
  WorkItem item;
  std::uint32_t epoch = 0;     // How many barriers have ordered this memory.
  std::uint32_t barriers = 0;  // And how many there were in all.
  AccessTrace::Record record{};
  bool follows_atomic = false;  // In its work-item.
  bool precedes_atomic = false;

  auto key() const { return std::tie(space, address, item, epoch, record.site); }
  std::uint64_t value() const { return record.offset >> AccessTrace::kOffsetBits; }
  std::uint64_t offset() const { return record.offset % (std::uint64_t{1} << AccessTrace::kOffsetBits); }
};

// The barriers that a work-item has reached, and the conditions that decide on barriers.
struct Path {
  std::vector<AccessTrace::Record> steps;
  bool is_cut_short = false;
};

// Searches one launch's AccessTrace for races and divergent barriers.
class RaceFinder {
 public:
  RaceFinder(const AccessTrace& trace, const TracedLaunch& launch)
      : trace_(trace), launch_(launch), analysis_(*launch.analysis) {}

  std::vector<report::Finding> run() {
    for (std::uint32_t group = 0; group < AccessTrace::kGroups; ++group) read_group(group);
    // Past a divergent barrier, the work-items' barriers no longer match.
    if (conflicts_.empty()) compare_accesses();
    for (report::Finding& conflict : conflicts_) conflict.sampled = sampled();
    return std::move(conflicts_);
  }

 private:
  const Site& site_of(const AccessTrace::Record& record) const { return analysis_.sites[record.site]; }

  void read_group(std::uint32_t index) {
    const AccessTrace::Group& group = trace_.groups.at(index);
    const double product = static_cast<double>(group.size[0]) * group.size[1] * group.size[2];
    if (product == 0 || product > AccessTrace::kRecordsPerGroup) return;
    const auto items = static_cast<std::uint32_t>(product);
    const std::size_t room = AccessTrace::kRecordsPerGroup / items;
    ++groups_;
    std::vector<Path> paths;
    for (std::uint32_t item = 0; item < items; ++item) {
      const auto slice = std::span(group.records).subspan(item * room, room);
      const std::size_t tried = slice.front().site;
      paths.push_back(read_item({index, item}, slice.subspan(1, std::min(tried, room - 1)), tried >= room));
      if (tried >= room) most_records_ = room - 1;
    }
    for (std::uint32_t item = 1; item < items; ++item)
      compare_paths(paths.front(), paths[item], {index, item});
  }

  Path read_item(WorkItem item, std::span<const AccessTrace::Record> records, bool is_cut_short) {
    Path path{.is_cut_short = is_cut_short};
    std::array<std::uint32_t, 3> barriers{};  // All, and by fence.
    const std::size_t first = accesses_.size();
    std::optional<std::size_t> last_atomic;
    for (const AccessTrace::Record& record : records) {
      if (record.site >= analysis_.sites.size()) break;
      const Site& site = site_of(record);
      if (site.role == Role::kExit) {
        if (record.object == 0) continue;
        path.is_cut_short = false;  // A CPU driver may run it on, along with the rest of its group.
        break;
      }
      if (site.role == Role::kBarrier || site.role == Role::kBranch) path.steps.push_back(record);
      if (site.role == Role::kBarrier) {
        ++barriers[0];
        for (const std::uint32_t fence : {kLocalFence, kGlobalFence})
          barriers.at(fence) += (record.object & fence) / fence;
      } else if (site.role == Role::kRead || site.role == Role::kWrite) {
        add_access({.item = item,
                    .barriers = barriers[0],
                    .record = record,
                    .follows_atomic = last_atomic.has_value()},
                   barriers);
        if (site.is_atomic) last_atomic = accesses_.size();
      }
    }
    // What was cut off may have had an atomic too.
    const std::size_t end = is_cut_short && last_atomic ? accesses_.size() + 1 : last_atomic.value_or(0);
    for (std::size_t i = first; i + 1 < end; ++i) accesses_[i].precedes_atomic = true;
    if (last_atomic) group_has_atomics_.at(item.group) = true;
    return path;
  }

  std::string memory_of(const AccessTrace::Record& record) const {
    return record.object == Object::kUnknown ? site_of(record).memory
                                             : analysis_.objects[record.object].memory;
  }

  void add_access(TracedAccess access, const std::array<std::uint32_t, 3>& barriers) {
    const std::uint32_t object = access.record.object;
    if (object >= analysis_.objects.size()) return;
    const std::string memory = memory_of(access.record);
    access.address = access.offset();
    if (memory == "local") {
      access.epoch = barriers[kLocalFence];
      access.space = {access.item.group + 1, object, access.epoch};
    } else if (memory == "global") {
      const std::uint32_t slot = object - launch_.kernel->first_object;
      const TracedLaunch::Pointer pointer =
          slot < launch_.pointers.size() ? launch_.pointers[slot] : TracedLaunch::Pointer();
      access.epoch = barriers[kGlobalFence];
      access.space = {0, pointer.allocation == 0 ? object : 0, pointer.allocation};
      access.address += pointer.offset;
    } else {
      return;
    }
    if (site_of(access.record).is_atomic)
      atomics_.emplace(access.space[0], access.space[1], access.address, access.item);
    widest_ = std::max(widest_, site_of(access.record).width);
    accesses_.push_back(access);
  }

  void compare_paths(const Path& first, const Path& path, WorkItem item) {
    const auto is_same = [this](const AccessTrace::Record& one, const AccessTrace::Record& other) {
      return one.site == other.site && (site_of(one).role == Role::kBarrier || one.object == other.object);
    };
    const auto [in_first, in_path] = std::ranges::mismatch(first.steps, path.steps, is_same);
    const bool first_ends = in_first == first.steps.end();
    const bool path_ends = in_path == path.steps.end();
    if ((first_ends && first.is_cut_short) || (path_ends && path.is_cut_short)) return;
    const auto is_barrier = [this](const AccessTrace::Record& step) {
      return site_of(step).role == Role::kBarrier;
    };
    // The one whose condition holds, or else the one that goes on, is taken to be the one that waits.
    const bool first_waits = !first_ends && (path_ends || is_barrier(*in_first) || in_first->object != 0);
    const auto end = first_waits ? first.steps.end() : path.steps.end();
    const auto step = first_waits ? in_first : in_path;
    auto barrier = std::find_if(step, end, is_barrier);
    // A CPU driver takes the first work-item's branch for all.
    if (barrier == end && !first_ends && !path_ends) barrier = step;
    if (barrier == end || !barriers_seen_.insert(barrier->site).second) return;
    const WorkItem leader{item.group, 0};
    report::Finding conflict{report::Defect::kBarrierDivergence, side_of(first_waits ? leader : item),
                             side_of(first_waits ? item : leader)};
    conflict.one.place = site_of(*barrier).place;
    conflicts_.push_back(std::move(conflict));
  }

  void compare_accesses() {
    std::ranges::stable_sort(accesses_, {}, &TracedAccess::key);
    accesses_.erase(std::ranges::unique(accesses_, {}, &TracedAccess::key).begin(), accesses_.end());
    const auto start_of = [](const TracedAccess& access) { return std::tie(access.space, access.address); };
    std::size_t comparisons = 0;
    for (const TracedAccess& write : accesses_) {
      if (site_of(write.record).role != Role::kWrite) continue;
      const std::uint64_t lowest = write.address - std::min(write.address, widest_ - 1);
      for (auto other = std::ranges::lower_bound(accesses_, std::tie(write.space, lowest), {}, start_of);
           other != accesses_.end() && other->space == write.space &&
           other->address < write.address + site_of(write.record).width;
           ++other) {
        if (++comparisons > kMostComparisons || conflicts_.size() == kMostConflicts) return;
        if (races(write, *other)) add_race(write, *other);
      }
    }
  }

  bool races(const TracedAccess& write, const TracedAccess& other) const {
    const Site& first = site_of(write.record);
    const Site& second = site_of(other.record);
    const bool in_one_group = write.item.group == other.item.group;
    if (write.item == other.item || other.address + second.width <= write.address ||
        (first.is_atomic && second.is_atomic) || (in_one_group && write.epoch != other.epoch))
      return false;
    if (write.value() != 0 && write.value() == other.value() && write.address == other.address) return false;
    if (in_one_group && launch_.kernel->synchronises_sub_groups &&
        write.item.index / kLargestSubGroup == other.item.index / kLargestSubGroup)
      return false;
    // The first read of a compare-and-swap loop.
    if (first.is_atomic && second.role == Role::kRead &&
        atomics_.contains({other.space[0], other.space[1], other.address, other.item}))
      return false;
    return !may_hand_over(write, other) && !may_hand_over(other, write);
  }

  // Locks and counters order accesses. Between groups, one work-item takes them for all.
  bool may_hand_over(const TracedAccess& from, const TracedAccess& to) const {
    if (from.item.group == to.item.group) return from.precedes_atomic && to.follows_atomic;
    return group_has_atomics_.at(from.item.group) &&
           (to.follows_atomic || (to.barriers != 0 && group_has_atomics_.at(to.item.group)));
  }

  void add_race(const TracedAccess& write, const TracedAccess& other) {
    const auto line_of = [this](const TracedAccess& access) { return site_of(access.record).place.line; };
    if (!lines_seen_
             .emplace(std::min(line_of(write), line_of(other)), std::max(line_of(write), line_of(other)),
                      write.record.object)
             .second)
      return;
    const bool is_read = site_of(other.record).role == Role::kRead;
    const TracedAccess& one = is_read ? other : write;
    report::Finding conflict{report::Defect::kRace, side_of(one), side_of(is_read ? write : other),
                             memory_of(one.record)};
    if (one.record.object != Object::kUnknown)
      conflict.index =
          static_cast<std::int64_t>(one.offset() / analysis_.objects[one.record.object].element_size);
    conflict.lacks_fence = write.item.group == other.item.group && write.barriers != other.barriers;
    conflicts_.push_back(std::move(conflict));
  }

  report::Finding::Side side_of(WorkItem item) const {
    const AccessTrace::Group& group = trace_.groups.at(item.group);
    report::Finding::Side side;
    for (std::size_t axis = 0; axis < launch_.dimensions; ++axis) {
      side.work_group.push_back(group.id.at(axis));
      // The last group may be smaller than the first.
      side.work_item.push_back(launch_.global_offset.at(axis) +
                               std::uint64_t{group.id.at(axis)} * trace_.groups[0].size.at(axis) +
                               item.index % group.size.at(axis));
      item.index /= group.size.at(axis);
    }
    return side;
  }

  report::Finding::Side side_of(const TracedAccess& access) const {
    report::Finding::Side side = side_of(access.item);
    side.place = site_of(access.record).place;
    side.access = site_of(access.record).role == Role::kWrite ? "write" : "read";
    side.argument = analysis_.objects[access.record.object].name;
    return side;
  }

  std::string sampled() const {
    const std::array<std::uint32_t, 4>& count = trace_.groups[0].count;
    const std::uint64_t all = std::uint64_t{count[0]} * count[1] * count[2];
    return (groups_ == all ? "all of " + report::counted(all, "work-group")
                           : fmt::format("the first, second and last of {} work-groups", all)) +
           (most_records_ != 0
                ? fmt::format(", up to each work-item's first {} accesses and barriers", most_records_)
                : "");
  }

  const AccessTrace& trace_;
  const TracedLaunch& launch_;
  const Analysis& analysis_;
  std::vector<TracedAccess> accesses_;
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t, WorkItem>> atomics_;
  std::array<bool, AccessTrace::kGroups> group_has_atomics_{};
  std::uint64_t widest_ = 1;
  std::uint64_t groups_ = 0;
  std::size_t most_records_ = 0;  // Zero if no work-item had more than its slice holds.
  std::set<std::uint32_t> barriers_seen_;
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::uint32_t>> lines_seen_;
  std::vector<report::Finding> conflicts_;
};

}  // namespace

std::vector<report::Finding> find_races(const AccessTrace& trace, const TracedLaunch& launch) {
  return RaceFinder(trace, launch).run();
}

}  // namespace bulkhead::checks
