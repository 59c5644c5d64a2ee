#include "client/inspection/capture.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/available_memory.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "capsule/format.h"
#include "capsule/gather.h"
#include "capsule/omission.h"
#include "capsule/store.h"
#include "client/model/objects/device.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/snapshot.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/rerun.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {
namespace {

using Origin = state::Recipe::Origin;

// What a worker takes beside the context's objects: the driver, its compiler and staging.
constexpr std::uint64_t kScratchWorkerBytes = std::uint64_t{256} << 20;
constexpr std::chrono::seconds kTimeToFreeMemory{5};
constexpr const char* kTooLarge = "a capsule holds at most 1 GiB";

bool leaves_worker_alive(capsule::Reason reason) {
  return reason == capsule::Reason::kOverflow || reason == capsule::Reason::kNoFault;
}

// A build that never ended has no record, so another worker looks for its files.
state::Recipe with_inputs(model::Runtime& runtime, state::Recipe recipe) {
  if (recipe.origin != Origin::kSource) return recipe;
  try {
    runtime.binding().connection()->worker().exit()->await(kTimeToFreeMemory);
    runtime.with_scratch_connection([&](supervisor::Connection& scratch) {
      recipe.record = supervisor::value_of<wire::ProgramFacts>(
                          scratch.call(wire::FindInputs{recipe}, settings::current().build_timeout))
                          .record;
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the capsule keeps its -I options.
  }
  return recipe;
}

capsule::Capsule capsule_for(const model::Device& device, const state::Recipe& recipe,
                             state::DeviceIndex index, capsule::Reason reason, const report::Report& report) {
  return {.reason = reason,
          .what = report.what,
          .device = {wire::text_in(device.platform().answers, CL_PLATFORM_NAME), device.name(),
                     wire::text_in(device.answers(), CL_DRIVER_VERSION)},
          .program = capsule::gather_program(recipe, index)};
}

void note_time_limit(capsule::Capsule& capsule, const std::optional<settings::Duration>& limit) {
  if (capsule.reason == capsule::Reason::kTimeout && limit)
    capsule.time_limit = std::chrono::floor<std::chrono::milliseconds>(*limit);
}

std::vector<bool> buffer_parameters(const wire::KernelFacts& kernel) {
  std::vector<bool> is_buffer;
  for (const auto parameter : kernel.parameters)
    is_buffer.push_back(parameter == wire::KernelFacts::Parameter::kMemory);
  return is_buffer;
}

void advise(report::Report& report, const std::string& advice) {
  report.advice += (report.advice.empty() ? "" : "; ") + advice;
}

using CapsuleSaver = std::function<std::filesystem::path(const capsule::Store&, capsule::Capsule&)>;

void attach_capsule(report::Report& report, const std::function<capsule::Capsule()>& make,
                    const CapsuleSaver& save) {
  if (settings::current().no_capsules) return;
  std::string doing = "no capsule was saved";
  try {
    const capsule::Store store(settings::current().capsule_dir);
    capsule::Capsule capsule = make();
    doing += " in " + store.folder().string() + " (--capsule-dir chooses another folder)";
    report.capsule = save(store, capsule);
  } catch (const std::exception& error) {
    advise(report, doing + ": " + error.what());
  }
}

std::filesystem::path save_and_advise(const capsule::Store& store, const capsule::Capsule& capsule,
                                      const capsule::StreamedContents& streamed, report::Report& report) {
  std::filesystem::path saved = store.save(capsule, streamed);
  if (const auto omission = capsule::omission_in(capsule, streamed.memories))
    advise(report, capsule::describe(*omission));
  return saved;
}

// Saves a launch with as much of its contents as the limit, the disk and the memory allow.
class LaunchCapture {
 public:
  LaunchCapture(model::Runtime& runtime, model::Rerun& rerun, capsule::Reason reason, report::Report& report)
      : runtime_(runtime), rerun_(rerun), reason_(reason), report_(report) {}

  // A capsule with all contents omitted.
  capsule::Capsule outline(const model::Command& guilty) {
    guilty_ = &guilty;
    const state::Recipe& recipe = guilty.desc().kernel->executable().recipe();
    const state::DeviceIndex index = guilty.queue().device();
    capsule::Capsule capsule = capsule_for(*runtime_.devices().at(index), recipe, index, reason_, report_);
    note_time_limit(capsule, settings::current().timeout);
    objects_ = model::describe(runtime_);
    capsule::gather_launch(capsule, objects_, std::get<state::Launch>(guilty.desc().operation),
                           buffer_parameters(guilty.desc().kernel->facts()));
    // With no contents to omit, the capsule passes for whole. A replay throws if there is state that it
    // lacks.
    if (capsule.memories().empty() && may_have_hidden_state()) rerun_.run_to(guilty);
    return capsule;
  }

  std::filesystem::path save(const capsule::Store& store, capsule::Capsule& capsule) {
    capsule.omitted_because = kTooLarge;
    const std::vector<state::Id> kept = capsule::smallest_omitted_within(capsule::kMaxContentsBytes, capsule);
    if (!kept.empty()) {
      try {
        require_room(store, capsule.size_of(kept));
        return save_from_replay(store, capsule, kept);
      } catch (const capsule::Error& error) {
        capsule.omitted_because = std::string("they could not be written (") + error.what() + ")";
      } catch (const std::exception& error) {
        capsule.omitted_because = error.what();
      }
    }
    return save_and_advise(store, capsule, {}, report_);
  }

 private:
  // Such as program-scope variables or SVM.
  bool may_have_hidden_state() const {
    // A fault can come before the verdict that would tell.
    if (runtime_.verdicts().has_unjudged_kernel()) {
      if (!leaves_worker_alive(reason_))
        runtime_.binding().connection()->worker().exit()->await(kTimeToFreeMemory);
      runtime_.with_scratch_connection(
          [this](supervisor::Connection& scratch) { runtime_.verdicts().settle(scratch); });
    }
    return !runtime_.binding().tied_because().empty();
  }

  void require_room(const capsule::Store& store, std::uint64_t contents) const {
    const capsule::Store::Space space = store.space();
    if (contents > space.free_bytes) {
      throw std::runtime_error("the capsule folder has only " + settings::size_text(space.free_bytes) +
                               " free (--capsule-dir chooses another)");
    }
    const std::uint64_t needed = memory_for_replay() + (space.is_memory ? contents : 0);
    // A worker that faulted gives its memory back only as it ends.
    if (const auto worker = runtime_.binding().shared_connection();
        worker && !leaves_worker_alive(reason_) && needed > os::available_memory())
      worker->worker().exit()->await(kTimeToFreeMemory);
    if (const std::uint64_t available = os::available_memory(); needed > available) {
      throw std::runtime_error("saving them takes " + settings::size_text(needed) + " of memory, and " +
                               settings::size_text(available) + " is available");
    }
  }

  // The scratch worker has the whole context, not only what the launch uses.
  std::uint64_t memory_for_replay() const {
    const bool is_in_host_memory = std::ranges::any_of(runtime_.devices(), [](const auto& device) {
      return wire::value_in<cl_bool>(device->answers(), CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
    });
    std::uint64_t bytes = kScratchWorkerBytes;
    for (const state::Object& object : objects_.objects) {
      if (is_in_host_memory && object.has_own_memory()) bytes += object.shape.bytes();
    }
    return bytes;
  }

  std::filesystem::path save_from_replay(const capsule::Store& store, const capsule::Capsule& capsule,
                                         const std::vector<state::Id>& kept) {
    rerun_.run_to(*guilty_);
    const auto read = [&](const state::Object& memory, const std::function<void(std::string_view)>& append) {
      rerun_.read(model::box_of(memory, true), append);
    };
    return save_and_advise(store, capsule, {kept, read}, report_);
  }

  model::Runtime& runtime_;
  model::Rerun& rerun_;
  capsule::Reason reason_;
  report::Report& report_;
  const model::Command* guilty_ = nullptr;
  state::Context objects_;
};

}  // namespace

capsule::Reason reason_for(report::Kind kind) {
  using enum report::Kind;
  if (kind == kOverflow || kind == kBadAccess) return capsule::Reason::kOverflow;
  if (kind == kRace || kind == kNan) return capsule::Reason::kNoFault;
  return kind == kTimeout ? capsule::Reason::kTimeout : capsule::Reason::kFault;
}

void capture_build(model::Runtime& runtime, const state::Recipe& recipe, report::Report& report) {
  attach_capsule(
      report,
      [&] {
        const std::vector<state::DeviceIndex>& devices =
            recipe.steps.empty() ? recipe.devices : recipe.steps.back().devices;
        const state::DeviceIndex index = devices.empty() ? 0 : devices.front();
        capsule::Capsule capsule = capsule_for(*runtime.devices().at(index), with_inputs(runtime, recipe),
                                               index, reason_for(report.kind), report);
        note_time_limit(capsule, settings::current().build_timeout);
        return capsule;
      },
      [](const capsule::Store& store, const capsule::Capsule& capsule) { return store.save(capsule); });
}

void capture_launch(model::Runtime& runtime, const model::Command& launch, model::Rerun& rerun,
                    capsule::Reason reason, report::Report& report) {
  LaunchCapture capture(runtime, rerun, reason, report);
  attach_capsule(
      report, [&] { return capture.outline(launch); }, std::bind_front(&LaunchCapture::save, &capture));
}

void capture_launch(const model::Device& device, state::DeviceIndex index, const state::Context& inputs,
                    const state::Launch& launch, const wire::KernelFacts& kernel, report::Report& report) {
  const auto outline = [&] {
    const state::Id program = inputs.find(launch.kernel)->as<state::KernelRecord>()->program;
    capsule::Capsule capsule = capsule_for(device, inputs.find(program)->as<state::ProgramRecord>()->recipe,
                                           index, capsule::Reason::kNoFault, report);
    capsule::gather_launch(capsule, inputs, launch, buffer_parameters(kernel));
    for (state::Object& object : capsule.context.objects) object.contents.reset();
    return capsule;
  };
  const auto read = [&](const state::Object& memory, const std::function<void(std::string_view)>& append) {
    if (const auto& contents = inputs.find(memory.id())->contents) return append(contents->bytes());
    const std::string zeros(std::size_t{1} << 20, '\0');
    for (std::size_t done = 0; done < memory.shape.bytes(); done += zeros.size())
      append(std::string_view(zeros).substr(0, memory.shape.bytes() - done));
  };
  attach_capsule(report, outline, [&](const capsule::Store& store, capsule::Capsule& capsule) {
    capsule.omitted_because = kTooLarge;
    return save_and_advise(store, capsule,
                           {capsule::smallest_omitted_within(capsule::kMaxContentsBytes, capsule), read},
                           report);
  });
}

}  // namespace bulkhead::inspection
