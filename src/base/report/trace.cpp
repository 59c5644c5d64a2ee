#include "base/report/trace.h"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <map>
#include <new>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/host_stack.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/totals.h"
#include "base/report/trace_file.h"
#include "base/settings/settings.h"

namespace bulkhead::report {
namespace {

constexpr std::chrono::milliseconds kFlushDelay{100};
constexpr std::size_t kMostUnflushedBytes = std::size_t{8} << 20;
constexpr std::size_t kMostKnownSites = 4096;
constexpr int kMostAttempts = 3;
constexpr int kFirstTrackId = 1 << 23;  // Past every thread id.

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

std::string microseconds(TraceClock::duration duration) {
  const auto nanoseconds = std::chrono::nanoseconds(duration).count();
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

void explain_end(const std::exception& error) noexcept try {
  say(std::string("the trace ends here: ") + error.what());
} catch (const std::bad_alloc&) {
  os::write_all(STDERR_FILENO, "bulkhead: the trace ends here: memory has run out\n");
}

template <typename Work>
void unless_it_fails(const Work& work) noexcept {
  try {
    if (is_tracing()) work();
  } catch (const std::exception& error) {
    if (trace_is_on.exchange(false)) explain_end(error);
  }
}

// Buffers this process's trace events, and writes them to the trace file.
class Recorder {
 public:
  // `fields` are those of the event, apart from its process and row.
  void add(int row, std::string_view fields) {
    os::MutexLock lock(mutex_);
    if (!std::exchange(started_, true)) start();
    if (unflushed_.empty()) has_events_.notify_one();
    put(row, fields);
    if (unflushed_.size() < kMostUnflushedBytes) return;
    lock.unlock();
    flush();
  }

  void name_row(int row, std::string_view name) {
    add(row, fmt::format(R"("ph":"M","name":"thread_name","args":{{"name":{}}})", json_string(name)));
  }

  int this_threads_row() {
    thread_local std::pair<const Recorder*, int> known;  // A forked child has a new recorder.
    if (known.first != this) {
      known = {this, static_cast<int>(syscall(SYS_gettid))};
      std::array<char, 16> name{};
      pthread_getname_np(pthread_self(), name.data(), name.size());
      name_row(known.second, name.data());
    }
    return known.second;
  }

  int new_row() { return kFirstTrackId + rows_++; }

  void add(int row, const Slice& slice) {
    std::vector<std::string> arguments;
    if (slice.bytes != 0) arguments.push_back(fmt::format(R"("bytes":{})", slice.bytes));
    if (slice.status != 0) arguments.push_back(fmt::format(R"("status":{})", slice.status));
    const auto add_range = [&](const char* key, const std::vector<std::uint64_t>& range) {
      if (!range.empty()) arguments.push_back(fmt::format(R"("{}":[{}])", key, fmt::join(range, ",")));
    };
    if (slice.launch != nullptr) {
      add_range("global_size", slice.launch->global);
      add_range("local_size", slice.launch->local);
      add_range("global_offset", slice.offset);
    }
    if (slice.stack != HostStack()) arguments.push_back(R"("site":)" + site_in_json(slice.stack));
    add(row, fmt::format(R"("ph":"X","cat":"{}","name":{},"ts":{},"dur":{},"args":{{{}}})", slice.category,
                         json_string(slice.name), microseconds(slice.start.time_since_epoch()),
                         microseconds(slice.end - slice.start), fmt::join(arguments, ",")));
  }

  void flush() {
    const os::MutexLock writing(file_mutex_);
    os::MutexLock lock(mutex_);
    const std::string events = std::exchange(unflushed_, {});
    lock.unlock();
    if (!events.empty()) append(events);
  }

 private:
  std::string site_in_json(const HostStack& stack) {
    const os::MutexLock lock(sites_mutex_);
    if (sites_.size() == kMostKnownSites) sites_.clear();
    std::string& site = sites_[stack];
    if (site.empty()) site = json_string(site_of(stack.frames()));
    return site;
  }

  // The program may close the file's descriptor at any moment, even in the middle of this call.
  void append(std::string_view events) REQUIRES(file_mutex_) {
    for (int attempt = 1;; ++attempt) {
      try {
        if (!is_file_open()) file_.emplace(settings::current().trace);
        file_->append(events);
        return;
      } catch (const std::runtime_error&) {
        if (is_file_open() || attempt == kMostAttempts) throw;
      }
    }
  }

  bool is_file_open() const REQUIRES(file_mutex_) { return file_ && file_->is_open(); }

  void put(int row, std::string_view fields) REQUIRES(mutex_) {
    fmt::format_to(std::back_inserter(unflushed_), R"({}{{"pid":{},"tid":{},{}}})", TraceFile::kSeparator,
                   pid_, row, fields);
  }

  void start() REQUIRES(mutex_) {
    put(pid_, fmt::format(R"("ph":"M","name":"process_name","args":{{"name":{}}})",
                          json_string(program_invocation_short_name)));
    os::start_thread("bulkhead-trace", [this] {
      while (is_tracing()) {
        os::MutexLock lock(mutex_);
        has_events_.wait(lock, [this]() REQUIRES(mutex_) { return !unflushed_.empty(); });
        lock.unlock();
        flush_trace();
        std::this_thread::sleep_for(kFlushDelay);
      }
    });
  }

  const int pid_ = getpid();
  std::atomic<int> rows_{0};
  os::Mutex mutex_;
  std::condition_variable has_events_;
  bool started_ GUARDED_BY(mutex_) = false;
  std::string unflushed_ GUARDED_BY(mutex_);
  os::Mutex sites_mutex_;
  std::map<HostStack, std::string> sites_ GUARDED_BY(sites_mutex_);
  os::Mutex file_mutex_;
  std::optional<TraceFile> file_ GUARDED_BY(file_mutex_);
};

Recorder& recorder() { return os::per_process<Recorder>(); }

}  // namespace

void start_tracing() noexcept {
  try {
    trace_is_on = !settings::current().trace.empty();
    summary_is_on = settings::current().is_summing(getpid());
  } catch (const std::exception&) {
    trace_is_on = false;  // A bad setting, which discovery will tell.
  }
}

void flush_trace() noexcept {
  unless_it_fails([] { recorder().flush(); });
}

void Span::record() const noexcept {
  unless_it_fails([this] {
    const Slice slice{category_, name_, start_, TraceClock::now(), bytes_, status_};
    recorder().add(recorder().this_threads_row(), slice);
  });
}

void Track::add(Slice slice) noexcept {
  unless_it_fails([&] {
    auto row = std::ranges::find_if(
        rows_, [&](const Row& each) { return in_order_ || each.busy_until <= slice.start; });
    if (row == rows_.end()) {
      row = rows_.insert(row, {recorder().new_row()});
      recorder().name_row(row->id, name_);
    }
    slice.start = std::max(slice.start, row->busy_until);
    row->busy_until = slice.end = std::max(slice.end, slice.start);
    recorder().add(row->id, slice);
  });
}

void trace_report(const Report& report) noexcept {
  unless_it_fails([&] {
    recorder().add(
        recorder().this_threads_row(),
        fmt::format(R"("ph":"i","s":"p","cat":"report","name":"{}","ts":{},"args":{})", name(report.kind),
                    microseconds(TraceClock::now().time_since_epoch()), to_json(report)));
    recorder().flush();  // The program may be about to give up.
  });
}

}  // namespace bulkhead::report
