#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <ostream>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "base/os/argv.h"

namespace bulkhead::test {
namespace {

pid_t spawn_in_new_group(const Command& command, const Environment& environment,
                         const posix_spawn_file_actions_t& actions) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back((name + '=').append(value));

  // A shell starts background jobs with SIGINT ignored; tests must not inherit that.
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = -1;
  const int error = posix_spawnp(&pid, command.at(0).c_str(), &actions, &attributes,
                                 os::null_terminated(command).data(), os::null_terminated(variables).data());
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "starting " + command[0]);
  return pid;
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::size_t equals = variable.find('=');
    environment.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  return environment;
}

Command joined(Command first, const Command& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool eventually(const std::function<bool()>& condition, Deadline deadline) {
  const auto end = std::chrono::steady_clock::now() + deadline;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
  }
  return true;
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  if (outcome.timed_out) {
    stream << "ran past its deadline";
  } else if (outcome.signal != 0) {
    stream << "ended by signal " << outcome.signal;
  } else {
    stream << "exited with " << outcome.exit_code;
  }
  return stream << "\n--- stdout\n" << outcome.out << "--- stderr\n" << outcome.err << "---\n";
}

Process::Process(const Command& command, const Environment& environment, const Path& folder, Path output)
    : output_(std::move(output)) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) os::throw_errno("making a pipe");
  const os::Fd read_end(ends[0]);
  input_ = os::Fd(ends[1]);

  constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, read_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (output_.string() + ".out").c_str(), kAppend,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (output_.string() + ".err").c_str(), kAppend,
                                   0600);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owned(
      &actions, posix_spawn_file_actions_destroy);
  pid_ = spawn_in_new_group(command, environment, actions);
}

Process::~Process() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // It may have left the group.
  waitpid(pid_, nullptr, 0);
}

bool Process::running() const { return !ending(); }
std::string Process::out() const { return read_file(output_.string() + ".out"); }
std::string Process::err() const { return read_file(output_.string() + ".err"); }

void Process::await(std::string_view text, Deadline deadline) const {
  const auto written = [&] { return (out() + err()).find(text) != std::string::npos; };
  if (eventually([&] { return written() || !running(); }, deadline) && written()) return;
  std::ostringstream problem;
  problem << "never wrote \"" << text << "\"; it "
          << ending().value_or(Outcome{.timed_out = true, .out = out(), .err = err()});
  throw std::runtime_error(problem.str());
}

void Process::send(std::string_view input) const {
  if (!os::write_all(input_.get(), input)) os::throw_errno("writing to a process that wrote:\n" + err());
}

Outcome Process::wait(Deadline deadline) {
  input_.reset();
  if (eventually([&] { return !running(); }, deadline)) return ending().value();
  kill(-pid_, SIGKILL);
  return {.timed_out = true, .out = out(), .err = err()};
}

std::optional<Outcome> Process::ending() const {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) os::throw_errno("waiting for a process");
  if (info.si_pid == 0) return std::nullopt;
  if (info.si_code == CLD_EXITED) return Outcome{.exit_code = info.si_status, .out = out(), .err = err()};
  return Outcome{.signal = info.si_status, .out = out(), .err = err()};
}

}  // namespace bulkhead::test
