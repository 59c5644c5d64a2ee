#include "worker/checks/race_sample.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <utility>

#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/races.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/checks/readbacks.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {

RaceSample::RaceSample(RealContext& context, cl_command_queue queue, const state::Launch& launch,
                       Objects& objects)
    : program_(objects.kernel(launch.kernel).checks()),
      launch_{&program_->analysis,
              program_->analysis.kernel(objects.kernel(launch.kernel).name()),
              {},
              std::min(launch.dimensions, 3U),
              launch.offset.value_or(state::Size3())},
      trace_(create(context.cl().clCreateBuffer, context.handle(), CL_MEM_READ_WRITE,
                    sizeof(checks::AccessTrace), nullptr)) {
  std::set<std::uint64_t> written{0};
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const wire::Parameter& parameter = launch_.kernel->parameters.at(index);
    if (!parameter.is_pointer || parameter.name.empty()) continue;
    checks::TracedLaunch::Pointer& pointer = launch_.pointers.emplace_back();
    if (const RealMemory* memory = objects.find_memory(launch.arguments[index].object))
      pointer = {static_cast<std::uint64_t>(memory->root), memory->offset};
    if (parameter.may_be_written()) written.insert(pointer.allocation);
  }
  for (std::size_t slot = 0; slot < std::min<std::size_t>(launch_.pointers.size(), 64); ++slot)
    untraced_ |= cl_ulong{written.contains(launch_.pointers[slot].allocation) ? 0U : 1U} << slot;
  // Each work-item clears its own slice.
  constexpr cl_uint4 kZero{};
  for (std::size_t group = 0; group < checks::AccessTrace::kGroups; ++group)
    check(context.cl().clEnqueueFillBuffer(queue, trace_.get(), &kZero, sizeof kZero,
                                           group * sizeof(checks::AccessTrace::Group), sizeof kZero, 0,
                                           nullptr, nullptr));
}

void RaceSample::judge(wire::Ticket ticket, Readbacks& readbacks) && {
  readbacks.start(
      trace_.get(), {0, sizeof(checks::AccessTrace)}, {},
      [ticket, program = std::move(program_), launch = std::move(launch_)](
          std::span<const std::uint8_t> bytes, NoticeSender& notices) {
        wire::RacesFound found{
            ticket, launch.kernel->parameters,
            checks::find_races(*reinterpret_cast<const checks::AccessTrace*>(bytes.data()), launch)};
        if (!found.conflicts.empty()) notices.send(std::move(found));
      });
}

}  // namespace bulkhead::worker
