#include "supervisor/fault.h"

#include <fmt/format.h>

#include <cstring>
#include <string>
#include "report/report.h"
#include "wire/fields.h"

namespace bulkhead::supervisor {

std::string Fault::signal_name() const {
  if (cause.text.find("{signal}") == std::string_view::npos) return {};
  const char* name = sigabbrev_np(code);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(code);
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
