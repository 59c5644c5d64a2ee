#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/os/clock.h"
#include "client/model/base/transfer_box.h"
#include "client/model/replay/replayer.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"

namespace bulkhead::model {

// Runs a context's in-flight commands again on a scratch worker, to learn something that the program's own
// run cannot show, such as which launch faults. Nothing that happens on that worker reaches the program.
//
// The journal is replayed at first use. It is replayed again only to go back to an earlier command, or after
// a failure. Hold the context's lock throughout. Members throw as Replayer does, or with the reason why there
// can be no replay.
class Rerun {
 public:
  // Gives a connection on which all finished work has been replayed.
  using Source = std::function<std::shared_ptr<supervisor::Connection>()>;

  explicit Rerun(Runtime& runtime);
  Rerun(Runtime& runtime, Source source);

  // The commands in flight, in the order that they started.
  const std::vector<Command*>& commands() const { return commands_; }

  // Brings the scratch worker to the moment before that command.
  void run_to(const Command& command);
  // The same, and then runs it with nothing else in flight, within the time limit.
  void run_alone(const Command& command);

  // Call these two only after run_to() or run_alone().
  supervisor::Connection& connection() const { return *connection_; }
  void read(const TransferBox& box, const std::function<void(std::string_view)>& use);

  // Returns the scratch worker to the pool, if it is in a known state. Without this call the worker ends with
  // this object, because a bad launch may have damaged it.
  void recycle() noexcept;

 private:
  std::size_t position_of(const Command& command) const;
  void play_until(std::size_t end, os::Clock::duration time_limit);

  Runtime& runtime_;
  const Source source_;
  const std::vector<Command*> commands_;
  const os::Clock::duration time_limit_;

  std::shared_ptr<supervisor::Connection> connection_;
  std::optional<Replayer> replayer_;
  std::optional<std::size_t> played_;  // How many commands have run. Empty if the worker's state is unknown.
};

}  // namespace bulkhead::model
