#pragma once

#include <deque>
#include <unordered_map>

#include "os/mutex.h"
#include "supervisor/fault.h"
#include "supervisor/region_pool.h"
#include "supervisor/staging.h"
#include "supervisor/worker.h"
#include "wire/channel.h"

namespace bulkhead::supervisor {

// The client's end of one channel to a worker. Its user provides the locking: only the members marked
// "any thread" may be called without.
//
// Whoever waits for the worker reads the notices itself, so a round trip wakes no third thread. The link's
// own thread is for the times when nobody waits.
class Link {
 public:
  // When the link's thread should call again, apart from after an urgent notice, a fault or a
  // wake_service_thread().
  struct Attention {
    bool every_notice = false;
    os::Timeout after;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    // The link may have passed to another listener meanwhile.
    virtual Attention attend(Link& link) = 0;
  };

  // The state of all that a waiter can be waiting for.
  struct Mark {
    std::uint64_t notices = 0;
    std::uint64_t requests_read = 0;  // Only while requests wait for room.
    std::uint32_t changes = 0;
    bool operator==(const Mark&) const = default;
  };

  enum class Pinning : std::uint8_t { kPageable, kPinned };

  using OutputSink = std::function<void(const wire::Printed&)>;

  // The channel closes when the last of these pointers goes.
  static std::shared_ptr<Link> open(std::shared_ptr<Worker> worker);

  void listen(std::weak_ptr<Listener> listener);  // Any thread.

  // These two never block: what does not fit in the ring waits for receive().
  void post(const wire::Request& request);
  wire::CallId ask(const wire::Request& request);
  bool has_backlog() const { return backlogged_; }

  // Sends the backlog, sorts the notices that have come, and looks for a fault.
  void receive();
  bool has_reply(wire::CallId call) const { return replies_.contains(call); }
  std::optional<wire::Reply> take_reply(wire::CallId call);
  std::deque<wire::Completed>& completions() { return completions_; }
  std::vector<std::string>& driver_messages() { return driver_messages_; }
  std::vector<wire::Overflowed>& overflows() { return overflows_; }
  // What the driver prints goes to this. With none, it goes to the program's stdout.
  void redirect_output(OutputSink sink) { output_sink_ = std::move(sink); }
  wire::Ticket new_ticket() { return wire::Ticket{++tickets_}; }

  // Blocks until `done()`. Throws WorkerFailed for a fault, and makes `if_late` the fault when patience ends.
  void await(const std::function<bool()>& done, os::Timeout timeout, Fault if_late);
  wire::Reply call(const wire::Request& request, os::Timeout timeout);
  wire::Reply call(const wire::Request& request) { return call(request, timeout_for_calls()); }
  // How long a call that runs no kernel and no compiler may take: for ever, without --timeout.
  static os::Timeout timeout_for_calls();

  Mark mark() const;                                       // Any thread.
  void sleep_past(const Mark& mark, os::Timeout timeout);  // Any thread. May return early.
  void announce();                                         // Any thread. Ends every sleep_past().
  void wake_service_thread();                              // Any thread. Has the listener called.
  void spin_longer() { spinner_.spin_longer(); }
  // Repairs what a stray write to the channel may have broken, so that neither end sleeps for ever.
  void resynchronise();

  const std::optional<Fault>& fault() const { return fault_; }
  // Kills the worker. The first fault stands.
  void fail(Fault fault);
  Worker& worker() const { return *worker_; }
  Tenants::Tenant& tenant() const { return *tenant_; }

  // Throws WorkerFailed, or Error or std::system_error if there is no memory for it.
  std::shared_ptr<Region> share(std::size_t size, Pinning pinning);
  void unshare(const Region& region);
  // The region of this link that holds the whole range, if any.
  std::shared_ptr<Region> region_holding(const char* address, std::size_t size) const;
  Staging& staging() { return staging_; }
  RegionPool& region_pool() { return region_pool_; }

 private:
  explicit Link(std::shared_ptr<Worker> worker);

  void serve();
  void close();
  void send(wire::CallId call, const wire::Request& request);
  void flush();
  void sort(wire::Notice& notice);
  void forward_output(const wire::Printed& printed) const;
  void reconnect();
  Fault fault_from(const os::Ending& ending) const;

  std::shared_ptr<Worker> worker_;
  os::Fd channel_file_;
  os::Mapping memory_;
  wire::Channel& channel_;
  os::Fd region_socket_;
  std::shared_ptr<Tenants::Tenant> tenant_;
  wire::RingWriter requests_;
  wire::RingReader notices_;
  os::Spinner spinner_;
  std::function<void()> on_worker_end_;

  std::atomic<bool> backlogged_{false};
  std::atomic<bool> closed_{false};
  std::atomic<std::uint32_t> changes_{0};
  std::atomic<std::uint32_t> wakeups_{0};
  os::Mutex listener_mutex_;
  std::weak_ptr<Listener> listener_ GUARDED_BY(listener_mutex_);

  bool greeted_ = false;
  std::optional<Fault> fault_;
  std::uint64_t tickets_ = 0;
  std::unordered_map<wire::CallId, wire::Reply> replies_;
  std::deque<wire::Completed> completions_;
  std::vector<std::string> driver_messages_;
  std::vector<wire::Overflowed> overflows_;
  OutputSink output_sink_;
  std::map<const char*, std::shared_ptr<Region>> regions_;
  Staging staging_{*this};
  RegionPool region_pool_{*this};
};

// Writes it to the program's stdout.
void print(const wire::Printed& printed);

// The value of a successful reply, or Error.
template <typename Value>
Value value_of(wire::Reply reply) {
  if (reply.status != CL_SUCCESS) {
    const auto* why = std::get_if<wire::Bytes>(&reply.value);
    throw Error(reply.status, why != nullptr ? *why : "");
  }
  if (auto* value = std::get_if<Value>(&reply.value)) return std::move(*value);
  throw Error(CL_OUT_OF_RESOURCES, "the worker answered another question");
}

inline void require_success(wire::Reply reply) {
  if (reply.status != CL_SUCCESS) value_of<wire::Bytes>(std::move(reply));
}

}  // namespace bulkhead::supervisor
