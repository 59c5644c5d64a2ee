#include "base/report/host_stack.h"

#include <algorithm>
#include <compare>
#include <cstddef>
#include <memory>
#include <set>
#include <utility>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/java_frames.h"
#include "base/report/native_frames.h"
#include "base/report/python_frames.h"

namespace bulkhead::report {

// The frames of one call stack, shared by all HostStacks that are equal.
struct HostStack::Record {
  ReturnAddresses native;
  // Python's or Java's. They are named at once, since the interpreter is gone when leaks are reported.
  Frames interpreted;
  bool is_java = false;

  auto operator<=>(const Record&) const = default;  // NOLINT(modernize-use-nullptr)
};

namespace {

// Under an interpreter, only a library between it and OpenCL has native frames that matter.
constexpr std::size_t kMostFramesUnderInterpreter = 12;
// A program that generates code can have any number of stacks.
constexpr std::size_t kMostSharedStacks = 4096;

// Interns call stacks, so that equal stacks share one record.
class StackTable {
 public:
  using Shared = std::shared_ptr<const HostStack::Record>;

  Shared intern(HostStack::Record&& record) {
    Shared fresh = std::make_shared<const HostStack::Record>(std::move(record));
    const os::MutexLock lock(mutex_);
    if (records_.size() == kMostSharedStacks) records_.clear();
    return *records_.insert(fresh).first;
  }

 private:
  // Orders records by their frames, and not by their addresses.
  struct ByValue {
    bool operator()(const Shared& one, const Shared& other) const { return *one < *other; }
  };

  os::Mutex mutex_;
  std::set<Shared, ByValue> records_ GUARDED_BY(mutex_);
};

thread_local const CallerStack* innermost_caller = nullptr;

}  // namespace

HostStack HostStack::capture() {
  Frames interpreted = python_frames();
  const bool is_python = !interpreted.empty();
  if (!is_python) interpreted = java_frames();
  const bool is_java = !is_python && !interpreted.empty();
  ReturnAddresses native = unwind(interpreted.empty() ? kMostFrames : kMostFramesUnderInterpreter);
  HostStack stack;
  stack.record_ = os::per_process<StackTable>().intern({std::move(native), std::move(interpreted), is_java});
  return stack;
}

Frames HostStack::frames() const {
  if (!record_) return {};
  const Frames& interpreted = record_->interpreted;
  Frames all = symbolize(interpreted.empty() ? record_->native : inside_binding(record_->native));
  // A line of Python or Java says more than an offset in a library.
  for (Frame& frame : all) frame.is_wrapper |= !interpreted.empty() && frame.line == 0;
  for (const Frame& frame : interpreted) all.emplace_back(frame).file = name_of_cell(frame.file);
  all.resize(std::min(all.size(), kMostFrames));
  return all;
}

bool HostStack::is_from_java() const {
  return record_ && record_->is_java && inside_binding(record_->native).empty();
}

CallerStack::CallerStack(const char* call)
    : stack_(HostStack::capture()), call_(call), outer_(std::exchange(innermost_caller, this)) {}

CallerStack::~CallerStack() { innermost_caller = outer_; }

HostStack CallerStack::current() {
  return innermost_caller != nullptr ? innermost_caller->stack_ : HostStack();
}

const char* CallerStack::current_call() { return innermost_caller != nullptr ? innermost_caller->call_ : ""; }

}  // namespace bulkhead::report
