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

// Runs a context's commands in flight again on a scratch worker, to learn something that the program's own
// run cannot show. Nothing that happens there reaches the program.
//
// The journal is replayed at first use, and again only to go back or after a failure. The context's lock must
// be held throughout. Members throw as Replayer does, or with the reason why there can be no replay.
class Rerun {
 public:
  // Gives a connection on which all finished work has been replayed.
  using Source = std::function<std::shared_ptr<supervisor::Connection>()>;

  explicit Rerun(Runtime& runtime);
  Rerun(Runtime& runtime, Source source);

  // In the order in which they started.
  const std::vector<Command*>& commands() const { return commands_; }

  // Brings the scratch worker to the moment before that command.
  void run_to(const Command& command);
  // The same, and then runs it with nothing else in flight, within the time limit.
  void run_alone(const Command& command);

  // These two are for after one of those.
  supervisor::Connection& connection() const { return *connection_; }
  void read(const TransferBox& box, const std::function<void(std::string_view)>& use);

  // Lets the scratch worker serve others, if it is sound. Otherwise it ends with this object, since a bad
  // launch may have damaged it.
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
  std::optional<std::size_t> played_;  // Of the commands. Empty unless the worker is in a known state.
};

}  // namespace bulkhead::model
