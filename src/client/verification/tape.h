#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/os/clock.h"
#include "base/report/host_stack.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/model/replay/step.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"

namespace bulkhead::verification {

using Contents = std::shared_ptr<const state::Blob>;
using Sums = std::vector<wire::Checksum>;  // One for each output of a launch.

// What the process has learnt of a kernel's source, in any context. Any thread may use it.
struct Reputation {
  std::atomic<int> variations{0};  // Launches whose results differed by the kernel's own doing.
  // It varies too often to be run again, so its outputs are copied to the twin.
  std::atomic<bool> varies{false};
  std::atomic<int> clean_checks{0};
  std::atomic<bool> is_named{false};
};

struct TapedKernel {
  std::string name;
  bool has_source = false;
  bool may_vary = false;  // Clang has found atomics or the like.
  wire::KernelFacts facts;
  std::shared_ptr<Reputation> reputation;
};

// What one run of a launch has written.
struct Run {
  Sums sums;
  bool is_own = false;  // The program's, and not a twin's.
  // The first output that differs from another run's, if it could still be read.
  Contents sample;
};

struct TapedLaunch {
  std::shared_ptr<const TapedKernel> kernel;
  std::size_t number = 0;
  report::HostStack stack;
  state::DeviceIndex device = 0;
  os::Clock::duration took{};
  wire::TakeChecksums outputs;

  // Copies of the outputs, which a twin takes in place of its own.
  std::optional<std::vector<Contents>> copies;
  std::optional<Run> first;
  std::optional<Run> dissent;
  bool is_confirmed = false;  // A second run has agreed with the first.
  bool is_counted = false;    // The ledger has it.
};

// A context's state at one moment, and the steps that have changed it since. Unlike a journal, it has what
// each launch wrote, and it needs no lock once it has been handed over.
struct Tape {
  struct Entry {
    model::Step step;
    std::unique_ptr<TapedLaunch> launch;  // Null for any other step.

    const model::Executed& executed() const { return std::get<model::Executed>(step); }
  };

  std::shared_ptr<const state::Context> base;
  std::deque<Entry> entries;
  std::uint64_t dropped = 0;  // The entries before the base, since the tape began.
  // How many entries the twin has behind it. Empty if it has yet to start from the base.
  std::optional<std::size_t> played;

  // `context` is the state after the first `count` entries, all of which have been played.
  void rebase(std::shared_ptr<const state::Context> context, std::size_t count) {
    base = std::move(context);
    entries.erase(entries.begin(), entries.begin() + static_cast<std::ptrdiff_t>(count));
    dropped += count;
    if (played) *played -= count;
  }
};

}  // namespace bulkhead::verification
