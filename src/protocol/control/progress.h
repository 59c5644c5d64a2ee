#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace bulkhead::control {

// Thrown to stop a long operation that is no longer wanted.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("another request has taken over") {}
};

// Progress that begins so is worth a line of its own, since it may last.
constexpr const char* kWaitingForDevice = "waiting for a device, ";

// How a long operation says what it is doing, and learns that it is no longer wanted.
struct Progress {
  std::function<void(const std::string&)> tell = [](const std::string& /*text*/) {};
  std::function<bool()> is_cancelled = [] { return false; };

  void check_cancelled() const {
    if (is_cancelled()) throw Cancelled();
  }
};

}  // namespace bulkhead::control
