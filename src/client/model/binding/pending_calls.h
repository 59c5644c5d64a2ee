#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/state/records.h"
#include "client/model/binding/binding.h"
#include "client/model/binding/event_loop.h"
#include "client/model/binding/watchdog.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

// Thrown for a build that crashed or hung its worker.
class CompilerFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Sends requests for the program's threads and waits for the replies. It lists the open ones, so that the
// watchdog can time them and recovery can blame a build.
class PendingCalls {
 public:
  PendingCalls(const Binding& binding, EventLoop& loop) : binding_(binding), loop_(loop) {}

  // The context must be live. Gives nothing if it has left that worker meanwhile. Throws CompilerFault.
  std::optional<wire::Reply> call(const wire::Request& request);

  bool empty() const { return calls_.empty(); }
  // Those that have no reply yet.
  Watchdog::Workload workload() const;

  // The build that was asked for as `call`, if any.
  const state::ProgramRecord* build_called(wire::CallId call) const;
  // The one build in progress; none if there are none or several.
  wire::CallId only_build() const;
  // Has that call throw CompilerFault.
  void blame_build(wire::CallId call, const std::string& cause) { calls_.at(call).compiler_fault = cause; }

 private:
  struct Call {
    const wire::Request* request = nullptr;
    std::optional<std::string> compiler_fault;
  };

  const Binding& binding_;
  EventLoop& loop_;
  std::map<wire::CallId, Call> calls_;
};

}  // namespace bulkhead::model
