#include "model/scheduling/host_pointers.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "model/base/ref.h"
#include "model/base/transfer_box.h"
#include "model/objects/context.h"
#include "model/objects/memory.h"
#include "model/objects/object.h"
#include "model/scheduling/command.h"
#include "model/scheduling/scheduler.h"
#include "model/scheduling/transfer.h"
#include "settings/settings.h"
#include "state/byte_ranges.h"

namespace bulkhead::model {
namespace {

bool writes_to(const Command& command, const Memory& root) {
  return std::ranges::any_of(command.desc().writes,
                             [&](const Ref<Memory>& each) { return &each->root() == &root; });
}

bool has_unfinished_writer(const Scheduler& scheduler, const Memory& root) {
  return std::ranges::any_of(scheduler.graph().unfinished(),
                             [&](const Command* command) { return writes_to(*command, root); });
}

// The bytes that the program may be changing, through maps of the object or of its parts.
state::ByteRanges mapped_for_writing(const Memory& root) {
  state::ByteRanges mapped;
  for (Resource* resource : root.compartment().resources()) {
    auto* const memory = dynamic_cast<Memory*>(resource);
    if (memory == nullptr || &memory->root() != &root) continue;
    for (const Memory::Window& window : memory->windows()) {
      if (window.flags == CL_MAP_READ) continue;
      const state::ByteRange all = memory->range_in_root();
      mapped.add(window.box.is_linear()
                     ? state::ByteRange{all.start + window.box.device.origin[0], window.box.bytes()}
                     : all);
    }
  }
  return mapped;
}

void read_back(Scheduler& scheduler, Memory& root, const TransferBox& box, HostRows host) {
  Transfer::Description read{box, host, &root};
  read.is_reproducible = !has_unfinished_writer(scheduler, root);
  scheduler.enqueue(root.context().own_queue(), {.type = box.type,
                                                 .transfer = std::make_unique<Transfer>(std::move(read)),
                                                 .reads = {&root},
                                                 .blocking = true});
}

void copy_back(Scheduler& scheduler, Memory& root) {
  // A command that ends during the copy raises the version again, and so is copied back next time.
  const std::uint64_t version = root.version();
  const Memory::Description& what = root.description();
  const state::ByteRanges mapped = mapped_for_writing(root);
  if (what.image) {
    if (!mapped.empty()) return;
    read_back(scheduler, root, root.whole(true),
              {what.host_pointer, what.image->row_pitch, what.image->slice_pitch});
  } else {
    for (const state::ByteRange& part : mapped.gaps_within({0, root.size()})) {
      const TransferBox box = TransferBox::of_buffer(true, root.id(), part.start, part.size);
      read_back(scheduler, root, box, HostRows::packed(what.host_pointer + part.start, box));
    }
  }
  root.note_on_host(version);
}

bool is_stale(const Memory& memory) {
  const char* const host = memory.description().host_pointer;
  return host != nullptr && memory.version() != memory.version_on_host();
}

}  // namespace

void copy_back_host_pointers(Scheduler& scheduler) {
  Compartment& compartment = scheduler.compartment();
  if (!settings::current().copy_back || compartment.is_lost()) return;
  std::vector<Ref<Memory>> stale;
  for (Resource* resource : compartment.resources()) {
    if (auto* memory = dynamic_cast<Memory*>(resource); memory != nullptr && is_stale(*memory))
      stale.emplace_back(memory);
  }
  for (const Ref<Memory>& memory : stale) copy_back(scheduler, *memory);
  std::erase_if(compartment.context().awaiting_copy_back(), [&](const Ref<Memory>& memory) {
    return !is_stale(*memory) && !has_unfinished_writer(scheduler, *memory);
  });
}

void finish_with_host_pointer(Scheduler& scheduler, Memory& memory) {
  Memory& root = memory.root();
  if (root.description().host_pointer == nullptr) return;
  Compartment& compartment = memory.compartment();
  const bool copies_back = settings::current().copy_back;
  std::vector<Ref<Command>> users;
  for (Command* command : scheduler.graph().unfinished()) {
    const Transfer* const transfer = command->desc().transfer.get();
    const bool touches_it = transfer != nullptr && transfer->uses_host_pointer_of(root);
    if ((touches_it || (copies_back && writes_to(*command, root))) && scheduler.ends_unaided(*command))
      users.emplace_back(command);
  }
  for (const Ref<Command>& command : users)
    scheduler.loop().wait_until([&] { return command->is_finished(); });
  if (!copies_back || compartment.is_lost()) return;
  if (is_stale(root)) copy_back(scheduler, root);
  // That writer waits for a user event, so the program cannot free the memory before its next wait.
  if (has_unfinished_writer(scheduler, root)) compartment.context().awaiting_copy_back().emplace_back(&root);
}

void fill_from_host_pointer(Scheduler& scheduler, Memory& memory, HostRows host) {
  const TransferBox box = memory.whole(false);
  scheduler.enqueue(memory.context().own_queue(),
                    {.type = box.type,
                     .transfer = std::make_unique<Transfer>(Transfer::Description{box, host, &memory}),
                     .writes = {&memory},
                     .blocking = true});
  memory.note_on_host(memory.version());
}

}  // namespace bulkhead::model
