#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/mutex.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/tenants.h"
#include "protocol/wire/notices.h"

namespace bulkhead::supervisor {

// The client's interface to a process that runs a driver and serves connections. It is a WorkerProcess, or in
// unit tests a stand-in. Any thread may use it.
class Worker : public std::enable_shared_from_this<Worker> {
 public:
  // Tells whether and how the worker's process has ended. It outlives the Worker, for those who wait for what
  // the process holds.
  class Exit {
   public:
    std::optional<os::Ending> ending() const;
    bool await(os::Clock::duration timeout) const;
    // Calls `subscriber` when the process ends, unless it has expired by then.
    void subscribe(std::weak_ptr<std::function<void()>> subscriber);
    void set(os::Ending ending);

   private:
    mutable os::Mutex mutex_;
    mutable std::condition_variable changed_;
    std::atomic<bool> ended_{false};
    os::Ending ending_;
    std::vector<std::weak_ptr<std::function<void()>>> subscribers_ GUARDED_BY(mutex_);
  };

  virtual ~Worker() = default;

  // Starts a session on a Channel's memory.
  virtual void open_channel(const os::Fd& memory, const os::Fd& region_socket) = 0;
  // Has the process keep a copy of `descriptor` until it ends.
  virtual void hold(const os::Fd& descriptor) = 0;
  // What the driver printed that the process did not live to send.
  virtual std::vector<wire::Printed> take_last_output() = 0;

  void kill();
  // The same, and the first such fault is what its other connections learn.
  void kill_for(const Fault& fault);
  std::optional<Fault> killed_for() const;

  Tenants& tenants() { return tenants_; }
  // False once the program has closed our socket. It goes on serving the channels that it has.
  virtual bool is_reachable() const = 0;
  // False once it has ended or been told to.
  bool is_usable() const { return !killed_ && !exit_->ending(); }
  // Whether another job waits for a lease that it holds, so that it must not be kept warm.
  bool is_wanted() const { return wanted_; }
  void set_wanted(bool wanted) { wanted_ = wanted; }
  const std::shared_ptr<Exit>& exit() const { return exit_; }

 private:
  virtual void terminate() = 0;

  std::shared_ptr<Exit> exit_ = std::make_shared<Exit>();
  std::atomic<bool> killed_{false};
  std::atomic<bool> wanted_{false};
  mutable os::Mutex mutex_;
  std::optional<Fault> killed_for_ GUARDED_BY(mutex_);
  Tenants tenants_;
};

}  // namespace bulkhead::supervisor
