#include "rig.h"

#include <cstdlib>
#include <utility>

#include "client/inspection/inspector.h"
#include "client/recovery/journal.h"

namespace bulkhead::test {

Rig::Rig() {
  setenv("TEST_INVARIANTS", "1", 1);
  setenv("BULKHEAD_NO_CAPSULES", "1", 1);
  const auto device = model::Device::create(
      platform, {}, {{CL_DEVICE_TYPE, {CL_SUCCESS, wire::to_bytes(cl_device_type{CL_DEVICE_TYPE_CPU})}}});
  runtime = std::make_shared<model::Runtime>(model::Devices{device}, state::Properties(), workers,
                                             recovery::make_journal, inspection::make_inspector,
                                             [](model::Runtime& /*runtime*/) { return nullptr; });
  lock.emplace(runtime);
  context = model::make<model::Context>(runtime, state::Properties(), nullptr);
  runtime->lifecycle().open();
  queue = new_queue();
  buffer = new_buffer();
  program = model::Executable::create(*runtime, {}).executable;
}

model::Ref<model::Queue> Rig::new_queue(cl_command_queue_properties flags) {
  return model::Queue::create(*runtime, {.flags = flags});
}

model::Ref<model::Memory> Rig::new_buffer(std::size_t size) {
  return model::Memory::create_buffer(*runtime, {.size = size});
}

model::Ref<model::Command> Rig::launch(const std::string& kernel, std::vector<model::Ref<model::Event>> waits,
                                       model::Queue* on) {
  model::Ref<model::KernelEntry> entry = model::KernelEntry::create(*program, kernel);
  model::CommandDesc desc{
      .type = CL_COMMAND_NDRANGE_KERNEL,
      .operation = state::Launch{entry->id(), {{state::Argument::Form::kMemory, buffer->id()}}},
      .writes = {buffer},
      .kernel = std::move(entry),
      .waits = std::move(waits)};
  if (kernel == "refused") desc.shape = 1;  // Only a command with a new shape is validated.
  return scheduler().enqueue(on != nullptr ? *on : *queue, std::move(desc));
}

void Rig::transfer(bool to_host, model::Memory& memory, char& value) {
  const auto box = model::TransferBox::of_buffer(to_host, memory.id(), 0, 1);
  model::CommandDesc desc{.type = box.type, .blocking = true};
  desc.transfer = std::make_unique<model::Transfer>(
      model::Transfer::Description{box, model::HostRows::packed(&value, box), &memory});
  (to_host ? desc.reads : desc.writes).emplace_back(&memory);
  scheduler().enqueue(*queue, std::move(desc));
}

void Rig::write(char value, model::Memory* memory) {
  transfer(false, memory != nullptr ? *memory : *buffer, value);
}

char Rig::read(model::Memory* memory) {
  char value = 0;
  transfer(true, memory != nullptr ? *memory : *buffer, value);
  return value;
}

cl_int Rig::status_of(const std::function<void()>& call) try {
  call();
  return CL_SUCCESS;
} catch (const model::Error& error) {
  return error.code();
}

void Rig::kill_worker() {
  const std::uint64_t generation = runtime->binding().generation();
  workers.latest().die();
  runtime->loop().wait_until(
      [&] { return runtime->is_lost() || runtime->binding().generation() != generation; });
}

}  // namespace bulkhead::test
