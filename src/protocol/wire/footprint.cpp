#include "protocol/wire/footprint.h"
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>
#include "base/state/records.h"
#include "protocol/wire/operations.h"

namespace bulkhead::wire {
namespace {

// Adds up the heap memory that a value owns. It visits the fields as the codec does, so that a new field
// cannot be overlooked.
class Footprint {
 public:
  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (add(fields), ...);
  }

  std::size_t bytes = 0;

 private:
  static constexpr std::size_t kPerAllocation = 32;

  void add(const std::string& text) {
    if (text.capacity() > std::string().capacity()) bytes += text.capacity() + kPerAllocation;
  }

  template <typename T>
  void add(const std::vector<T>& list) {
    if (list.capacity() != 0) bytes += list.capacity() * sizeof(T) + kPerAllocation;
    for (const T& element : list) add(element);
  }

  template <typename Key, typename Value>
  void add(const std::map<Key, Value>& map) {
    bytes += map.size() * (sizeof(Key) + sizeof(Value) + 2 * kPerAllocation);
    for (const auto& [key, value] : map) add(value);
  }

  template <typename T>
  void add(const std::optional<T>& value) {
    if (value) add(*value);
  }

  template <typename... Alternatives>
  void add(const std::variant<Alternatives...>& variant) {
    std::visit([this](const auto& value) { this->add(value); }, variant);
  }

  template <typename T>
  void add(const T& value) {
    // serialize() also reads messages, so it is not const.
    if constexpr (!std::is_trivially_copyable_v<T>) const_cast<T&>(value).serialize(*this);
  }
};

}  // namespace

std::size_t footprint(const state::Record& record) {
  Footprint footprint;
  footprint(record);
  return footprint.bytes;
}

std::size_t footprint(const Operation& operation) {
  Footprint footprint;
  footprint(operation);
  return footprint.bytes;
}

}  // namespace bulkhead::wire
