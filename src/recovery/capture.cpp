#include "recovery/capture.h"

#include <algorithm>
#include <map>

#include "capsule/headers.h"
#include "capsule/state.h"
#include "capsule/store.h"
#include "model/objects/snapshot.h"
#include "model/replay/replayer.h"
#include "model/runtime/runtime.h"
#include "settings/settings.h"

namespace bulkhead::recovery {
namespace {

using Origin = state::Recipe::Origin;

// A launch before the guilty one ended once, so this only keeps a broken scratch worker from hanging us.
constexpr std::chrono::minutes kCaptureTimeout{5};

// The last step that applies to the device.
state::BuildStep step_for(const state::Recipe& recipe, state::DeviceIndex device) {
  const auto found =
      std::find_if(recipe.steps.rbegin(), recipe.steps.rend(), [&](const state::BuildStep& step) {
        return step.devices.empty() || std::ranges::count(step.devices, device) != 0;
      });
  return found == recipe.steps.rend() ? state::BuildStep() : *found;
}

// Libraries dissolve into the units that they were linked from.
void add_compilations(const state::Recipe& recipe, state::DeviceIndex device,
                      std::vector<capsule::Compilation>& all) {
  if (recipe.origin == Origin::kBuiltIn) throw capsule::Error("the kernel is built into the device");
  for (const state::Recipe& input : recipe.inputs) add_compilations(input, device, all);
  if (recipe.origin == Origin::kLink) return;

  const state::BuildStep step = step_for(recipe, device);
  capsule::Compilation& compilation =
      all.emplace_back(capsule::Compilation{{.code = recipe.text, .options = step.options}, step.directory});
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
                             state::DeviceIndex index, const report::Report& report) {
  const model::Device& device = *runtime.devices().at(index);
  capsule::Capsule capsule{.what = report.what,
                           .device = {wire::text_in(device.platform().answers, CL_PLATFORM_NAME),
                                      device.name(), wire::text_in(device.answers(), CL_DRIVER_VERSION)}};
  if (report.kind == report::Kind::kOverflow) capsule.reason = capsule::Reason::kOverflow;
  if (report.kind == report::Kind::kTimeout) capsule.reason = capsule::Reason::kTimeout;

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

std::string read_contents(model::Replayer& replayer, const state::Object& memory) {
  std::string bytes;
  bytes.reserve(memory.shape.bytes());
  replayer.read(model::box_of(memory, true), [&](std::string_view part) { bytes += part; });
  return bytes;
}

void attach_capsule(report::Report& report, const std::function<capsule::Capsule()>& make) {
  if (settings::current().no_capsules) return;
  std::string doing = "no capsule was saved";
  try {
    const capsule::Store store(settings::current().capsule_dir);
    const capsule::Capsule capsule = make();
    doing += " in " + store.folder().string() + " (--capsule-dir chooses another folder)";
    report.capsule = store.save(capsule);
  } catch (const std::exception& error) {
    report.advice += (report.advice.empty() ? "" : "; ") + doing + ": " + error.what();
  }
}

}  // namespace

void capture_build(const model::Runtime& runtime, const state::Recipe& recipe, report::Report& report) {
  attach_capsule(report, [&] {
    const std::vector<state::DeviceIndex>& devices =
        recipe.steps.empty() ? recipe.devices : recipe.steps.back().devices;
    capsule::Capsule capsule = capsule_for(runtime, recipe, devices.empty() ? 0 : devices.front(), report);
    note_time_limit(capsule, settings::current().build_timeout);
    return capsule;
  });
}

void capture_launch(model::Runtime& runtime, const std::function<const model::Command&()>& find,
                    const ReplaySource& replay, report::Report& report) {
  attach_capsule(report, [&] {
    const model::Command& guilty = find();
    capsule::Capsule capsule =
        capsule_for(runtime, guilty.desc().kernel->executable().recipe(), guilty.queue().device(), report);
    note_time_limit(capsule, settings::current().timeout);
    const state::Context objects = model::describe(runtime);
    capsule::LaunchBuilder builder(objects, std::get<state::Launch>(guilty.desc().operation),
                                   buffer_parameters(*guilty.desc().kernel));

    std::shared_ptr<supervisor::Connection> connection = replay();
    model::Replayer replayer(*connection, settings::current().timeout.value_or(kCaptureTimeout));
    for (const model::Command* command : runtime.scheduler().graph().in_flight()) {
      if (command == &guilty) break;
      if (const std::optional<model::Step> step = command->as_step()) replayer.play(*step);
    }
    capsule.launch = std::move(builder).with_contents(
        [&](const state::Object& memory) { return read_contents(replayer, memory); });
    replayer.finish();
    runtime.lifecycle().recycle(std::move(connection));
    return capsule;
  });
}

}  // namespace bulkhead::recovery
