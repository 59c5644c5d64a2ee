#include "client/model/objects/snapshot.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "base/drivers/traits.h"
#include "base/os/thread_team.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"
#include "base/state/context.h"
#include "client/model/base/blob_filler.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/replay/replayer.h"

namespace bulkhead::model {
namespace {

void read_all(const Memory& memory, Replayer& replayer, BlobFiller& filler,
              const std::function<void(std::size_t)>& between_parts) {
  constexpr std::size_t kPartBytes = std::size_t{32} << 20;
  if (memory.storage() == nullptr || !memory.compartment().profile().has(drivers::kUsesHostMemory)) {
    return replayer.read(memory.whole(true), [&](std::string_view part) {
      between_parts(part.size());
      filler.append(part);
    });
  }
  const std::string_view all(memory.storage(), memory.size());
  const std::vector<state::ByteRange> present = memory.present_in(all);
  for (auto next = present.begin(); filler.done() < all.size();) {
    const std::size_t start = filler.done();
    const std::string_view part = all.substr(start, kPartBytes);
    std::vector<state::ByteRange> in_part;
    for (; next != present.end() && next->start < start + part.size(); ++next) {
      const std::size_t first = std::max(next->start, start) - start;
      in_part.push_back({first, std::min(next->end() - start, part.size()) - first});
      if (next->end() > start + part.size()) break;
    }
    between_parts(part.size());
    filler.append(part, std::move(in_part));
  }
}

state::Object describe(const Resource& resource) {
  const auto* memory = dynamic_cast<const Memory*>(&resource);
  return {resource.shared_record(), memory != nullptr ? memory->shape() : state::Shape()};
}

}  // namespace

state::Context describe(const Compartment& compartment) {
  state::Context context;
  for (const Resource* resource : compartment.resources()) context.objects.push_back(describe(*resource));
  return context;
}

state::Context snapshot(Compartment& compartment, const state::BlobMaker& new_blob,
                        const std::function<void(std::size_t)>& between_parts) {
  state::Context context;
  Replayer replayer(*compartment.binding().connection());
  try {
    for (Resource* resource : compartment.resources()) {
      state::Object& object = context.objects.emplace_back(describe(*resource));
      auto* memory = dynamic_cast<Memory*>(resource);
      if (memory == nullptr || !memory->has_own_contents()) continue;
      object.contents = memory->saved_contents();
      if (object.contents) continue;
      BlobFiller filler(new_blob(object.shape.bytes()), os::Team::kForeground);
      read_all(*memory, replayer, filler, between_parts);
      object.contents = std::move(filler).finish();
      memory->note_saved(object.contents);
    }
  } catch (...) {
    replayer.finish();
    throw;
  }
  replayer.finish();
  return context;
}

}  // namespace bulkhead::model
