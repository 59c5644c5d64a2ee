#include "cli/commands/not_a_capsule.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include "base/report/report.h"
#include "capsule/layout.h"
#include "cli/commands/command.h"
#include "cli/commands/json.h"
#include "cli/diagnosis/files.h"

namespace bulkhead::cli {
namespace {

using diagnosis::Path;

constexpr const char* kWhereCapsulesAre = "give the .capsule file that a fault's report names";

// What a path turned out to be, and what the user can do about it.
struct Mistake {
  std::string what;
  std::string cure;
};

// The user's command, on that capsule.
std::string command_on(const Path& capsule, const Arguments& arguments) {
  std::string line = fmt::format("bulkhead {} {}", arguments.command, report::shell_quoted(capsule.string()));
  if (const auto folder = arguments.get("folder")) line += ' ' + report::shell_quoted(*folder);
  return '`' + line + '`';
}

std::optional<Path> last_capsule_named_in(const Path& reports) {
  std::optional<Path> last;
  std::ifstream file(reports);
  for (std::string line; std::getline(file, line);) {
    const Json report = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (report.contains("capsule") && report["capsule"].is_string())
      last = report["capsule"].get<std::string>();
  }
  return last;
}

std::string cure_for_report_file(const Path& reports, const Arguments& arguments) {
  const std::optional<Path> capsule = last_capsule_named_in(reports);
  if (!capsule) return "none of its reports names a capsule";
  if (std::error_code ignored; !std::filesystem::exists(*capsule, ignored))
    return fmt::format("the last one that it names, {}, is not here", capsule->string());
  return "for the last one that it names, run " + command_on(*capsule, arguments);
}

std::string cure_for_folder(const Path& folder, const Arguments& arguments) {
  std::error_code ignored;
  std::optional<std::filesystem::directory_entry> newest;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().extension() != ".capsule") continue;
    if (!newest || entry.last_write_time(ignored) > newest->last_write_time(ignored)) newest = entry;
  }
  return newest ? "for the newest one in it, run " + command_on(newest->path(), arguments)
                : kWhereCapsulesAre;
}

std::optional<Mistake> mistake_in(const Path& path, const Arguments& arguments) {
  std::error_code ignored;
  // The reader has better advice for a capsule that is unpacked or damaged.
  if (std::filesystem::exists(path / capsule::layout::kManifest, ignored)) return std::nullopt;
  if (std::filesystem::is_directory(path, ignored))
    return Mistake{"a folder", cure_for_folder(path, arguments)};
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  const std::string start = diagnosis::read_start(path, 64 << 10);
  if (start.starts_with("PK")) return std::nullopt;

  const auto has = [&](std::string_view text) { return start.find(text) != std::string::npos; };
  const std::string quoted = report::shell_quoted(path.string());
  if (start.starts_with("\177ELF") || start.starts_with("#!"))
    return Mistake{"a program", fmt::format("`bulkhead run -- {}` saves one if a kernel faults", quoted)};
  if (start.starts_with('{') && has(R"("traceEvents")"))
    return Mistake{"a trace", fmt::format("open it in Perfetto, or {}", kWhereCapsulesAre)};
  if (start.starts_with('{') && has(R"("kind")"))
    return Mistake{"a report file", cure_for_report_file(path, arguments)};
  if (path.extension() == ".cl" || has("kernel void")) {
    return Mistake{
        "a kernel's source",
        arguments.command == "export"
            ? kWhereCapsulesAre
            : fmt::format("to try it on the latest capsule's inputs, run `bulkhead {} --source {}`",
                          arguments.command, quoted)};
  }
  if (path.extension() == ".capsule" || !std::ifstream(path)) return std::nullopt;
  return Mistake{start.empty() ? "empty" : "another kind of file", kWhereCapsulesAre};
}

}  // namespace

void refuse_mistaken_file(const std::filesystem::path& path, const Arguments& arguments) {
  if (const std::optional<Mistake> mistake = mistake_in(path, arguments)) {
    throw std::runtime_error(fmt::format("{} needs a capsule, but {} is {}; {}", arguments.command,
                                         path.string(), mistake->what, mistake->cure));
  }
}

}  // namespace bulkhead::cli
