#include "client/model/objects/buffer_addresses.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <variant>
#include <vector>

#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/binding/binding.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/object.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

BufferAddresses::BufferAddresses(Compartment& compartment) {
  if (!compartment.verdicts().has_unread_kernel()) return;
  wire::LocateBuffers request;
  std::vector<std::size_t> sizes;
  for (const Resource* resource : compartment.resources()) {
    if (const auto* buffer = std::get_if<state::BufferRecord>(&resource->record())) {
      request.buffers.push_back(buffer->id);
      sizes.push_back(buffer->size);
    }
  }
  if (sizes.empty()) return;
  const wire::Reply reply =
      compartment.binding().connection()->call(request, settings::current().build_timeout);
  const auto* const bytes = std::get_if<state::Bytes>(&reply.value);
  if (reply.status != CL_SUCCESS || bytes == nullptr ||
      bytes->size() != sizes.size() * sizeof(std::uint64_t)) {
    compartment.binding().tie_to_worker("a kernel with no source may have stored a buffer's address");
    return;
  }
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    const auto start =
        wire::from_bytes<std::uint64_t>(bytes->substr(index * sizeof(std::uint64_t), sizeof(std::uint64_t)));
    starts_by_end_.emplace(start + sizes[index], start);
  }
}

bool BufferAddresses::is_in(const state::Blob& data) const {
  const std::uint64_t lowest = starts_by_end_.begin()->second;
  const std::uint64_t span = starts_by_end_.rbegin()->first - lowest;
  for (std::size_t at = 0; at + sizeof(std::uint64_t) <= data.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, data.data() + at, sizeof word);
    if (word - lowest <= span && starts_by_end_.lower_bound(word)->second <= word) return true;
  }
  return false;
}

void BufferAddresses::search(const state::Context& saved, Binding& binding, std::size_t most_bytes) const {
  if (starts_by_end_.empty()) return;
  for (const state::Object& object : saved.objects) {
    if (!object.contents || object.contents->size() > most_bytes) continue;
    most_bytes -= object.contents->size();
    if (is_in(*object.contents))
      return binding.tie_to_worker(
          "a buffer holds a buffer's address, which would be wrong on another worker");
  }
}

}  // namespace bulkhead::model
