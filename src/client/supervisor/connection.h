#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/mutex.h"
#include "base/report/build_progress.h"
#include "base/report/coverage.h"
#include "base/report/trace.h"
#include "base/state/fields.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/output.h"
#include "client/supervisor/shared_memory.h"
#include "client/supervisor/tenants.h"
#include "client/supervisor/worker.h"
#include "protocol/transport/link.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {

// The client's side of one session with a worker. It sends requests, matches replies to them, sorts the other
// notices by kind, and detects a fault. It has no lock of its own, so the caller must hold one, except for
// the members marked "any thread".
//
// A thread that waits for the worker reads the notices itself, so a round trip wakes no third thread. The
// connection's *service thread* is for the times when no thread waits.
class Connection {
 public:
  // Tells the service thread when to call the listener again. It always does so after an urgent notice, a
  // fault or wake_service_thread().
  struct Wakeup {
    bool every_notice = false;
    os::Timeout after;
  };

  // The connection's present owner, which the service thread calls: a context's Runtime, or the Pool.
  class Listener {
   public:
    virtual ~Listener() = default;
    // Does the work that is due. By the time this runs, the connection may have passed to another listener.
    virtual Wakeup service(Connection& connection) = 0;
  };

  using OutputSink = std::function<void(const wire::Printed&)>;

  // Starts a session on the worker. The channel closes when the last copy of the returned pointer is
  // destroyed.
  static std::shared_ptr<Connection> open(std::shared_ptr<Worker> worker);

  void listen(std::weak_ptr<Listener> listener);  // Any thread.

  // post() sends a request that gets no reply, and ask() one that does. Neither blocks: what does not fit in
  // the ring stays in a backlog, which receive() sends.
  void post(const wire::Request& request);
  wire::CallId ask(const wire::Request& request);
  bool has_backlog() const { return link_.has_backlog(); }

  // Sends the backlog, sorts the notices that have come, and looks for a fault.
  void receive();
  bool has_reply(wire::CallId call) const { return replies_.contains(call); }
  std::optional<wire::Reply> take_reply(wire::CallId call);
  std::deque<wire::Completed>& completions() { return completions_; }
  std::vector<std::string>& driver_messages() { return driver_messages_; }
  std::vector<wire::Finding>& findings() { return findings_; }
  std::vector<wire::Verdict>& verdicts() { return verdicts_; }
  // Sends what the driver prints on stdout to `sink`. With an empty sink, it goes to the program's stdout.
  void redirect_output(OutputSink sink) { output_sink_ = std::move(sink); }
  // Keeps what the worker says of the coverage of its checks, which the user would otherwise hear.
  void keep_coverage() { coverage_.emplace(); }
  const std::vector<report::KernelCoverage>& coverage() const { return coverage_.value(); }
  bool is_building_checks() const { return building_.has_value(); }
  bool has_printed() const { return has_printed_; }  // On either stream.
  // A mark that is reached once stdout has taken all that the driver has printed so far. The listener is
  // called then.
  const PrintMark& print_mark() const { return print_mark_; }
  wire::Ticket new_ticket() { return wire::Ticket{++tickets_}; }

  // Blocks until `done()` is true, or throws WorkerFailed for a fault. At the timeout, `if_late` becomes the
  // fault.
  void await(const std::function<bool()>& done, os::Timeout timeout, Fault if_late);
  wire::Reply call(const wire::Request& request, os::Timeout timeout);
  wire::Reply call(const wire::Request& request) { return call(request, timeout_for_calls()); }
  // How long a call that runs no kernel and no compiler may take. There is no limit without --timeout.
  static os::Timeout timeout_for_calls();

  // Call this when the program has released the context or is ending, since nothing else would report a crash
  // from then on. A crash is reported if it comes before the reply to ping_after_clean_up(). Such crashes
  // matter: a kernel that has damaged the driver's heap makes it crash in free().
  void expect_clean_up() { is_cleaning_up_ = worker_->tenants().count() == 1; }
  // Sends a ping, if a clean-up is expected. Call it after the last request that releases something.
  void ping_after_clean_up();
  // Waits for that ping's reply, for a second at most. A worker that is slower is not killed.
  void await_clean_up();

  // Any thread may use the link to wait.
  transport::Link& link() { return link_; }
  // Any thread. Makes the service thread call the listener.
  void wake_service_thread() { link_.interrupt(); }

  const std::optional<Fault>& fault() const { return fault_; }
  // Records the fault and kills the worker. Only the first fault counts.
  void fail(Fault fault);
  // Stops all use of the connection as fail() does, but leaves the worker alone. After reinstate(), it can be
  // recycled or closed.
  void retire(Fault fault);
  void reinstate() { fault_.reset(); }
  Worker& worker() const { return *worker_; }
  // The devices of the real context. After a move, they differ from those that the program named.
  const std::vector<wire::DevicePath>& devices() const { return devices_; }
  void note_devices(std::vector<wire::DevicePath> devices) { devices_ = std::move(devices); }
  Tenants::Tenant& tenant() const { return *tenant_; }

  SharedMemory& memory() { return memory_; }
  // Sends a file ahead of the request that maps it. Throws WorkerFailed or Error.
  void pass_descriptor(const os::Fd& file);

 private:
  // Lasts while the worker builds a kernel with checks.
  struct CheckedBuild {
    CheckedBuild() : span("bulkhead", "build with checks") {}

    report::BuildProgress progress;
    report::Span span;
  };

  explicit Connection(std::shared_ptr<Worker> worker);

  void serve();
  void close();
  void send(wire::CallId call, const wire::Request& request);

  void sort(wire::Notice& notice);
  void forward_output(const wire::Printed& printed);
  std::shared_ptr<Worker> worker_;
  transport::Link link_;
  std::shared_ptr<Tenants::Tenant> tenant_;
  std::function<void()> wake_all_;
  std::weak_ptr<std::function<void()>> waker_;  // Points to wake_all_.
  std::atomic<bool> closed_{false};
  os::Mutex listener_mutex_;
  std::weak_ptr<Listener> listener_ GUARDED_BY(listener_mutex_);

  std::vector<wire::DevicePath> devices_;
  bool greeted_ = false;
  std::optional<CheckedBuild> building_;
  bool is_cleaning_up_ = false;
  wire::CallId clean_up_ping_ = wire::CallId::kNone;
  std::optional<Fault> fault_;
  std::uint64_t tickets_ = 0;
  std::unordered_map<wire::CallId, wire::Reply> replies_;
  std::deque<wire::Completed> completions_;
  std::vector<std::string> driver_messages_;
  std::vector<wire::Finding> findings_;
  std::vector<wire::Verdict> verdicts_;
  std::optional<std::vector<report::KernelCoverage>> coverage_;
  OutputSink output_sink_;
  bool has_printed_ = false;
  PrintMark print_mark_;
  SharedMemory memory_{*this};
};

// Returns the value of a successful reply, and throws Error for any other.
template <typename Value>
Value value_of(wire::Reply reply) {
  if (reply.status != CL_SUCCESS) {
    const auto* why = std::get_if<state::Bytes>(&reply.value);
    throw Error(reply.status, why != nullptr ? *why : "");
  }
  if (auto* value = std::get_if<Value>(&reply.value)) return std::move(*value);
  throw Error(CL_OUT_OF_RESOURCES, "the worker answered another question");
}

inline void require_success(wire::Reply reply) {
  if (reply.status != CL_SUCCESS) value_of<state::Bytes>(std::move(reply));
}

}  // namespace bulkhead::supervisor
