#include "client/model/scheduling/loan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <system_error>
#include <utility>

#include "base/drivers/traits.h"
#include "base/os/fd.h"
#include "base/os/lent_pages.h"
#include "base/os/mapping.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"
#include "client/model/base/demands.h"
#include "client/model/base/handle.h"
#include "client/model/binding/binding.h"
#include "client/model/objects/buffer_addresses.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/snapshot.h"
#include "client/model/objects/verdicts.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/mirror.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/shared_memory.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {
namespace {

std::size_t offset_in_page(const Memory& root) {
  return reinterpret_cast<std::uintptr_t>(root.description().host_pointer) % os::page_size();
}

bool is_plain_buffer(const Memory& root) {
  const Memory::Description& what = root.description();
  return !what.image && !what.java_array && what.properties.size() <= 1 && !demands().own_layout;
}

// An image may need a better alignment than the program's pointer has.
bool backs_an_image(const Memory& root) {
  return std::ranges::any_of(root.compartment().resources(), [&](const Resource* resource) {
    const auto* const memory = dynamic_cast<const Memory*>(resource);
    return memory != nullptr && memory->description().image && &memory->root() == &root;
  });
}

// Not if a kernel may have stored the present one.
bool may_change_address(const Memory& root) {
  if (!root.has_own_contents()) return true;
  Compartment& compartment = root.compartment();
  Binding& binding = compartment.binding();
  compartment.verdicts().settle(*binding.connection());
  if (compartment.verdicts().has_unread_kernel() && binding.tied_because().empty()) {
    const auto on_heap = [](std::size_t bytes) { return std::make_shared<state::Blob>(bytes); };
    BufferAddresses(compartment)
        .search(snapshot(compartment, on_heap, [](std::size_t /*bytes*/) {}), binding);
  }
  return binding.tied_because().empty();
}

// Some drivers keep a copy of a host pointer's memory, at least at some alignments.
bool driver_works_in_storage(const Memory& root, Mirror::Device& device) {
  constexpr char kMark = 1;
  device.replayer.play(
      Executed{device.queue, wire::Fill{CL_COMMAND_FILL_BUFFER, {root.id()}, {1, 1, 1}, {kMark}}});
  device.replayer.wait();
  return std::exchange(*root.storage(), 0) == kMark;
}

// Null if this process or the worker has no room for it.
template <typename Share>
std::shared_ptr<supervisor::Region> try_to_share(const Memory& root, const Share& share) try {
  return share(root.compartment().binding().connection()->memory());
} catch (const std::system_error&) {
  return nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace

state::ByteRange whole_pages_of(const Memory& root) {
  const std::size_t start =
      std::min(os::whole_pages(offset_in_page(root)) - offset_in_page(root), root.size());
  return {start, (root.size() - start) / os::page_size() * os::page_size()};
}

bool may_go_unjournalled(const Memory& root) {
  constexpr std::size_t kSmallestBytes = std::size_t{64} << 10;
  return root.size() >= kSmallestBytes && settings::current().recover != settings::Recover::kAlways &&
         !demands().whole_journal;
}

bool may_lend(const Memory& root) {
  return may_go_unjournalled(root) && is_plain_buffer(root) && root.compartment().shares_host_memory();
}

bool is_within_reach(const Memory& root) {
  return Mirror::storage_of(root) != nullptr && is_plain_buffer(root);
}

bool may_bring_within_reach(const Memory& root) {
  Compartment& compartment = root.compartment();
  const Verdicts& verdicts = compartment.verdicts();
  const bool may_have_stored_address = verdicts.has_unjudged_kernel() || verdicts.has_unread_kernel() ||
                                       !compartment.binding().tied_because().empty();
  return root.storage() == nullptr && compartment.profile().has(drivers::kUsesHostMemory) &&
         is_plain_buffer(root) && !supervisor::Region::are_scarce() &&
         !(root.has_own_contents() && may_have_stored_address);
}

bool bring_within_reach(Memory& root) {
  if (backs_an_image(root)) return false;
  std::shared_ptr<supervisor::Region> region = try_to_share(root, [&](supervisor::SharedMemory& memory) {
    return memory.share(root.size(), supervisor::Pinning::kPageable);
  });
  if (!region) return false;
  root.rehouse(std::move(region), 0);
  return true;
}

bool separate_from_view(Memory& root, Mirror::Device& device) {
  if (!may_change_address(root)) return false;
  const auto view = std::make_shared<state::Blob>(
      std::shared_ptr<char>(std::shared_ptr<char>(), root.storage()), root.size());
  root.rehouse(nullptr, 0);
  device.replayer.play(RecordedTransfer{device.queue, root.whole(false), view});
  device.replayer.wait();
  return true;
}

std::unique_ptr<os::LentPages> lend(Memory& root, Mirror::Device& device) {
  const state::ByteRange pages = whole_pages_of(root);
  char* const first = root.description().host_pointer + pages.start;
  if (!os::LentPages::can_lend(first, pages.size) || backs_an_image(root) || !may_change_address(root))
    return nullptr;
  const report::Span span("bulkhead", "lend pages", pages.size);
  const std::size_t lead = offset_in_page(root);
  const std::size_t file_size = os::whole_pages(lead + root.size());
  os::Fd file;
  std::shared_ptr<supervisor::Region> region = try_to_share(root, [&](supervisor::SharedMemory& memory) {
    file = os::create_shared_memory("bulkhead-lent", file_size);
    return memory.share(file, file_size);
  });
  if (!region) return nullptr;
  root.rehouse(std::move(region), lead);
  std::unique_ptr<os::LentPages> lent;
  try {
    if (driver_works_in_storage(root, device))
      lent = std::make_unique<os::LentPages>(first, pages.size, std::move(file), lead + pages.start);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the pages are as they were.
  }
  if (!lent) {
    root.rehouse(nullptr, 0);
    return nullptr;
  }
  if (lent->met_writer())
    report::say(
        "a thread wrote to a buffer's host memory while Bulkhead began to share it with the driver, and may "
        "have read old bytes there for an instant; --recover always never shares it");
  return lent;
}

}  // namespace bulkhead::model
