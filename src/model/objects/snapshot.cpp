#include "model/objects/snapshot.h"

#include <utility>

#include "model/objects/memory.h"
#include "model/replay/replayer.h"
#include "os/parallel_copy.h"

namespace bulkhead::model {
namespace {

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

state::Context snapshot(Compartment& compartment, const state::BlobMaker& new_blob) {
  state::Context context;
  Replayer replayer(*compartment.binding().connection());
  for (Resource* resource : compartment.resources()) {
    state::Object& object = context.objects.emplace_back(describe(*resource));
    auto* memory = dynamic_cast<Memory*>(resource);
    if (memory == nullptr || !memory->has_own_contents()) continue;
    object.contents = memory->saved_contents();
    if (object.contents) continue;

    const std::shared_ptr<state::Blob> fresh = new_blob(object.shape.bytes());
    if (!fresh) throw std::bad_alloc();
    char* next = fresh->data();
    replayer.read(box_of(object, true), [&](std::string_view bytes) {
      os::parallel_copy(std::exchange(next, next + bytes.size()), bytes.data(), bytes.size());
    });
    object.contents = fresh;
    memory->note_saved(fresh);
  }
  replayer.finish();
  return context;
}

}  // namespace bulkhead::model
