// Runs each case directly and through Bulkhead, in turns, so that both sides meet the same machine.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <optional>
#include <sstream>
#include <string_view>

#include "cases.h"
#include "results.h"
#include "support/process.h"

namespace bulkhead::bench {
namespace {

using namespace test;

const Path kCaseProgram = built("bench/case");
constexpr std::array kGroupNames{"quick", "sweeps", "features", "programs", "applications"};

struct Options {
  std::vector<std::string> cases{"quick"};
  int runs = 5;
  std::string driver;
  std::string json;
  std::string python;
  double scale = 1;
  bool is_warm = false;
  std::string against = "direct";
  Command flags;
  std::string size;
  std::string toggles_off;
};

class Runner {
 public:
  explicit Runner(Options options) : options_(std::move(options)) {
    if (options_.driver.empty()) return;
    write_file(folder_.path() / "vendors/driver.icd", options_.driver + '\n');
    environment_["OCL_ICD_VENDORS"] = folder_.path() / "vendors/";
    environment_.erase("OCL_ICD_FILENAMES");  // Khronos' loader would put those first.
  }

  std::string device() {
    std::string description = output_of({kCaseProgram, "--device"});
    if (description.ends_with("(CPU)")) environment_[kOnCpuVariable] = "1";
    return description;
  }

  std::vector<Figure> measure(const Case& which) {
    std::optional<OutsideProgram> outside;
    if (which.outside)
      outside = which.outside(
          {options_.size.empty() ? environment_.contains(kOnCpuVariable) : options_.size == "cpu",
           options_.python, options_.scale, folder_.path()});
    const Command program = outside ? outside->command : Command{kCaseProgram, which.name};
    const auto through_bulkhead = [&](const Command& flags) {
      return joined(joined({built("bin/bulkhead"), "run"}, flags), joined({"--"}, program));
    };
    const Command direct = outside ? program : joined(program, {"--baseline"});
    Command sides[] = {options_.against == "direct" ? direct : through_bulkhead({}),
                       through_bulkhead(joined(which.flags, options_.flags))};
    if (!options_.toggles_off.empty()) {
      sides[0] = sides[1];
      sides[1] = joined({"env", "BULKHEAD_TOGGLES_OFF=" + options_.toggles_off}, sides[0]);
    }
    // Fills the caches of built kernels, and the history from which workers are started early.
    if (!options_.is_warm && (outside || which.group == Group::kPrograms || which.name == "late-start")) {
      for (const Command& side : sides) output_of(side, outside);
    }
    std::vector<Figure> figures;
    unprotected_runs_ = 0;
    for (int turn = 0; turn < 2 * options_.runs; ++turn) {
      const int side = (turn + turn / 2) % 2;  // ABBA, so that neither always runs after the other.
      std::istringstream lines(output_of(sides[side], outside));
      std::string name;
      std::string unit;
      double value = 0;
      for (std::size_t row = 0; lines >> name >> value >> unit; ++row) {
        if (row == figures.size()) figures.push_back({which.name + '/' + name, unit});
        (side == 0 ? figures[row].baseline : figures[row].bulkhead).push_back(value);
      }
    }
    for (Figure& figure : figures) figure.unprotected_runs = unprotected_runs_;
    if (unprotected_runs_ != 0)
      fmt::print("{} gave protection up in {} runs\n", which.name, unprotected_runs_);
    return figures;
  }

 private:
  // The lines of record(), or for an outside program, the same for its time.
  std::string output_of(const Command& command, const std::optional<OutsideProgram>& outside = {}) {
    const double start = now();
    environment_[kStartVariable] = std::to_string(start);
    const Path output = folder_.path() / std::to_string(++started_);
    const Outcome outcome =
        Process(command, environment_, outside ? folder_.path() : ".", output).wait(std::chrono::minutes(5));
    if (outcome.err.find("is not protected") != std::string::npos) ++unprotected_runs_;
    if (!outside && outcome.exit_code == 0) return outcome.out;
    if (outside && outcome.signal == 0 && outcome.out.find(outside->sign_of_success) != std::string::npos) {
      if (outside->records_figures) return outcome.out;
      std::string lines = fmt::format("{} {} s", outside->figure, now() - start);
      constexpr std::string_view kOwnClock = "\nseconds ";
      if (const std::size_t at = outcome.out.find(kOwnClock); at != std::string::npos)
        lines += fmt::format(" own-clock {} s", std::stod(outcome.out.substr(at + kOwnClock.size())));
      return lines;
    }
    std::ostringstream problem;
    for (const std::string& word : command) problem << word << ' ';
    problem << outcome;
    throw std::runtime_error(problem.str());
  }

  Options options_;
  TemporaryFolder folder_;
  Environment environment_ = own_environment();
  int started_ = 0;
  int unprotected_runs_ = 0;
};

int compare(const Options& options) {
  const auto named = [&](const std::string& name) {
    return std::count(options.cases.begin(), options.cases.end(), name) > 0;
  };
  Runner runner(options);
  const std::string device = runner.device();
  fmt::print("{}; median of {} runs\n{}", device, options.runs, table_heading(options.against));
  std::fflush(stdout);
  int status = 0;
  std::vector<Figure> figures;
  for (const Case& which : all_cases()) {
    if (!named(which.name) && !named(kGroupNames.at(static_cast<std::size_t>(which.group))) && !named("all"))
      continue;
    try {
      for (Figure& figure : runner.measure(which))
        fmt::print("{}", table_row(figures.emplace_back(std::move(figure))));
    } catch (const std::runtime_error& error) {
      const std::string_view why = error.what();
      fmt::print("{} FAILED: {}{}", which.name, why, why.ends_with('\n') ? "" : "\n");
      status = 1;
    }
    // After each case, so that a run that is cut short keeps what it has measured.
    std::fflush(stdout);
    if (!options.json.empty())
      write_file(options.json, to_json(device, options.flags, options.against, figures));
  }
  fmt::print("{}", summary_of_programs(figures));
  return status;
}

int run(int argc, char** argv) {
  std::vector<std::string> names{"all"};
  names.insert(names.end(), kGroupNames.begin(), kGroupNames.end());
  for (const Case& which : all_cases()) names.push_back(which.name);

  Options options;
  CLI::App app("Times each case directly and through Bulkhead. Lower is better; ± is the median deviation.");
  app.add_option("cases", options.cases, "Cases, or groups of them; by default, quick")
      ->check(CLI::IsMember(names));
  app.add_option("--runs", options.runs, "Processes for each case and side")->check(CLI::Range(1, 1000));
  app.add_option("--driver", options.driver, "Use this driver library alone");
  app.add_option("--python", options.python,
                 "For the applications and loop-pyopencl; ./dev bench installs one");
  app.add_option("--scale", options.scale, "Multiplies the steps of the applications and of pyopencl")
      ->check(CLI::PositiveNumber);
  app.add_flag("--no-warm-up", options.is_warm,
               "Leave out the untimed first runs, if an earlier command made them");
  app.add_option("--json", options.json, "Also write the results to this file");
  app.add_option("--flag", options.flags, "For `bulkhead run`, as in --flag=--recover=off")
      ->allow_extra_args(false);
  app.add_option("--against", options.against, "The bare driver, or Bulkhead with no flags")
      ->check(CLI::IsMember({"direct", "defaults"}))
      ->capture_default_str();
  app.add_option(
         "--off", options.toggles_off,
         "Time Bulkhead with these toggles off against Bulkhead with them on, so the ratio is their gain")
      ->excludes("--against");
  app.add_option("--size", options.size, "Size the outside programs for this device, whichever they run on")
      ->check(CLI::IsMember({"cpu", "gpu"}));
  CLI11_PARSE(app, argc, argv);
  if (!options.toggles_off.empty()) options.against = "all on";
  return compare(options);
}

}  // namespace
}  // namespace bulkhead::bench

int main(int argc, char** argv) {
  try {
    return bulkhead::bench::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench: {}\n", error.what());
    return 1;
  }
}
