#include "model/objects/snapshot.h"

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "drivers/traits.h"
#include "model/objects/memory.h"
#include "model/objects/object.h"
#include "model/replay/replayer.h"
#include "os/parallel_copy.h"
#include "state/blob.h"
#include "state/context.h"

namespace bulkhead::model {
namespace {

void read_all(const Memory& memory, Replayer& replayer, const std::function<void(std::string_view)>& use) {
  constexpr std::size_t kPartBytes = std::size_t{32} << 20;
  if (memory.storage() == nullptr || !memory.compartment().profile().has(drivers::kUsesHostMemory))
    return replayer.read(memory.whole(true), use);
  const std::string_view all(memory.storage(), memory.size());
  for (std::size_t start = 0; start < all.size(); start += kPartBytes) use(all.substr(start, kPartBytes));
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
      const std::shared_ptr<state::Blob> fresh = new_blob(object.shape.bytes());
      char* next = fresh->data();
      read_all(*memory, replayer, [&](std::string_view bytes) {
        between_parts(bytes.size());
        os::parallel_populate(next, bytes.size());
        os::parallel_copy(std::exchange(next, next + bytes.size()), bytes.data(), bytes.size());
      });
      object.contents = fresh;
      memory->note_saved(fresh);
    }
  } catch (...) {
    replayer.finish();
    throw;
  }
  replayer.finish();
  return context;
}

}  // namespace bulkhead::model
