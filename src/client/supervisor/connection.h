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

// One session with a worker: it matches replies to calls, sorts the other notices, and notices a fault. Its
// user provides the locking: only the members marked "any thread" may be called without.
//
// Whoever waits for the worker reads the notices itself, so a round trip wakes no third thread. The
// connection's own service thread is for the times when nobody waits.
class Connection {
 public:
  // When the connection's thread should call again, apart from after an urgent notice, a fault or a
  // wake_service_thread().
  struct Wakeup {
    bool every_notice = false;
    os::Timeout after;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    // The connection may have passed to another listener meanwhile.
    virtual Wakeup service(Connection& connection) = 0;
  };

  using OutputSink = std::function<void(const wire::Printed&)>;

  // The channel closes when the last of these pointers goes.
  static std::shared_ptr<Connection> open(std::shared_ptr<Worker> worker);

  void listen(std::weak_ptr<Listener> listener);  // Any thread.

  // These two never block: what does not fit in the ring waits for receive().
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
  // What the driver prints on stdout goes to this. With none, it goes to the program's.
  void redirect_output(OutputSink sink) { output_sink_ = std::move(sink); }
  bool has_printed() const { return has_printed_; }  // On either stream.
  // Of all that the driver has printed so far. The listener is called when it is reached.
  const PrintMark& print_mark() const { return print_mark_; }
  wire::Ticket new_ticket() { return wire::Ticket{++tickets_}; }

  // Blocks until `done()`. Throws WorkerFailed for a fault, and makes `if_late` the fault at the timeout.
  void await(const std::function<bool()>& done, os::Timeout timeout, Fault if_late);
  wire::Reply call(const wire::Request& request, os::Timeout timeout);
  wire::Reply call(const wire::Request& request) { return call(request, timeout_for_calls()); }
  // How long a call that runs no kernel and no compiler may take: for ever, without --timeout.
  static os::Timeout timeout_for_calls();

  // The program has released the context, or is ending, so nobody else would tell of a crash. One that comes
  // before the reply to a ping is reported: a kernel that has damaged the driver's heap crashes it in free().
  void expect_clean_up() { is_cleaning_up_ = worker_->tenants().count() == 1; }
  // Pings, if it is cleaning up. Call it after the last request that releases something.
  void ping_after_clean_up();
  // Waits for that ping's reply, for a second at most. Leaves a slow worker alone.
  void await_clean_up();

  // For waiting, which any thread may do.
  transport::Link& link() { return link_; }
  // Any thread. Has the listener called.
  void wake_service_thread() { link_.interrupt(); }

  const std::optional<Fault>& fault() const { return fault_; }
  // Kills the worker. The first fault stands.
  void fail(Fault fault);
  Worker& worker() const { return *worker_; }
  // Those of its real context, which are not the program's own after a move.
  const std::vector<wire::DevicePath>& devices() const { return devices_; }
  void note_devices(std::vector<wire::DevicePath> devices) { devices_ = std::move(devices); }
  Tenants::Tenant& tenant() const { return *tenant_; }

  SharedMemory& memory() { return memory_; }
  // Sends a file ahead of the request that maps it. Throws WorkerFailed or Error.
  void pass_descriptor(const os::Fd& file);

 private:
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
  std::weak_ptr<std::function<void()>> waker_;  // Points to that.
  std::atomic<bool> closed_{false};
  os::Mutex listener_mutex_;
  std::weak_ptr<Listener> listener_ GUARDED_BY(listener_mutex_);

  std::vector<wire::DevicePath> devices_;
  bool greeted_ = false;
  bool is_cleaning_up_ = false;
  wire::CallId clean_up_ping_ = wire::CallId::kNone;
  std::optional<Fault> fault_;
  std::uint64_t tickets_ = 0;
  std::unordered_map<wire::CallId, wire::Reply> replies_;
  std::deque<wire::Completed> completions_;
  std::vector<std::string> driver_messages_;
  std::vector<wire::Finding> findings_;
  std::vector<wire::Verdict> verdicts_;
  OutputSink output_sink_;
  bool has_printed_ = false;
  PrintMark print_mark_;
  SharedMemory memory_{*this};
};

// The value of a successful reply, or Error.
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
