#include "client/supervisor/fault.h"

#include <fmt/format.h>

#include <array>
#include <csignal>
#include <string>
#include <utility>
#include "base/report/report.h"
#include "protocol/wire/fields.h"

namespace bulkhead::supervisor {

std::string Fault::signal_name() const {
  if (cause.text.find("{signal}") == std::string_view::npos) return {};
  // Those that can end a process. glibc has their names only from 2.32 on.
  static constexpr std::array<std::pair<int, const char*>, 23> kNames{
      {{SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"},     {SIGILL, "SIGILL"},
       {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},       {SIGFPE, "SIGFPE"},
       {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"},     {SIGUSR2, "SIGUSR2"},
       {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"},     {SIGSTKFLT, "SIGSTKFLT"},
       {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}, {SIGVTALRM, "SIGVTALRM"}, {SIGPROF, "SIGPROF"},
       {SIGPOLL, "SIGPOLL"}, {SIGPWR, "SIGPWR"},   {SIGSYS, "SIGSYS"}}};
  for (const auto& [number, name] : kNames) {
    if (number == code) return name;
  }
  return "signal " + std::to_string(code);
}

std::string Fault::describe() const {
  const bool in_build = build != wire::CallId::kNone;
  const std::string name = report::status_name(code);
  return fmt::format(fmt::runtime(cause.text), fmt::arg("detail", detail), fmt::arg("code", code),
                     fmt::arg("signal", signal_name()),
                     fmt::arg("status", std::to_string(code) + (name.empty() ? "" : " (" + name + ")")),
                     fmt::arg("process", in_build ? "the compiler" : "the driver's process"),
                     fmt::arg("component", in_build ? "the compiler" : "the driver"),
                     fmt::arg("where", in_driver_call ? " inside an OpenCL call" : "")) +
         (explanation.empty() ? "" : " (" + explanation + ")");
}

}  // namespace bulkhead::supervisor
