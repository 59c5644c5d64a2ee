#include "client/model/scheduling/host_pointers.h"

#include <memory>
#include <vector>

#include "base/report/host_stack.h"
#include "client/model/base/ref.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/context.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/scheduler.h"
#include "client/model/scheduling/transfer.h"

namespace bulkhead::model {

namespace {

void write_whole(Scheduler& scheduler, Memory& memory, HostRows host) {
  const TransferBox box = memory.whole(false);
  scheduler.enqueue(memory.context().own_queue(),
                    {.type = box.type,
                     .transfer = std::make_unique<Transfer>(Transfer::Description{box, host, &memory}),
                     .writes = {&memory},
                     .stack = report::CallerStack::current(),
                     .blocking = true});
}

void upload(Scheduler& scheduler, Memory& root) {
  using enum Memory::Upload;
  scheduler.loop().wait_until([&] { return root.upload() != kUnderWay; });
  if (root.upload() == kDone) return;
  const auto end_as = [&](Memory::Upload state) {
    root.upload() = state;
    scheduler.loop().announce();
  };
  root.upload() = kUnderWay;
  try {
    write_whole(scheduler, root, root.host_rows());
  } catch (...) {
    end_as(kDue);
    throw;
  }
  end_as(kDone);
}

}  // namespace

void take_host_pointer(Scheduler& scheduler, Memory& memory, HostRows host) {
  const Memory::Description& what = memory.description();
  // A Java array may have moved by the time of the first command.
  if (what.host_pointer == nullptr || what.java_array) write_whole(scheduler, memory, host);
  if (what.host_pointer == nullptr) return;
  if (scheduler.in_place().is_on()) return scheduler.in_place().add(memory);
  if (!what.java_array) memory.upload() = Memory::Upload::kDue;
}

void upload_host_pointers(Scheduler& scheduler, const CommandDesc& desc) {
  if (desc.transfer && desc.transfer->description().is_moot) return;
  desc.for_each_memory([&](Memory& memory) {
    if (memory.root().upload() != Memory::Upload::kDone) upload(scheduler, memory.root());
  });
}

void finish_with_host_pointer(Scheduler& scheduler, Memory& memory) {
  const Memory& root = memory.root();
  if (root.description().host_pointer == nullptr || (&root != &memory && root.retained() != 0)) return;
  const bool is_in_place = scheduler.in_place().covers(root);
  std::vector<Ref<Command>> users;
  for (Command* command : scheduler.dispatcher().host_hazards().users_of_host_pointer(root)) {
    const Transfer* const transfer = command->desc().transfer.get();
    bool touches_it = transfer != nullptr && transfer->uses_host_pointer_of(root);
    if (is_in_place && (transfer == nullptr || !transfer->description().is_moot))
      command->desc().for_each_memory([&](const Memory& used) { touches_it |= &used.root() == &root; });
    if (touches_it && scheduler.ends_unaided(*command)) users.emplace_back(command);
  }
  for (const Ref<Command>& command : users)
    scheduler.loop().wait_until([&] { return command->is_finished(); });
  if (is_in_place) scheduler.settle();
}

}  // namespace bulkhead::model
