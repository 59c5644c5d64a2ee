#include "supervisor/link.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "os/socket.h"
#include "os/thread.h"
#include "report/trace.h"
#include "settings/settings.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::chrono::milliseconds kLongestSleep{250};

bool is_raised_by_a_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT ||
         signal == SIGTRAP || signal == SIGSYS;
}

}  // namespace

Link::Link(std::shared_ptr<Worker> worker)
    : worker_(std::move(worker)),
      channel_file_(os::create_shared_memory("bulkhead-channel", sizeof(wire::Channel))),
      memory_(os::Mapping::shared(channel_file_, sizeof(wire::Channel))),
      channel_(*reinterpret_cast<wire::Channel*>(memory_.data())),
      requests_(channel_.request_positions, channel_.requests),
      notices_(channel_.notice_positions, channel_.notices),
      on_worker_end_([this] {
        wake_service_thread();
        channel_.for_client.wake_sleepers();
        channel_.urgent.wake_sleepers();
      }) {
  auto [ours, theirs] = os::socket_pair();
  region_socket_ = std::move(ours);
  worker_->open_channel(channel_file_, theirs);
  channel_file_.reset();
  tenant_ = worker_->tenants().join();
}

std::shared_ptr<Link> Link::open(std::shared_ptr<Worker> worker) {
  const std::shared_ptr<Link> link(new Link(std::move(worker)));
  link->worker_->exit()->subscribe(std::shared_ptr<std::function<void()>>(link, &link->on_worker_end_));
  os::start_thread("bulkhead-link", [link] { link->serve(); });
  return {link.get(), [kept = link](Link*) mutable { std::exchange(kept, nullptr)->close(); }};
}

void Link::close() {
  try {
    post(wire::Close{});
  } catch (const std::bad_alloc&) {
    worker_->kill();
  }
  worker_->tenants().leave(tenant_);
  worker_.reset();
  closed_ = true;
  on_worker_end_();
}

void Link::listen(std::weak_ptr<Listener> listener) {
  const os::MutexLock lock(listener_mutex_);
  listener_ = std::move(listener);
}

void Link::serve() {
  while (true) {
    const std::uint32_t wakeups = wakeups_;
    const std::uint32_t urgent_rings = channel_.urgent_rings;
    const Mark before = mark();
    if (closed_) return;
    Attention attention;
    os::MutexLock lock(listener_mutex_);
    if (const std::shared_ptr<Listener> listener = listener_.lock()) {
      lock.unlock();
      attention = listener->attend(*this);
    } else {
      lock.unlock();
    }
    const auto summoned = [&] { return wakeups_ != wakeups || channel_.urgent_rings != urgent_rings; };
    if (attention.every_notice) {
      channel_.for_client.sleep_unless([&] { return summoned() || mark() != before; }, attention.after);
    } else {
      channel_.urgent.sleep_unless(summoned, attention.after);
    }
  }
}

void Link::post(const wire::Request& request) { send(wire::CallId::kNone, request); }

wire::CallId Link::ask(const wire::Request& request) {
  const wire::CallId call{static_cast<std::uint64_t>(new_id())};
  send(call, request);
  return call;
}

void Link::send(wire::CallId call, const wire::Request& request) {
  if (fault_) return;
  requests_.put(call, request);
  flush();
}

void Link::flush() {
  try {
    if (requests_.flush()) channel_.for_worker.ring();
    if (const bool now = requests_.backlog() != 0; now != backlogged_) backlogged_ = now;
  } catch (const wire::Corrupt& error) {
    fail({cause::kCorrupt, 0, error.what()});
  }
}

void Link::receive() {
  if (fault_) return;
  // Read first: what the worker said before it ended still counts.
  const std::optional<os::Ending> ending = worker_->exit()->ending();
  if (backlogged_) flush();
  try {
    for (wire::Notice notice; !fault_ && notices_.get(notice);) sort(notice);
  } catch (const wire::Corrupt& error) {
    if (!ending) fail({cause::kCorrupt, 0, error.what()});
  }
  if (notices_.take_writers_wish()) channel_.for_worker.ring();
  if (ending) {
    forward_output({worker_->take_last_output()});
    fail(fault_from(*ending));
  }
}

void Link::sort(wire::Notice& notice) {
  if (auto* completed = std::get_if<wire::Completed>(&notice)) {
    completions_.push_back(*completed);
  } else if (auto* reply = std::get_if<wire::Reply>(&notice)) {
    const wire::CallId call = reply->call;
    replies_.emplace(call, std::move(*reply));
  } else if (auto* printed = std::get_if<wire::Printed>(&notice)) {
    forward_output(*printed);
  } else if (auto* said = std::get_if<wire::DriverSaid>(&notice)) {
    driver_messages_.push_back(std::move(said->text));
  } else if (auto* overflowed = std::get_if<wire::Overflowed>(&notice)) {
    overflows_.push_back(std::move(*overflowed));
  } else if (auto* poisoned = std::get_if<wire::Poisoned>(&notice)) {
    fail({cause::kPoisoned, poisoned->code});
  } else if (std::holds_alternative<wire::Hello>(notice)) {
    greeted_ = true;
  }
}

void print(const wire::Printed& printed) {
  if (printed.through_stdio) static_cast<void>(std::fflush(stdout));
  os::write_all(STDOUT_FILENO, printed.text);
}

void Link::forward_output(const wire::Printed& printed) const {
  if (!printed.text.empty()) output_sink_ ? output_sink_(printed) : print(printed);
}

Fault Link::fault_from(const os::Ending& ending) const {
  if (const std::optional<Fault> others = worker_->killed_for()) {
    if (others->cause.suspects == Cause::Suspects::kAnyContext)
      return {others->cause, others->code, others->detail};
    return {cause::kNeighbour, 0, others->describe()};
  }
  if (ending.start_error != 0) {
    return {cause::kNotStarted, 0,
            "cannot start " + worker_path() + ": " + std::generic_category().message(ending.start_error) +
                "; check Bulkhead's installation and this job's limits"};
  }
  constexpr int kExitOfDynamicLinker = 127;
  if (ending.exit_status == wire::kExitOutOfDescriptors ||
      (ending.exit_status == kExitOfDynamicLinker && !greeted_)) {
    return {cause::kNotStarted, 0,
            worker_path() + " ran out of descriptors or memory; `bulkhead doctor` shows this job's limits"};
  }
  if (ending.signal == 0 && !greeted_) {
    return {cause::kNotStarted, 0,
            worker_path() + " is not from this library's version (" + wire::kProtocol +
                "); install Bulkhead again, so that both match"};
  }
  const wire::CrashNote& note = channel_.crash;
  if (ending.signal != 0 &&
      (!is_raised_by_a_fault(ending.signal) || note.sent_from_outside == wire::CrashNote::kYes))
    return {cause::kKilled, ending.signal};
  if (note.in_foreign_build == wire::CrashNote::kYes)
    return {cause::kNeighbour, 0, "the compiler crashed in its build"};
  return {.cause = ending.signal == 0 ? cause::kExited : cause::kCrashed,
          .code = ending.signal == 0 ? ending.exit_status : ending.signal,
          .build = note.in_build,
          .in_driver_call = note.in_driver_call == wire::CrashNote::kYes};
}

void Link::fail(Fault fault) {
  if (fault_) return;
  fault_ = std::move(fault);
  backlogged_ = false;
  worker_->kill_for(*fault_);
  wake_service_thread();
}

std::optional<wire::Reply> Link::take_reply(wire::CallId call) {
  auto found = replies_.extract(call);
  if (found.empty()) return std::nullopt;
  return std::move(found.mapped());
}

void Link::await(const std::function<bool()>& done, os::Timeout timeout, Fault if_late) {
  // Counted in short sleeps, so that time during which the program was stopped is not held against the
  // worker.
  for (os::Clock::duration waited{};;) {
    const Mark before = mark();
    receive();
    if (done()) return;
    if (timeout && waited >= *timeout) {
      if_late.detail = settings::to_text(*timeout);
      fail(if_late);
    }
    if (fault_) throw WorkerFailed(*fault_);
    const os::Clock::time_point start = os::Clock::now();
    sleep_past(before,
               std::min<os::Clock::duration>(kLongestSleep, timeout ? *timeout - waited : kLongestSleep));
    waited += std::min<os::Clock::duration>(os::Clock::now() - start, 2 * kLongestSleep);
    if (mark() == before) resynchronise();
  }
}

wire::Reply Link::call(const wire::Request& request, os::Timeout timeout) {
  const wire::CallId id = ask(request);
  await([&] { return replies_.contains(id); }, timeout, {cause::kSilent});
  return std::move(replies_.extract(id).mapped());
}

os::Timeout Link::timeout_for_calls() {
  const settings::Settings& settings = settings::current();
  if (!settings.timeout) return std::nullopt;
  return std::max(*settings.timeout, settings.probe_timeout);
}

Link::Mark Link::mark() const {
  return {channel_.notice_positions.written, backlogged_ ? channel_.request_positions.read.load() : 0,
          changes_};
}

void Link::sleep_past(const Mark& mark_before, os::Timeout timeout) {
  const auto changed = [&] { return mark() != mark_before; };
  if (!spinner_.spin_until(changed)) channel_.for_client.sleep_unless(changed, timeout);
}

void Link::announce() {
  ++changes_;
  channel_.for_client.ring();
}

void Link::wake_service_thread() {
  ++wakeups_;
  announce();
  channel_.urgent.ring();
}

void Link::resynchronise() {
  requests_.republish();
  notices_.republish();
  channel_.for_worker.wake_sleepers();
}

void Link::reconnect() {
  const os::Rendezvous rendezvous;
  require_success(call(wire::Reconnect{rendezvous.address()}));
  region_socket_ = rendezvous.accept();
}

std::shared_ptr<Region> Link::share(std::size_t size, Pinning pinning) {
  const report::Span span("bulkhead", "share memory", size);
  if (!region_socket_) reconnect();
  const os::Fd file = os::create_shared_memory("bulkhead-data", size);
  auto region = std::make_shared<Region>();
  region->memory = os::Mapping::shared(file, size);
  if (!os::send_fds(region_socket_, wire::kRegionLabel, {file.get()})) {
    // Most likely the worker has just died, and its fate is about to say how.
    worker_->exit()->await(std::chrono::seconds(1));
    receive();
    if (fault_) throw WorkerFailed(*fault_);
    throw Error(CL_OUT_OF_HOST_MEMORY);
  }
  require_success(call(wire::AttachRegion{region->id, size, pinning == Pinning::kPinned}));
  regions_.emplace(region->memory.data(), region);
  return region;
}

void Link::unshare(const Region& region) {
  const wire::Id id = region.id;
  if (regions_.erase(region.memory.data()) != 0) post(wire::Release{id});
}

std::shared_ptr<Region> Link::region_holding(const char* address, std::size_t size) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  const std::shared_ptr<Region>& region = std::prev(after)->second;
  const std::size_t offset = address - region->memory.data();
  return offset < region->memory.size() && size <= region->memory.size() - offset ? region : nullptr;
}

}  // namespace bulkhead::supervisor
