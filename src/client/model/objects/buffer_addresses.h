#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "base/state/blob.h"
#include "base/state/context.h"
#include "client/model/binding/binding.h"
#include "client/model/objects/compartment.h"

namespace bulkhead::model {

// Detects kernels that have stored a buffer's address, which a move to another worker would break. Clang
// cannot tell that of a kernel with no source. So this records where the buffers lay at one moment, and
// searches the context's saved data for those addresses.
class BufferAddresses {
 public:
  BufferAddresses() = default;
  // Empty unless the context has had such a kernel. It must be live, with nothing in flight. Throws
  // WorkerFailed.
  explicit BufferAddresses(Compartment& compartment);

  // Ties the context to its worker if the data has one. Objects are skipped that would take the search past
  // `most_bytes`.
  void search(const state::Context& saved, Binding& binding, std::size_t most_bytes = SIZE_MAX) const;

 private:
  bool is_in(const state::Blob& data) const;

  std::map<std::uint64_t, std::uint64_t> starts_by_end_;
};

}  // namespace bulkhead::model
