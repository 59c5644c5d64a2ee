#pragma once

#include <cstdint>
#include <string_view>

namespace bulkhead::wire {

std::uint64_t hash(std::string_view bytes, std::uint64_t seed = 0);

// Hashes a few numbers, cheaply enough to do so on every call.
class Fingerprint {
 public:
  template <typename Number>
  Fingerprint& add(Number number) {
    value_ = (value_ ^ static_cast<std::uint64_t>(number)) * 0x9E3779B97F4A7C15U;
    value_ ^= value_ >> 29;
    return *this;
  }

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0x2545F4914F6CDD1DU;
};

}  // namespace bulkhead::wire
