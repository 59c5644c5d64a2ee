#include "cli/diagnosis/explain.h"

#include <fmt/format.h>
#include <chrono>
#include <stdexcept>
#include <string>

#include <cerrno>
#include <map>
#include <optional>
#include <system_error>
#include <utility>
#include "base/os/fd.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"
#include "capsule/capsule.h"
#include "cli/commands/capsules.h"
#include "cli/commands/command.h"
#include "cli/commands/output_file.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::cli {
namespace {

settings::Duration time_budget(const Arguments& arguments) {
  const std::string text = arguments.get("--time-budget").value_or("2m");
  try {
    return settings::parse_deadline(text);
  } catch (const std::invalid_argument& cure) {
    throw settings::bad_value("--time-budget", text, cure);
  }
}

int explain_capsule(const Arguments& arguments) {
  const settings::Duration budget = time_budget(arguments);
  std::optional<OutputFile> page;
  if (const auto path = arguments.get("--html")) page.emplace("--html", *path);
  const diagnosis::Tools tools = diagnosis_tools();
  std::map<std::string, std::string> file_names;
  const capsule::Capsule capsule = chosen_capsule(arguments, &file_names);
  const auto start = diagnosis::Clock::now();
  auto explanation = diagnosis::explain(tools, capsule, budget, [&](const std::string& step) {
    const auto spent = std::chrono::floor<std::chrono::seconds>(diagnosis::Clock::now() - start);
    report::say(fmt::format("[{}s of {}] {}", spent.count(), settings::to_text(budget), step));
  });
  explanation.file_names = std::move(file_names);
  print(arguments.has("--json") ? diagnosis::to_json(capsule, explanation) + '\n'
                                : diagnosis::to_text(capsule, explanation));
  if (page) {
    page->write([&](int fd) {
      if (!os::write_all(fd, diagnosis::to_html(capsule, explanation)))
        throw std::system_error(errno, std::generic_category());
    });
  }
  return 0;
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .summary = "Say whether a fault is the kernel's bug or the driver's. It runs the capsule's code.",
          .options = {{"capsule", "CAPSULE",
                       "The .capsule file that a fault's report names. Default: the latest."},
                      {"--json", "", "Print the verdict as one JSON object."},
                      {"--html", "FILE",
                       "Also write a page with the source, the arguments, and where the outputs differ."},
                      {"--time-budget", "DURATION", "Give the verdict within this time. Default: 2m."},
                      source_option()},
          .settings = {"capsule-dir", "driver", "select"},
          .run = explain_capsule};
}

}  // namespace bulkhead::cli
