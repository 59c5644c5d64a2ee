#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cache/key.h"
#include "base/os/clock.h"
#include "base/settings/settings.h"
#include "client/supervisor/connection_source.h"
#include "client/supervisor/discovery.h"

// Loading a driver and making a context take a quarter of a second on a GPU, and need not wait for a JVM or
// an interpreter to start. If a command used OpenCL on its last run, a *lender* process starts workers beside
// it, and the program borrows them at its first call. This is the program's half; lender.h is the other.
namespace bulkhead::supervisor {

// The one argument with which the `bulkhead` command is a lender.
inline constexpr const char* kLenderArgument = "--lend-workers";

// What a process leaves in its environment, for its lender and for the program that it becomes.
struct StartNote {
  std::int64_t pid = 0;
  cache::Key command;
  std::uint64_t conditions = 0;  // A hash of all that a worker takes from the process that starts it.
  os::Clock::time_point time;
  os::Clock::time_point deadline;  // Early workers wait until then for the first context.
  std::string lender;              // The address of its os::Rendezvous. Empty if there is none.

  static std::optional<StartNote> from(const settings::Settings& settings);
  std::string text() const;
};

// For a process that is about to become `command`, or has only begun to be it. `bulkhead` is that executable.
// Says whether a lender was started, and then this thread must exec or last as long as the process.
bool start_early(const std::filesystem::path& bulkhead, std::span<const std::string> command) noexcept;

// Before discovery: gives the pool the lender's workers, if they are what this process would start now.
void borrow_early_workers(const std::vector<std::string>& libraries);

// These two write the history for the command's next run.
void note_discovery(const std::vector<Driver>& drivers);
void note_context(const WorkerKey& key);

}  // namespace bulkhead::supervisor
