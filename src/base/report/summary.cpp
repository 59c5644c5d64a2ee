#include "base/report/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"

namespace bulkhead::report {
namespace {

using Time = std::chrono::nanoseconds;

// Advice must be about this much time, and about this share of the time that the program worked.
constexpr Time kLeastGain = std::chrono::milliseconds(1);
constexpr double kLeastShare = 0.0001;
// A group is far too small if the device prefers this many times its size, and the launch could fill that
// many groups of the preferred size.
constexpr std::uint64_t kFarUnderPreference = 4;
constexpr std::uint64_t kLeastGroups = 64;
constexpr std::uint64_t kLeastRebuilds = 3;
constexpr std::uint64_t kLeastLoneWaits = 100;
constexpr std::size_t kMostAdvice = 8;

// To three digits.
std::string to_text(Time time) {
  Time unit{1};
  while (time / unit >= 1000) unit *= 10;
  return settings::to_text((time + unit / 2) / unit * unit);
}

std::string sizes_text(const std::vector<std::uint64_t>& sizes, const char* if_none) {
  return sizes.empty() ? if_none : fmt::to_string(fmt::join(sizes, "x"));
}

std::uint64_t items_in(const std::vector<std::uint64_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{1}, std::multiplies<>());
}

Time each_of(const Tally& tally) {
  return tally.time / std::max<std::int64_t>(static_cast<std::int64_t>(tally.count), 1);
}

std::string at(const Tally& tally) { return tally.site.empty() ? "" : " at " + tally.site; }

// Rounded down, so that 100% means all.
double percent(Time part, Time whole) {
  return whole > Time::zero() ? std::floor(100 * (std::chrono::duration<double>(part) / whole)) : 0;
}

// The first row is the heading. `alignments` has '<' or '>' for each column.
std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignments) {
  std::vector<std::size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string blanks(widths[column] - row[column].size(), ' ');
      text += "  " + (alignments[column] == '<' ? row[column] + blanks : blanks + row[column]);
    }
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

// Writes one run's totals as text.
class Summary {
 public:
  explicit Summary(const Totals& totals) : totals_(totals) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> in_order;
    for (const auto& [program, builds] : totals.builds) {
      builds_ += builds.all;
      rebuilds_ += builds.repeats;
      if (program != 0) in_order.emplace_back(builds.order, program);
    }
    std::ranges::sort(in_order);
    for (const auto& [order, program] : in_order) numbers_.emplace(program, numbers_.size() + 1);
  }

  std::string text() {
    advise_on_launches();
    advise_on_repeats();
    return kernel_table() + build_table() + transfer_lines() + time_lines() + reports_line() + advice_lines();
  }

 private:
  std::string number_of(std::uint64_t program) const {
    return numbers_.contains(program) ? fmt::to_string(numbers_.at(program)) : "other";
  }

  std::string kernel_table() const {
    std::vector<std::pair<LaunchKind, Tally>> launches;
    for (const auto& [kind, each] : totals_.launches) {
      if (each.runs.count != 0) launches.emplace_back(kind, each.runs);
    }
    if (launches.empty()) return "  no kernel ran\n";
    std::ranges::stable_sort(launches, std::greater(), [](const auto& row) { return row.second.time; });
    std::vector<std::vector<std::string>> rows{
        {"kernel", "launches", "time", "each", "program", "global", "local", "first at"}};
    for (const auto& [kind, runs] : launches) {
      rows.push_back({kind.kernel.empty() ? "(all others)" : escaped(kind.kernel), fmt::to_string(runs.count),
                      to_text(runs.time), to_text(each_of(runs)), number_of(kind.program),
                      sizes_text(kind.global, "other"),
                      sizes_text(kind.local, kind.global.empty() ? "other" : "auto"), escaped(runs.site)});
    }
    return table(rows, "<>>>>>><");
  }

  std::string build_table() const {
    if (totals_.builds.empty()) return "";
    std::vector<std::pair<std::uint64_t, Totals::Builds>> builds(totals_.builds.begin(),
                                                                 totals_.builds.end());
    std::ranges::stable_sort(builds, std::greater(), [](const auto& row) { return row.second.all.time; });
    std::vector<std::vector<std::string>> rows{{"program", "builds", "time", "first at"}};
    for (const auto& [program, each] : builds)
      rows.push_back({number_of(program), fmt::to_string(each.all.count), to_text(each.all.time),
                      escaped(each.all.site)});
    return table(rows, "<>><");
  }

  std::string transfer_lines() const {
    std::string text =
        fmt::format("  moved: {} to devices, {} to the host\n", settings::size_text(totals_.to_device.bytes),
                    settings::size_text(totals_.to_host.bytes));
    std::vector<std::string> parts;
    for (const auto& [tally, noun] : {std::pair{&totals_.to_device, "upload"},
                                      {&totals_.to_host, "download"},
                                      {&totals_.on_device, "command"}}) {
      if (tally->count != 0)
        parts.push_back(fmt::format("{}{} in {}", counted(tally->count, noun),
                                    tally == &totals_.on_device ? " to copy or fill" : "",
                                    to_text(tally->time)));
    }
    return parts.empty() ? text : text + fmt::format("  transfers: {}\n", fmt::join(parts, ", "));
  }

  std::string time_lines() const {
    const Time whole = totals_.with_context;
    if (whole <= Time::zero()) return "";
    const Time idle = std::max(whole - totals_.busy, Time::zero());
    return fmt::format(
        "  idle: the device had no work for {} of the {} with a context ({}%), and builds took {}\n"
        "  protected: {}% of the time with a context\n",
        to_text(idle), to_text(whole), percent(idle, whole), to_text(builds_.time),
        percent(whole - totals_.unprotected, whole));
  }

  std::string reports_line() const {
    std::vector<std::string> counts;
    for (const auto& [kind, count] : totals_.reports)
      counts.push_back(fmt::format("{} {}", count, name(kind)));
    return counts.empty() ? "  reports: none\n" : fmt::format("  reports: {}\n", fmt::join(counts, ", "));
  }

  // A notebook mostly waits for its user, and first builds cannot be helped, so neither counts as work.
  void advise(Time at_stake, std::string text) {
    if (at_stake >= kLeastGain && at_stake >= kLeastShare * (totals_.busy + rebuilds_.time))
      advice_.emplace(at_stake, std::move(text));
  }

  void advise_on_launches() {
    for (const auto& [kind, each] : totals_.launches) {
      if (kind.kernel.empty()) continue;
      const Tally& runs = each.runs;
      const std::uint64_t group = items_in(kind.local);
      if (!kind.local.empty() && kFarUnderPreference * group <= each.preferred_multiple &&
          items_in(kind.global) >= kLeastGroups * each.preferred_multiple) {
        advise(runs.time,
               fmt::format("kernel '{}'{} took {}, {}% of the device's time, with a local size of {}, where "
                           "the device prefers a multiple of {}; give it larger work-groups",
                           kind.kernel, at(runs), to_text(runs.time), percent(runs.time, totals_.busy),
                           sizes_text(kind.local, ""), each.preferred_multiple));
      }
      const Tally& waits = each.lone_waits;
      const Time in_kernel = each_of(runs) * static_cast<std::int64_t>(waits.count);
      if (waits.count >= kLeastLoneWaits && waits.time >= 2 * in_kernel) {
        advise(
            waits.time - in_kernel,
            fmt::format(
                "the program waited after each of {} launches of kernel '{}'{}, for {} in all, of which the "
                "kernel ran {}; enqueue them all, and wait once",
                waits.count, kind.kernel, at(runs), to_text(waits.time), to_text(in_kernel)));
      }
    }
  }

  void advise_on_repeats() {
    std::vector<std::uint64_t> programs;
    Time first_builds{};
    for (const auto& [program, builds] : totals_.builds) {
      if (builds.repeats.count < kLeastRebuilds) continue;
      programs.push_back(numbers_.at(program));
      first_builds += builds.all.time - builds.repeats.time;
    }
    std::ranges::sort(programs);
    // Bulkhead reuses a build, which a bare driver may not.
    if (!programs.empty()) {
      advise(std::max(rebuilds_.time, first_builds),
             fmt::format("the same source was built again {} ({} {}){}, which took {} with Bulkhead's cache, "
                         "after {} for the "
                         "first builds; build each program once, and keep it",
                         counted(rebuilds_.count, "time"), programs.size() == 1 ? "program" : "programs",
                         fmt::join(programs, ", "), at(rebuilds_), to_text(rebuilds_.time),
                         to_text(first_builds)));
    }
    if (const Tally& uploads = totals_.repeated_uploads; uploads.count >= 2) {
      advise(
          uploads.time,
          fmt::format("the same bytes were uploaded again {} ({}){}, which took {}; keep them on the device",
                      counted(uploads.count, "time"), settings::size_text(uploads.bytes), at(uploads),
                      to_text(uploads.time)));
    }
  }

  std::string advice_lines() const {
    std::string text;
    for (std::size_t given = 0; const auto& [at_stake, line] : advice_) {
      if (given++ < kMostAdvice) text += "  advice: " + escaped(line) + '\n';
    }
    return text;
  }

  const Totals& totals_;
  Tally builds_;
  Tally rebuilds_;
  std::map<std::uint64_t, std::size_t> numbers_;  // Of the programs, in the order of their first builds.
  std::multimap<Time, std::string, std::greater<>> advice_;
};

}  // namespace

std::string summary_text(const Totals& totals) { return Summary(totals).text(); }

}  // namespace bulkhead::report
