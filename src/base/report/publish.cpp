#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <string>
#include <system_error>

#include <cstdint>
#include <set>
#include <stdexcept>
#include "base/os/fd.h"
#include "base/os/lock.h"
#include "base/report/kind.h"
#include "base/report/listener.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/report/suppressions.h"
#include "base/report/totals.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"

namespace bulkhead::report {
namespace {

void append_line(const std::string& path, const std::string& line) {
  const os::Fd file(
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666));
  // Locks, because O_APPEND alone is not atomic on NFS, nor on a pipe past 4 KiB. If the lock's holder is
  // stopped, the line is written without the lock after a second.
  if (file) os::lock_briefly(file.get(), os::LockKind::kExclusive, 0);
  if (file && os::write_all(file.get(), line)) return;
  const std::string reason = std::generic_category().message(errno);
  say("cannot append to " + path + " (" + reason + "), so that report is on stderr only");
}

void append_to_report_files(const std::string& line) {
  const settings::Settings& settings = settings::current();
  if (!settings.report.empty()) append_line(settings.report, line);
  for (const std::string& path : settings.outer_reports) {
    if (path != settings.report) append_line(path, line);
  }
}

// `bulkhead run` refuses a bad file. Without the wrapper, it silences nothing.
const Suppressions& suppressions() {
  static const Suppressions* const all = [] {
    try {
      return new Suppressions(Suppressions::load(settings::current().suppress));
    } catch (const std::runtime_error& error) {
      say(error.what());
      return new Suppressions();
    }
  }();
  return *all;
}

void tell_listeners(const Report& report, bool is_silenced) {
  std::set<Kind> kinds;
  for (const LeakGroup& group : report.leaks) kinds.insert(group.kind());
  if (kinds.empty()) kinds.insert(report.kind);
  for (const std::string& address : settings::current().listeners) {
    for (const Kind kind : kinds) tell_listener(address, {kind, is_silenced});
  }
}

void write_everywhere(const Report& report) {
  trace_report(report);
  count_report(report.kind);
  const std::string text = to_text(report);
  // A notebook shows the whole report when the cell ends. Leaks may be reported when no cell is left.
  const bool is_shown_later =
      settings::current().notebook == static_cast<std::uint64_t>(getpid()) && report.kind != Kind::kLeak;
  os::write_all(STDERR_FILENO, is_shown_later ? text.substr(0, text.find('\n') + 1) : text);
  tell_listeners(report, false);
  const std::string line = to_json(report) + "\n";
  append_to_report_files(line);
  const std::string record = std::string(name(report.kind)) + '\n' + line + text + '\0';
  for (const std::string& path : settings::current().inboxes) {
    // A program removes its inbox as it ends, which its children may outlive.
    if (const os::Fd inbox(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)); inbox)
      os::write_all(inbox.get(), record);
  }
}

}  // namespace

void write_to_report_files(const Report& report) { append_to_report_files(to_json(report) + "\n"); }

bool is_suppressed(const Report& report) { return suppressions().cover(report); }

void publish(const Report& report) try {
  if (is_suppressed(report)) return tell_listeners(report, true);
  if (report.leaks.empty()) return write_everywhere(report);
  Report rest = report;
  std::erase_if(rest.leaks, [](const LeakGroup& group) { return suppressions().cover(group); });
  if (!rest.leaks.empty()) write_everywhere(rest);
} catch (const std::exception&) {
  os::write_all(STDERR_FILENO, "bulkhead: a report could not be written in full\n");
}

void say(const std::string& line, const std::string& details) {
  os::write_all(STDERR_FILENO, "bulkhead: " + escaped(line) + "\n" + details);
}

void say_once(const std::string& subject, const std::string& line, const std::string& details) {
  if (is_first_time(subject)) say(line, details);
}

}  // namespace bulkhead::report
