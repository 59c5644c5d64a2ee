#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "os/doorbell.h"
#include "os/hidden_child.h"
#include "os/mutex.h"
#include "supervisor/fault.h"
#include "supervisor/tenants.h"

namespace bulkhead::supervisor {

// Where bulkhead-worker is: beside the library, unless a program that links the supervisor says otherwise
// before its first use.
std::string& worker_path();

// Taken once, so that every worker sees the devices that discovery saw.
const std::vector<std::string>& worker_environment();

// One bulkhead-worker process. It ends, cleanly if it is idle, when this object goes. Any thread may use it.
class Worker : public std::enable_shared_from_this<Worker> {
 public:
  // Readable after the Worker has gone, for those who need what the process holds.
  class Exit {
   public:
    std::optional<os::Ending> ending() const;
    bool await(os::Clock::duration timeout) const;
    // Calls `alarm` when the process ends, unless it has expired by then.
    void subscribe(std::weak_ptr<std::function<void()>> subscriber);
    void set(os::Ending ending);

   private:
    mutable os::Mutex mutex_;
    mutable std::condition_variable changed_;
    std::atomic<bool> ended_{false};
    os::Ending ending_;
    std::vector<std::weak_ptr<std::function<void()>>> subscribers_ GUARDED_BY(mutex_);
  };

  explicit Worker(const std::string& library);

  // Starts a session on a Channel's memory.
  void open_channel(const os::Fd& memory, const os::Fd& region_socket);
  // Has the process keep a copy of `descriptor` until it ends.
  void hold(const os::Fd& descriptor);

  // What the driver printed that the process did not live to send.
  std::string take_last_output();

  void kill();
  // The same, and the first such fault is what its other links learn.
  void kill_for(const Fault& fault);
  std::optional<Fault> killed_for() const;

  Tenants& tenants() { return tenants_; }
  // False once the program has closed our socket. It goes on serving the channels that it has.
  bool is_reachable() const { return static_cast<bool>(control_); }
  // False once it has ended or been told to.
  bool is_usable() const { return !killed_ && !exit_->ending(); }
  // Whether another job waits for a lease that it holds, so that it must not be kept warm.
  bool is_wanted() const { return wanted_; }
  void set_wanted(bool wanted) { wanted_ = wanted; }
  const std::shared_ptr<Exit>& exit() const { return exit_; }

 private:
  void send(char label, const std::vector<int>& descriptors);

  std::shared_ptr<Exit> exit_ = std::make_shared<Exit>();
  std::atomic<bool> killed_{false};
  std::atomic<bool> wanted_{false};
  mutable os::Mutex mutex_;
  std::optional<Fault> killed_for_ GUARDED_BY(mutex_);
  Tenants tenants_;
  os::Fd output_;
  os::Fd control_;
  std::optional<os::HiddenChild> process_;
};

}  // namespace bulkhead::supervisor
