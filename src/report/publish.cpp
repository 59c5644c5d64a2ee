#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <string>
#include <system_error>

#include <set>
#include "os/fd.h"
#include "os/lock.h"
#include "os/mutex.h"
#include "os/thread.h"
#include "report/listener.h"
#include "report/report.h"
#include "report/trace.h"
#include "settings/settings.h"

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

}  // namespace

void publish(const Report& report) {
  trace_report(report);
  try {
    os::write_all(STDERR_FILENO, to_text(report));
    const settings::Settings& settings = settings::current();
    for (const std::string& address : settings.listeners) tell_listener(address, report.kind);
    const std::string line = to_json(report) + "\n";
    if (!settings.report.empty()) append_line(settings.report, line);
    for (const std::string& path : settings.outer_reports) {
      if (path != settings.report) append_line(path, line);
    }
  } catch (const std::exception&) {
    os::write_all(STDERR_FILENO, "bulkhead: a report could not be written in full\n");
  }
}

void say(const std::string& line) { os::write_all(STDERR_FILENO, "bulkhead: " + escaped(line) + "\n"); }

void say_once(const std::string& subject, const std::string& line) {
  struct Subjects {
    os::Mutex mutex;
    std::set<std::string> said;
  };
  auto& subjects = os::per_process<Subjects>();
  const os::MutexLock lock(subjects.mutex);
  if (subjects.said.insert(subject).second) say(line);
}

}  // namespace bulkhead::report
