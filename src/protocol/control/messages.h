#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/report/report.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"

// The values that go through a Channel, as JSON in which any key may be missing or unknown.
namespace bulkhead::control {

struct DeviceName {
  std::string id;
  std::string name;
};

// What `bulkhead status` shows of one context.
struct ContextStatus {
  std::uint64_t number = 0;  // In the order in which the process made them.
  std::vector<DeviceName> devices;
  std::string state;
  std::uint64_t bytes = 0;           // In buffers and images.
  std::uint64_t commands = 0;        // Unfinished.
  std::vector<std::string> kernels;  // In flight, oldest first, each name once.
  double seconds = 0;                // Since the first of them can have begun.
  std::string unprotected_because;
  double stuck_seconds = 0;  // For which a wait has been behind a user event that is not set.
  std::string stuck_event_site;
};

// A program's unreleased objects of one type, and from one place if that is known.
struct ObjectCount {
  std::string type;
  std::string site;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

// A program's or a wrapper's answer to `bulkhead status`.
struct Status {
  // So that it fits in one message.
  static constexpr std::size_t kMostContexts = 64;
  static constexpr std::size_t kMostKernels = 8;
  static constexpr std::size_t kMostSites = 32;

  std::string state;
  std::vector<std::string> holds;
  std::vector<ContextStatus> contexts;  // A program's.
  std::uint64_t more_contexts = 0;
  std::vector<DeviceName> devices;  // Those that a wrapper holds.
  std::vector<ObjectCount> objects;
};

std::string to_text(const Status& status);
std::optional<Status> parse_status(const std::string& text);

// One process's totals so far, which replace those that it sent before.
struct TotalsOfProcess {
  std::uint64_t process = 0;  // Random, since a pid may be used again.
  report::Totals totals;
};

std::string to_text(const TotalsOfProcess& totals);
std::optional<TotalsOfProcess> parse_totals(const std::string& text);

// What one process has not released so far, which replaces what it sent before.
struct LiveObjects {
  static constexpr std::size_t kMostGroups = 24;

  std::vector<report::LeakGroup> groups;  // Empty once it has reported its own leaks.
};

std::string to_text(const LiveObjects& objects);
std::optional<LiveObjects> parse_live_objects(const std::string& text);

std::string to_text(const settings::Checks& checks);
std::optional<settings::Checks> parse_checks(const std::string& text);

}  // namespace bulkhead::control
