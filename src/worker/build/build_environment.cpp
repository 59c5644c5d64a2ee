#include "worker/build/build_environment.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/compiler/driver_variables.h"
#include "base/os/argv.h"
#include "base/os/environment.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/state/recipe.h"

namespace bulkhead::worker {
namespace {

// The working directory and environment that the process's builds share, and how many builds are using them.
struct SharedEnvironment {
  // The driver's threads may be in getenv(), or hold its result. So unlike setenv(), this frees nothing.
  void install(const std::vector<std::string>& new_changes) REQUIRES(mutex) {
    std::vector<std::string> wanted = os::with_changes(initial, new_changes);
    // What the driver has set for itself stays.
    for (const std::string& change :
         os::changes_between(os::with_changes(initial, changes), os::environment()))
      wanted = os::with_changes(wanted, {change});
    const auto entry = installed.try_emplace(std::move(wanted)).first;
    if (entry->second.empty()) entry->second = os::null_terminated(entry->first);
    environ = entry->second.data();
    changes = new_changes;
  }

  std::vector<std::string> initial = os::environment();
  compiler::DriverVariables initial_variables{initial};
  os::Mutex mutex;
  std::condition_variable unused;
  int users GUARDED_BY(mutex) = 0;
  std::string directory GUARDED_BY(mutex);
  std::vector<std::string> changes GUARDED_BY(mutex);
  std::map<std::vector<std::string>, std::vector<char*>> installed GUARDED_BY(mutex);
  std::vector<compiler::DriverVariables> changed_variables GUARDED_BY(mutex);
};

SharedEnvironment& shared_environment() { return os::per_process<SharedEnvironment>(); }

}  // namespace

const compiler::DriverVariables& initial_driver_variables() { return shared_environment().initial_variables; }

void replace_initial_environment(const std::vector<std::string>& entries) {
  SharedEnvironment& shared = shared_environment();
  const os::MutexLock lock(shared.mutex);
  shared.install(os::changes_between(shared.initial, entries));
  shared.initial = entries;
  shared.initial_variables = compiler::DriverVariables(entries);
  shared.changes.clear();
}

compiler::DriverVariables driver_variables_of(const state::BuildStep& step) {
  if (step.environment_changes.empty()) return initial_driver_variables();
  return compiler::DriverVariables(os::with_changes(shared_environment().initial, step.environment_changes));
}

std::vector<compiler::DriverVariables> changed_driver_variables() {
  SharedEnvironment& shared = shared_environment();
  const os::MutexLock lock(shared.mutex);
  return shared.changed_variables;
}

BuildEnvironment::BuildEnvironment(const state::BuildStep& step) {
  const std::string& directory = step.directory;
  SharedEnvironment& shared = shared_environment();
  const compiler::DriverVariables variables = driver_variables_of(step);
  os::MutexLock lock(shared.mutex);
  shared.unused.wait(lock, [&]() REQUIRES(shared.mutex) {
    return shared.users == 0 || (shared.directory == directory && shared.changes == step.environment_changes);
  });
  if (shared.changes != step.environment_changes) shared.install(step.environment_changes);
  if (variables != shared.initial_variables && std::ranges::count(shared.changed_variables, variables) == 0)
    shared.changed_variables.push_back(variables);
  // If it has gone, relative paths must fail, and not find some other directory's files.
  if (chdir(directory.c_str()) != 0) std::ignore = chdir("/");
  shared.directory = directory;
  ++shared.users;
}

BuildEnvironment::~BuildEnvironment() {
  SharedEnvironment& shared = shared_environment();
  const os::MutexLock lock(shared.mutex);
  if (--shared.users == 0) shared.unused.notify_all();
}

}  // namespace bulkhead::worker
