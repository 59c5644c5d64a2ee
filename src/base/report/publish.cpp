#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <string>
#include <system_error>

#include <set>
#include <stdexcept>
#include <tuple>
#include "base/os/fd.h"
#include "base/os/lock.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/kind.h"
#include "base/report/listener.h"
#include "base/report/report.h"
#include "base/report/suppressions.h"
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
  os::write_all(STDERR_FILENO, to_text(report));
  tell_listeners(report, false);
  const std::string line = to_json(report) + "\n";
  append_to_report_files(line);
  for (const std::string& path : settings::current().inboxes) {
    // A program removes its inbox as it ends, which its children may outlive.
    if (const os::Fd inbox(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)); inbox)
      os::write_all(inbox.get(), std::string(name(report.kind)) + '\n' + line + to_text(report) + '\0');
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

bool is_first_time(const std::string& subject) { return is_first_time(subject, {}); }

bool is_first_time(const std::string& subject, const HostStack& stack, const HostStack& other) {
  // The subjects that is_first_time() has seen, with their places in the program.
  struct Subjects {
    os::Mutex mutex;
    std::set<std::tuple<HostStack, HostStack, std::string>> by_stacks;
    std::set<std::tuple<std::string, std::string, std::string>> by_sites;
  };
  auto& subjects = os::per_process<Subjects>();
  const os::MutexLock lock(subjects.mutex);
  // Many stacks lead to one site, and finding the site is slow.
  return subjects.by_stacks.emplace(stack, other, subject).second &&
         subjects.by_sites.emplace(site_of(stack.frames()), site_of(other.frames()), subject).second;
}

}  // namespace bulkhead::report
