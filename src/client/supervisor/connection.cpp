#include "client/supervisor/connection.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/mutex.h"
#include "base/os/socket.h"
#include "base/os/thread.h"
#include "base/report/coverage.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/output.h"
#include "client/supervisor/staging.h"
#include "client/supervisor/worker.h"
#include "client/supervisor/worker_exit.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/codec.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::chrono::milliseconds kLongestSleep{250};
constexpr std::chrono::seconds kTimeToCleanUp{1};

void report_clean_up_crash(const Fault& fault) {
  report::publish({.what = fault.describe() + " as it released the program's objects",
                   .outcome = "the program was done with them, but results that it has read may be wrong",
                   .advice = "a kernel may have written outside its buffers; --check=bounds finds the line",
                   .signal = fault.signal_name()});
}

Cause cause_of(wire::Poisoned::Symptom symptom) {
  using enum wire::Poisoned::Symptom;
  return symptom == kHangs ? cause::kHung : symptom == kQueueFails ? cause::kQueueBroken : cause::kPoisoned;
}

}  // namespace

Connection::Connection(std::shared_ptr<Worker> worker)
    : worker_(std::move(worker)),
      link_([this](const os::Fd& memory, const os::Fd& socket) { worker_->open_channel(memory, socket); }),
      wake_all_([this] { link_.interrupt_all(); }) {
  tenant_ = worker_->tenants().join();
}

std::shared_ptr<Connection> Connection::open(std::shared_ptr<Worker> worker) {
  const std::shared_ptr<Connection> connection(new Connection(std::move(worker)));
  connection->waker_ = std::shared_ptr<std::function<void()>>(connection, &connection->wake_all_);
  connection->worker_->exit()->subscribe(connection->waker_);
  os::start_thread("bulkhead-link", [connection] { connection->serve(); });
  return {connection.get(),
          [kept = connection](Connection*) mutable { std::exchange(kept, nullptr)->close(); }};
}

void Connection::close() {
  try {
    post(wire::Close{});
  } catch (const std::bad_alloc&) {
    worker_->kill();
  }
  worker_->tenants().leave(tenant_);
  worker_.reset();
  closed_ = true;
  wake_all_();
}

void Connection::listen(std::weak_ptr<Listener> listener) {
  const os::MutexLock lock(listener_mutex_);
  listener_ = std::move(listener);
}

void Connection::serve() {
  while (true) {
    const std::uint32_t interrupts = link_.interrupts();
    const transport::Link::Position before = link_.position();
    if (closed_) return;
    Wakeup wakeup;
    os::MutexLock lock(listener_mutex_);
    if (const std::shared_ptr<Listener> listener = listener_.lock()) {
      lock.unlock();
      wakeup = listener->service(*this);
    } else {
      lock.unlock();
    }
    link_.sleep_until_interrupted(interrupts, wakeup.every_notice ? &before : nullptr, wakeup.after);
  }
}

void Connection::post(const wire::Request& request) { send(wire::CallId::kNone, request); }

wire::CallId Connection::ask(const wire::Request& request) {
  const wire::CallId call{static_cast<std::uint64_t>(new_id())};
  send(call, request);
  return call;
}

void Connection::send(wire::CallId call, const wire::Request& request) {
  if (fault_) return;
  try {
    link_.send(call, request);
  } catch (const wire::Corrupt& error) {
    fail({cause::kCorrupt, 0, error.what()});
  }
}

void Connection::receive() {
  if (fault_) return;
  // The ending is read before the notices, so that none that the worker sent before it ended is missed.
  const std::optional<os::Ending> ending = worker_->exit()->ending();
  try {
    if (link_.has_backlog()) link_.flush();
    for (wire::Notice notice; !fault_ && link_.receive(notice);) sort(notice);
  } catch (const wire::Corrupt& error) {
    if (!ending) fail({cause::kCorrupt, 0, error.what()});
  }

  if (ending) {
    for (const wire::Printed& printed : worker_->take_last_output()) forward_output(printed);
    fail(fault_from_exit(*worker_, *ending, link_.crash_note(), greeted_));
  }
  if (is_cleaning_up_ && take_reply(clean_up_ping_)) is_cleaning_up_ = false;
  if (fault_ && std::exchange(is_cleaning_up_, false) && fault_->cause == cause::kCrashed)
    report_clean_up_crash(*fault_);
}

void Connection::ping_after_clean_up() {
  if (is_cleaning_up_) clean_up_ping_ = ask(wire::Ping{});
}

void Connection::await_clean_up() {
  const os::Clock::time_point deadline = os::Clock::now() + kTimeToCleanUp;
  while (is_cleaning_up_ && !fault_ && os::Clock::now() < deadline) {
    const transport::Link::Position before = link_.position();
    receive();
    if (is_cleaning_up_) link_.sleep_past(before, kLongestSleep);
  }
}

void Connection::sort(wire::Notice& notice) {
  if (auto* completed = std::get_if<wire::Completed>(&notice)) {
    completions_.push_back(*completed);
  } else if (auto* reply = std::get_if<wire::Reply>(&notice)) {
    const wire::CallId call = reply->call;
    replies_.emplace(call, std::move(*reply));
  } else if (auto* printed = std::get_if<wire::Printed>(&notice)) {
    forward_output(*printed);
  } else if (auto* said = std::get_if<wire::DriverSaid>(&notice)) {
    driver_messages_.push_back(std::move(said->text));
  } else if (auto* verdict = std::get_if<wire::Verdict>(&notice)) {
    verdicts_.push_back(std::move(*verdict));
  } else if (auto* coverage = std::get_if<report::KernelCoverage>(&notice)) {
    coverage_ ? coverage_->push_back(std::move(*coverage)) : report::publish(*coverage);
  } else if (auto* building = std::get_if<wire::Building>(&notice)) {
    building->has_begun ? static_cast<void>(building_.emplace()) : building_.reset();
  } else if (auto* poisoned = std::get_if<wire::Poisoned>(&notice)) {
    fail(
        {.cause = cause_of(poisoned->symptom), .code = poisoned->code, .explanation = poisoned->explanation});
  } else if (std::holds_alternative<wire::Hello>(notice)) {
    greeted_ = true;
  } else {
    std::visit(
        [this]<typename Notice>(Notice& each) {
          if constexpr (std::is_constructible_v<wire::Finding, Notice>)
            findings_.emplace_back(std::move(each));
        },
        notice);
  }
}

void Connection::forward_output(const wire::Printed& printed) {
  if (printed.text.empty()) return;
  has_printed_ = true;
  if (printed.to_stderr) return static_cast<void>(os::write_all(STDERR_FILENO, printed.text));
  output_sink_ ? output_sink_(printed) : print(printed);
  if (PrintMark mark = mark_if_stdout_is_full(waker_); mark) print_mark_ = std::move(mark);
}

void Connection::fail(Fault fault) {
  if (fault_) return;
  fault_ = std::move(fault);
  building_.reset();
  link_.ignore_backlog();
  worker_->kill_for(*fault_);
  wake_service_thread();
}

void Connection::retire(Fault fault) {
  fault_ = std::move(fault);
  wake_service_thread();
}

std::optional<wire::Reply> Connection::take_reply(wire::CallId call) {
  auto found = replies_.extract(call);
  if (found.empty()) return std::nullopt;
  return std::move(found.mapped());
}

void Connection::await(const std::function<bool()>& done, os::Timeout timeout, Fault if_late) {
  // The time is added up in short sleeps, so that the worker is not blamed for time during which the program
  // was stopped.
  for (os::Clock::duration waited{};;) {
    const transport::Link::Position before = link_.position();
    receive();
    if (done()) return;
    if (timeout && waited >= *timeout) {
      if_late.detail = settings::to_text(*timeout);
      fail(if_late);
    }
    if (fault_) throw WorkerFailed(*fault_);
    const os::Clock::time_point start = os::Clock::now();
    link_.sleep_past(
        before, std::min<os::Clock::duration>(kLongestSleep, timeout ? *timeout - waited : kLongestSleep));
    if (!building_) waited += std::min<os::Clock::duration>(os::Clock::now() - start, 2 * kLongestSleep);
    if (link_.position() == before) link_.resynchronise();
  }
}

wire::Reply Connection::call(const wire::Request& request, os::Timeout timeout) {
  const wire::CallId id = ask(request);
  await([&] { return replies_.contains(id); }, timeout, {cause::kSilent});
  return std::move(replies_.extract(id).mapped());
}

os::Timeout Connection::timeout_for_calls() {
  const settings::Settings& settings = settings::current();
  if (!settings.timeout) return std::nullopt;
  return std::max(*settings.timeout, settings.probe_timeout);
}

void Connection::pass_descriptor(const os::Fd& file) {
  if (!link_.region_socket()) {
    const os::Rendezvous rendezvous;
    require_success(call(wire::Reconnect{rendezvous.address()}));
    link_.region_socket() = rendezvous.accept();
  }
  if (os::send_fds(link_.region_socket(), wire::kRegionLabel, {file.get()})) return;
  // Most likely the worker has just died, and its exit status is about to say how.
  worker_->exit()->await(std::chrono::seconds(1));
  receive();
  if (fault_) throw WorkerFailed(*fault_);
  throw Error(CL_OUT_OF_HOST_MEMORY);
}

}  // namespace bulkhead::supervisor
