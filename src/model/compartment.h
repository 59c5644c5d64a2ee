#pragma once

#include <list>
#include <map>
#include <thread>

#include "drivers/profile.h"
#include "model/device.h"
#include "model/object.h"
#include "model/recovery_policy.h"
#include "model/scheduler.h"
#include "model/watchdog.h"
#include "report/report.h"
#include "supervisor/pool.h"

namespace bulkhead::model {

// Thrown by Compartment::call() for a build that took its worker with it.
class CompilerFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One context's world: its lock, the worker it has for now, and its commands. A fault stops here.
//
// It is live (it has a link), parked (its state is a script in host memory) or lost. Every member needs the
// lock, which a ContextLock holds. Members that wait let go of it meanwhile, so anything may change across
// them.
class Compartment : public supervisor::Link::Listener, public std::enable_shared_from_this<Compartment> {
 public:
  Compartment(Devices devices, wire::Properties driver_properties);

  // Gets the first worker. Throws Error.
  void open(std::unique_ptr<RecoveryPolicy> policy);
  void house(Context& context) { context_ = &context; }
  // The context has gone, so the worker may serve another.
  void vacate();

  Context& context() const { return *context_; }
  bool has_context() const { return context_ != nullptr; }
  const Devices& devices() const { return devices_; }        // Needs no lock.
  const supervisor::WorkerKey& key() const { return key_; }  // Needs no lock.

  const drivers::Profile& profile() const { return profile_; }
  bool times_commands() const { return watchdog_.interval().has_value(); }
  // Whether all of the program's calls so far came from one thread.
  bool has_one_caller() const { return callers_ == 1; }
  void note_caller() {
    if (const auto caller = std::this_thread::get_id(); std::exchange(last_caller_, caller) != caller)
      ++callers_;
  }

  Scheduler& scheduler() { return scheduler_; }
  RecoveryPolicy& policy() { return *policy_; }

  // Resources, in the order that they were made.
  const std::list<Resource*>& resources() const { return resources_; }
  std::list<Resource*>::iterator add(Resource& resource);
  void remove(std::list<Resource*>::iterator listing);

  // The link, after bringing a parked context back. Throws CL_OUT_OF_RESOURCES if it is lost.
  supervisor::Link& link();
  supervisor::Link* link_if_live() const { return link_.get(); }
  // Waits for the reply, asking again after a recovery. Throws as link() does, or CompilerFault.
  wire::Reply call(const wire::Request& request);
  // A call that must succeed, if need be at the cost of idle contexts' room on the device. Throws Error.
  wire::Reply allocate(const wire::Request& request);
  // Gives the guardian a chance to save the context before a build.
  void prepare_for_build();
  // Frees some of the device if `status` says that it ran short. True if trying again may help.
  bool make_room(cl_int status);
  // Memory shared with the present worker; null if there is none to be had.
  std::shared_ptr<supervisor::Region> try_to_share(std::size_t size, supervisor::Link::Pinning pinning);

  // Takes in what the worker has said, and moves commands on.
  void pump(Effort effort) { pump(effort, true); }
  template <typename Condition>
  void wait_until(const Condition& done) {
    while (!done()) {
      const Mark before = mark();
      pump(Effort::kAny);
      if (done()) return;
      sleep_past(before);
    }
  }
  // Runs `work` without the lock. Faults wait until it is done.
  void unlocked(const std::function<void()>& work);
  // Has waiting threads look again.
  void announce();
  // Runs `action` on this thread once it has let go of the lock.
  void defer(std::function<void()> action) { deferred_.push_back(std::move(action)); }
  void defer_in_reverse(std::vector<std::function<void()>> actions);
  // Has the callback thread run them instead, for a thread that must not run the program's code.
  void hand_over_deferred();

  // State that cannot be read back ties the context to its worker.
  void tie_to_worker(const std::string& because);
  const std::string& tied_because() const { return tied_because_; }
  // The present worker must not serve another context after this one.
  void keep_worker_from_reuse() { worker_is_reusable_ = false; }
  // Why it cannot be parked now; empty if it can.
  std::string obstacle_to_parking();
  // Saves the context to host memory and gives up the worker. False if that could not be done.
  bool park();
  os::Clock::time_point last_used() const { return last_used_; }  // Needs no lock.
  std::uint64_t links_so_far() const { return links_so_far_; }
  int times_unparked() const { return times_unparked_; }

  // A fresh link, on which nothing exists yet. Throws Error or WorkerFailed.
  std::shared_ptr<supervisor::Link> acquire_link(supervisor::Need need);
  // Goes on with a link on which all finished work has been replayed. Commands in flight start again.
  void resume(std::shared_ptr<supervisor::Link> link);
  // Fails all commands, for good.
  void lose(report::Report report);
  // Has it lost at the next pump(), because `error` has left its commands in disorder.
  void abandon(const std::exception& error);
  bool is_lost() const { return lost_; }
  // Publishes a report, and keeps it for the program to fetch.
  void report(report::Report report);
  const std::optional<report::Report>& last_report() const { return last_report_; }
  // The build that a waiting thread has asked for as `call`, if any.
  const wire::MakeProgram* build_called(wire::CallId call) const;
  // The one build in progress; none if there are none or several.
  wire::CallId only_build() const;
  // Has that call throw CompilerFault.
  void blame_build(wire::CallId call, const std::string& cause);

  supervisor::Link::Attention attend(supervisor::Link& link) override;

 private:
  friend class ContextLock;

  struct Mark {
    std::uint64_t link_number = 0;
    supervisor::Link::Mark on_link;
    std::uint32_t changes = 0;
  };

  struct PendingCall {
    const wire::Request* request = nullptr;
    std::optional<std::string> compiler_fault;
  };

  void pump(Effort effort, bool handles_faults);
  Mark mark() const;
  void sleep_past(const Mark& before);
  void leave();
  void summon_attendant();
  void adopt(std::shared_ptr<supervisor::Link> link);
  std::shared_ptr<supervisor::Link> drop_link();
  void unpark();
  void save_programs();
  void give_up_worker();
  void handle_fault();
  void tend_checkpoints();
  bool has_work() const { return !calls_.empty() || !scheduler_.is_quiet(); }
  bool needs_attendant() const { return link_->has_backlog() || scheduler_.needs_attendant(); }
  Watchdog::Workload workload() const;

  const Devices devices_;
  const supervisor::WorkerKey key_;

  drivers::Profile profile_;

  std::mutex mutex_;
  Context* context_ = nullptr;
  std::unique_ptr<RecoveryPolicy> policy_;
  Scheduler scheduler_{*this};
  Watchdog watchdog_;
  std::list<Resource*> resources_;
  std::map<wire::CallId, PendingCall> calls_;
  std::vector<std::function<void()>> deferred_;

  std::shared_ptr<supervisor::Link> link_;
  std::uint64_t links_so_far_ = 0;
  std::shared_ptr<const Script> parked_;
  std::vector<wire::Id> released_while_parked_;
  bool lost_ = false;
  bool worker_is_reusable_ = true;
  std::string tied_because_;
  std::optional<report::Report> last_report_;
  std::atomic<os::Clock::time_point> last_used_;
  int times_unparked_ = 0;

  supervisor::Link::Attention attention_;  // What the link's thread was last told.
  std::thread::id last_caller_;
  std::uint64_t callers_ = 0;
  int sleepers_ = 0;
  int unlocked_ = 0;
  std::atomic<std::uint32_t> changes_{0};
  os::Doorbell changed_;  // For those who wait while there is no link.
};

}  // namespace bulkhead::model
