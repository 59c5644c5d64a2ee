#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/os/clock.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/supervisor/connection.h"

namespace bulkhead::model {

// Says where a context lives: on a worker, parked in host memory, or nowhere. It also records why the context
// cannot move, if it cannot. Only WorkerLifecycle::move_to() changes its state.
class Binding {
 public:
  struct Unbound {};  // clCreateContext has yet to get a worker.
  // The context is on a worker.
  struct Live {
    std::shared_ptr<supervisor::Connection> connection;
  };
  // The context is saved in host memory, and has no worker.
  struct Parked {
    std::shared_ptr<const state::Context> context;
    std::vector<state::Id> released;  // Since it was parked.
  };
  struct Lost {};    // Its calls fail.
  struct Closed {};  // The context has been destroyed.
  using State = std::variant<Unbound, Live, Parked, Lost, Closed>;

  const State& state() const { return state_; }
  static const char* name_of(const State& state) {
    return std::array{"unbound", "live", "parked", "lost", "closed"}.at(state.index());
  }
  bool may_become(const State& next) const {
    if (is<Closed>() || std::holds_alternative<Unbound>(next)) return false;
    if (std::holds_alternative<Closed>(next)) return true;
    return std::holds_alternative<Parked>(next) ? is<Live>() : !is<Lost>();
  }
  // Returns the state that it had.
  State exchange(State next) {
    if (std::holds_alternative<Live>(next)) {
      ++generation_;
      if (is<Parked>()) ++times_unparked_;
      note_use();
    }
    return std::exchange(state_, std::move(next));
  }

  template <typename Alternative>
  bool is() const {
    return std::holds_alternative<Alternative>(state_);
  }
  // These three are null in any other state.
  Parked* parked() { return std::get_if<Parked>(&state_); }
  supervisor::Connection* connection() const {
    return is<Live>() ? std::get<Live>(state_).connection.get() : nullptr;
  }
  // For work during which the context may move to another worker.
  std::shared_ptr<supervisor::Connection> shared_connection() const {
    return is<Live>() ? std::get<Live>(state_).connection : nullptr;
  }
  // Rises with each new connection.
  std::uint64_t generation() const { return generation_; }

  // State that cannot be read back ties the context to its worker: it can be neither parked nor replayed.
  void tie_to_worker(const std::string& because) {
    tie(because);
    may_hold_addresses_ = true;
  }
  void tie_for_svm() { tie("it uses shared virtual memory"); }
  // Whether that state may lead a kernel to a buffer that is not among its arguments.
  bool may_hold_addresses() const { return may_hold_addresses_; }
  const std::string& tied_because() const { return tied_because_; }
  // The present worker must not serve another context after this one.
  void keep_worker_from_reuse() { worker_is_reusable_ = false; }
  bool worker_is_reusable() const { return worker_is_reusable_; }

  void note_use() { last_used_.store(os::Clock::now(), std::memory_order_relaxed); }
  os::Clock::time_point last_used() const { return last_used_; }  // Needs no lock.
  int times_unparked() const { return times_unparked_; }

 private:
  void tie(const std::string& because) {
    if (tied_because_.empty()) tied_because_ = because;
    keep_worker_from_reuse();  // That state may outlive the context in the driver.
  }

  State state_;
  std::uint64_t generation_ = 0;
  std::string tied_because_;
  bool may_hold_addresses_ = false;
  bool worker_is_reusable_ = true;
  std::atomic<os::Clock::time_point> last_used_;
  int times_unparked_ = 0;
};

}  // namespace bulkhead::model
