#include <fmt/format.h>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/cache/store.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/settings/spelling.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"
#include "cli/commands/json.h"
#include "client/supervisor/command_history.h"

namespace bulkhead::cli {
namespace {

std::string programs_text(const cache::Usage& usage) {
  return fmt::format("{} ({})", report::counted(usage.entries, "program"), settings::size_text(usage.bytes));
}

int show_or_clear_cache(const Arguments& arguments) {
  const std::string action = arguments.get("action").value_or("show");
  const bool clear = settings::is_word(action, "clear");
  if (!clear && !settings::is_word(action, "show")) {
    throw std::runtime_error(fmt::format(
        "unknown action '{}'; {}", action,
        settings::suggestion(action, std::vector<std::string>{"show", "clear"}, "give show or clear")));
  }
  settings::Settings settings = arguments.settings;
  settings.no_cache = false;
  const cache::Store store(settings);
  if (store.folder().empty())
    throw std::runtime_error("there is no cache folder without HOME; give one with --cache-dir");

  const cache::Usage removed = clear ? store.clear() : cache::Usage();
  if (clear) cache::Store::of_readings(settings).clear();
  if (clear) supervisor::CommandHistory(settings).clear();
  const cache::Usage usage = store.usage();
  const std::string folder = report::escaped(store.folder().string());
  if (arguments.has("--json")) {
    print_json({{"format", 1},
                {"folder", store.folder().string()},
                {"entries", usage.entries},
                {"bytes", usage.bytes},
                {"limit", settings.cache_size}});
  } else if (clear) {
    print(fmt::format("removed {} from {}\n", programs_text(removed), folder));
  } else {
    print(fmt::format("{} in {}, which may hold {}\n", programs_text(usage), folder,
                      settings::size_text(settings.cache_size)));
  }
  return 0;
}

}  // namespace

Command cache_command() {
  return {.name = "cache",
          .summary = "Show or clear the cache of built programs.",
          .options = {{"action", "show|clear", "Show the cache's size, or empty it. Default: show."},
                      {"--json", "", "Print JSON."}},
          .settings = {"cache-dir", "cache-size"},
          .run = show_or_clear_cache};
}

}  // namespace bulkhead::cli
