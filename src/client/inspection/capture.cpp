#include "client/inspection/capture.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <variant>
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
#include "capsule/headers.h"
#include "capsule/omission.h"
#include "capsule/state.h"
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

bool leaves_worker_alive(capsule::Reason reason) {
  return reason == capsule::Reason::kOverflow || reason == capsule::Reason::kNoFault;
}

// Of the last step that applies to the device; past the end if there is none.
std::size_t position_of_step(const state::Recipe& recipe, state::DeviceIndex device) {
  const auto found =
      std::find_if(recipe.steps.rbegin(), recipe.steps.rend(), [&](const state::BuildStep& step) {
        return step.devices.empty() || std::ranges::count(step.devices, device) != 0;
      });
  return found == recipe.steps.rend() ? recipe.steps.size() : recipe.steps.rend() - found - 1;
}

state::BuildStep step_for(const state::Recipe& recipe, state::DeviceIndex device) {
  const std::size_t step = position_of_step(recipe, device);
  return step < recipe.steps.size() ? recipe.steps[step] : state::BuildStep();
}

// What that step read.
state::Inputs inputs_for(const state::Recipe& recipe, state::DeviceIndex device) {
  const std::vector<state::Inputs>& inputs = recipe.record.inputs;
  const std::size_t step = position_of_step(recipe, device);
  return step < inputs.size() ? inputs[step] : state::Inputs{.directory = step_for(recipe, device).directory};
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

// Libraries dissolve into the units that they were linked from.
void add_compilations(const state::Recipe& recipe, state::DeviceIndex device,
                      std::vector<capsule::Compilation>& all) {
  if (recipe.origin == Origin::kBuiltIn) throw capsule::Error("the kernel is built into the device");
  for (const state::Recipe& input : recipe.inputs) add_compilations(input, device, all);
  if (recipe.origin == Origin::kLink) return;

  const state::BuildStep step = step_for(recipe, device);
  capsule::Compilation& compilation = all.emplace_back(
      capsule::Compilation{{.code = recipe.text, .options = step.options}, inputs_for(recipe, device)});
  capsule::Unit& unit = compilation.unit;
  if (recipe.origin == Origin::kIl) unit.form = capsule::Form::kIl;
  if (recipe.origin == Origin::kBinaries) {
    unit.form = capsule::Form::kBinary;
    unit.code = recipe.binaries.at(std::ranges::find(recipe.devices, device) - recipe.devices.begin());
  }
  for (const auto& [id, bytes] : recipe.constants) unit.constants.push_back({id, bytes});
  for (const state::Header& header : step.headers)
    compilation.embedded_headers.push_back({header.name, header.source});
}

capsule::Capsule capsule_for(const model::Runtime& runtime, const state::Recipe& recipe,
                             state::DeviceIndex index, capsule::Reason reason, const report::Report& report) {
  const model::Device& device = *runtime.devices().at(index);
  capsule::Capsule capsule{.reason = reason,
                           .what = report.what,
                           .device = {wire::text_in(device.platform().answers, CL_PLATFORM_NAME),
                                      device.name(), wire::text_in(device.answers(), CL_DRIVER_VERSION)}};

  std::optional<std::string> link_options;
  if (recipe.origin == Origin::kLink) link_options = recipe.steps.at(0).options;
  if (step_for(recipe, index).action == state::BuildStep::Action::kCompile) link_options = "";
  std::vector<capsule::Compilation> compilations;
  add_compilations(recipe, index, compilations);
  capsule.program = capsule::gather(std::move(compilations), link_options);
  return capsule;
}

void note_time_limit(capsule::Capsule& capsule, const std::optional<settings::Duration>& limit) {
  if (capsule.reason == capsule::Reason::kTimeout && limit)
    capsule.time_limit = std::chrono::floor<std::chrono::milliseconds>(*limit);
}

std::vector<bool> buffer_parameters(const model::KernelEntry& kernel) {
  std::vector<bool> is_buffer;
  for (const auto parameter : kernel.facts().parameters)
    is_buffer.push_back(parameter == wire::KernelFacts::Parameter::kMemory);
  return is_buffer;
}

bool has_own_memory(const state::Record& record) {
  const auto* image = std::get_if<state::ImageRecord>(&record);
  return image != nullptr ? image->parent == state::Id::kNone
                          : std::holds_alternative<state::BufferRecord>(record);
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

// Saves a launch with as much of its contents as the limit, the disk and the memory allow.
class LaunchCapture {
 public:
  LaunchCapture(model::Runtime& runtime, model::Rerun& rerun, capsule::Reason reason, report::Report& report)
      : runtime_(runtime), rerun_(rerun), reason_(reason), report_(report) {}

  // A capsule with all contents omitted.
  capsule::Capsule outline(const model::Command& guilty) {
    guilty_ = &guilty;
    const state::Recipe& recipe = guilty.desc().kernel->executable().recipe();
    capsule::Capsule capsule = capsule_for(runtime_, recipe, guilty.queue().device(), reason_, report_);
    note_time_limit(capsule, settings::current().timeout);
    objects_ = model::describe(runtime_);
    capsule::LaunchOutline outline = capsule::outline_of(
        objects_, std::get<state::Launch>(guilty.desc().operation), buffer_parameters(*guilty.desc().kernel));
    // With no contents to omit, the capsule passes for whole. A replay throws if there is state that it
    // lacks.
    if (outline.sources.empty() && may_have_hidden_state()) rerun_.run_to(guilty);
    capsule.launch = std::move(outline.launch);
    sources_ = std::move(outline.sources);
    return capsule;
  }

  std::filesystem::path save(const capsule::Store& store, capsule::Capsule& capsule) {
    capsule::Launch& launch = capsule.launch.value();
    launch.omitted_because = "a capsule holds at most 1 GiB";
    const capsule::MemorySet kept =
        capsule::smallest_within(capsule::kMaxContentsBytes, capsule::omitted_from(launch), launch);
    if (!kept.empty()) {
      try {
        require_room(store, capsule::size_of(kept, launch));
        return save_from_replay(store, capsule, kept);
      } catch (const capsule::Error& error) {
        launch.omitted_because = std::string("they could not be written (") + error.what() + ")";
      } catch (const std::exception& error) {
        launch.omitted_because = error.what();
      }
    }
    return save_and_advise(store, capsule, {});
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
      if (is_in_host_memory && has_own_memory(*object.record)) bytes += object.shape.bytes();
    }
    return bytes;
  }

  std::filesystem::path save_from_replay(const capsule::Store& store, const capsule::Capsule& capsule,
                                         const capsule::MemorySet& kept) {
    rerun_.run_to(*guilty_);
    const auto read = [&](capsule::MemoryIndex memory, const std::function<void(std::string_view)>& append) {
      rerun_.read(model::box_of(sources_.at(memory), true), append);
    };
    return save_and_advise(store, capsule, {kept, read});
  }

  std::filesystem::path save_and_advise(const capsule::Store& store, const capsule::Capsule& capsule,
                                        const capsule::StreamedContents& streamed) {
    std::filesystem::path saved = store.save(capsule, streamed);
    if (const auto omission = capsule::omission_in(capsule, streamed.memories))
      advise(report_, capsule::describe(*omission));
    return saved;
  }

  model::Runtime& runtime_;
  model::Rerun& rerun_;
  capsule::Reason reason_;
  report::Report& report_;
  const model::Command* guilty_ = nullptr;
  state::Context objects_;
  std::map<capsule::MemoryIndex, state::Object> sources_;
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
        capsule::Capsule capsule =
            capsule_for(runtime, with_inputs(runtime, recipe), devices.empty() ? 0 : devices.front(),
                        reason_for(report.kind), report);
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

}  // namespace bulkhead::inspection
