#include "recovery/capture.h"

#include <algorithm>
#include <map>

#include "capsule/headers.h"
#include "capsule/store.h"
#include "model/compartment.h"
#include "model/memory.h"
#include "model/sampler.h"
#include "settings/settings.h"

namespace bulkhead::recovery {
namespace {

using Origin = wire::Recipe::Origin;

// A launch before the guilty one ended once, so this only keeps a broken scratch worker from hanging us.
constexpr std::chrono::minutes kCaptureTimeout{5};

// The last step that applies to the device.
wire::BuildStep step_for(const wire::Recipe& recipe, wire::DeviceIndex device) {
  const auto found =
      std::find_if(recipe.steps.rbegin(), recipe.steps.rend(), [&](const wire::BuildStep& step) {
        return step.devices.empty() || std::ranges::count(step.devices, device) != 0;
      });
  return found == recipe.steps.rend() ? wire::BuildStep() : *found;
}

// Libraries dissolve into the units that they were linked from.
void add_compilations(const wire::Recipe& recipe, wire::DeviceIndex device,
                      std::vector<capsule::Compilation>& all) {
  if (recipe.origin == Origin::kBuiltIn) throw capsule::Error("the kernel is built into the device");
  for (const wire::Recipe& input : recipe.inputs) add_compilations(input, device, all);
  if (recipe.origin == Origin::kLink) return;

  const wire::BuildStep step = step_for(recipe, device);
  capsule::Compilation& compilation =
      all.emplace_back(capsule::Compilation{{.code = recipe.text, .options = step.options}, step.directory});
  capsule::Unit& unit = compilation.unit;
  if (recipe.origin == Origin::kIl) unit.form = capsule::Form::kIl;
  if (recipe.origin == Origin::kBinaries) {
    unit.form = capsule::Form::kBinary;
    unit.code = recipe.binaries.at(std::ranges::find(recipe.devices, device) - recipe.devices.begin());
  }
  for (const auto& [id, bytes] : recipe.constants) unit.constants.push_back({id, bytes});
  for (const wire::Header& header : step.headers)
    compilation.embedded_headers.push_back({header.name, header.source});
}

capsule::Capsule capsule_for(const model::Compartment& compartment, const wire::Recipe& recipe,
                             wire::DeviceIndex index, const report::Report& report) {
  const model::Device& device = *compartment.devices().at(index);
  capsule::Capsule capsule{.what = report.what,
                           .device = {wire::text_in(device.platform().answers, CL_PLATFORM_NAME),
                                      device.name(), wire::text_in(device.answers(), CL_DRIVER_VERSION)}};
  if (report.kind == report::Kind::kOverflow) capsule.reason = capsule::Reason::kOverflow;
  if (report.kind == report::Kind::kTimeout) capsule.reason = capsule::Reason::kTimeout;

  std::optional<std::string> link_options;
  if (recipe.origin == Origin::kLink) link_options = recipe.steps.at(0).options;
  if (step_for(recipe, index).action == wire::BuildStep::Action::kCompile) link_options = "";
  std::vector<capsule::Compilation> compilations;
  add_compilations(recipe, index, compilations);
  capsule.program = capsule::gather(std::move(compilations), link_options);
  return capsule;
}

void note_time_limit(capsule::Capsule& capsule, const std::optional<settings::Duration>& limit) {
  if (capsule.reason == capsule::Reason::kTimeout && limit)
    capsule.time_limit = std::chrono::floor<std::chrono::milliseconds>(*limit);
}

capsule::Access access_of(const model::Memory& memory) {
  const model::Memory::Description& what = memory.description();
  if ((what.flags & CL_MEM_READ_ONLY) != 0) return capsule::Access::kReadOnly;
  if ((what.flags & CL_MEM_WRITE_ONLY) != 0) return capsule::Access::kWriteOnly;
  return what.parent && (what.flags & CL_MEM_READ_WRITE) == 0 ? access_of(*what.parent)
                                                              : capsule::Access::kReadWrite;
}

// Describes a launch first, so that one which cannot be saved costs no replay.
class LaunchCopier {
 public:
  LaunchCopier(const model::Compartment& compartment, const model::CommandDesc& desc)
      : compartment_(compartment) {
    const auto& given = std::get<wire::Launch>(desc.operation);
    const auto range = [&](const std::optional<wire::Size3>& sizes) {
      return sizes ? capsule::Range(sizes->begin(), sizes->begin() + std::min(given.dimensions, 3U))
                   : capsule::Range();
    };
    launch_ = {desc.kernel->name(), range(given.global), range(given.local), range(given.offset)};
    for (std::size_t index = 0; index < given.arguments.size(); ++index) {
      launch_.arguments.push_back(
          describe(given.arguments[index], desc.kernel->facts().parameters.at(index)));
    }
  }

  capsule::Launch with_contents_from(model::Replayer& replayer) && {
    const auto contents = [&](const model::Memory& memory) {
      std::string bytes;
      bytes.reserve(memory.whole(true).bytes());
      replayer.read(memory.whole(true), [&](std::string_view part) { bytes += part; });
      return bytes;
    };
    for (const auto& [memory, index] : buffers_) launch_.buffers[index].contents = contents(*memory);
    for (const auto& [memory, index] : images_) {
      if (!launch_.images[index].store) launch_.images[index].contents = contents(*memory);
    }
    return std::move(launch_);
  }

 private:
  template <typename T>
  const T& object(wire::Id id) const {
    const auto found = std::ranges::find(compartment_.resources(), id, &model::Resource::id);
    if (found == compartment_.resources().end()) throw capsule::Error("one of its arguments has gone");
    return dynamic_cast<const T&>(**found);
  }

  capsule::Argument describe(const wire::Argument& argument, wire::KernelFacts::Parameter parameter) {
    using Form = wire::Argument::Form;
    if (argument.form == Form::kBytes) return capsule::Value{argument.bytes};
    if (argument.form == Form::kNoValue && parameter != wire::KernelFacts::Parameter::kMemory)
      return capsule::LocalMemory{argument.number};
    if (argument.form == Form::kSampler) {
      const wire::MakeSampler& sampler = object<model::Sampler>(argument.object).description();
      return capsule::Sampler{sampler.normalized != CL_FALSE, sampler.addressing, sampler.filter};
    }
    if (argument.form != Form::kMemory && argument.form != Form::kNoValue)
      throw capsule::Error("the kernel takes an SVM pointer or a queue");
    if (argument.object == wire::Id::kNone) return capsule::NullBuffer{};
    const auto& memory = object<model::Memory>(argument.object);
    if (memory.description().image) return view_of_image(memory);
    return view_of_buffer(memory);
  }

  capsule::BufferView view_of_buffer(const model::Memory& memory) {
    if (memory.type() != CL_MEM_OBJECT_BUFFER)
      throw capsule::Error("the kernel takes a pipe, or an image made from an image");
    const model::Memory& root = memory.root();
    const auto [entry, is_new] = buffers_.try_emplace(&root, launch_.buffers.size());
    if (is_new) {
      count(root);
      launch_.buffers.push_back({access_of(root)});
    }
    capsule::BufferView view{entry->second};
    if (&memory != &root) view.part = {memory.description().offset, memory.size(), access_of(memory)};
    return view;
  }

  capsule::ImageView view_of_image(const model::Memory& memory) {
    const auto [entry, is_new] = images_.try_emplace(&memory, launch_.images.size());
    if (!is_new) return {entry->second};
    const model::ImageLayout& layout = *memory.description().image;
    capsule::Image image{access_of(memory),
                         memory.type(),
                         layout.format.image_channel_order,
                         layout.format.image_channel_data_type,
                         layout.extent[0],
                         layout.extent[1],
                         layout.extent[2]};
    if (image.type == CL_MEM_OBJECT_IMAGE1D_ARRAY) std::swap(image.layers, image.height);
    if (image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY) std::swap(image.layers, image.depth);
    if (const model::Ref<model::Memory>& parent = memory.description().parent) {
      image.store = view_of_buffer(*parent);
      image.row_pitch = std::get<wire::MakeImage>(memory.creation()).row_pitch;
    } else {
      count(memory);
    }
    launch_.images.push_back(std::move(image));
    return {entry->second};
  }

  void count(const model::Memory& memory) {
    bytes_ += memory.whole(true).bytes();
    if (bytes_ > capsule::kMaxBytes) throw capsule::Error("the launch has more than 1 GiB of memory");
  }

  const model::Compartment& compartment_;
  capsule::Launch launch_;
  std::map<const model::Memory*, std::size_t> buffers_;
  std::map<const model::Memory*, std::size_t> images_;
  std::uint64_t bytes_ = 0;
};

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

void capture_build(const model::Compartment& compartment, const wire::Recipe& recipe,
                   report::Report& report) {
  attach_capsule(report, [&] {
    const std::vector<wire::DeviceIndex>& devices =
        recipe.steps.empty() ? recipe.devices : recipe.steps.back().devices;
    capsule::Capsule capsule =
        capsule_for(compartment, recipe, devices.empty() ? 0 : devices.front(), report);
    note_time_limit(capsule, settings::current().build_timeout);
    return capsule;
  });
}

void capture_launch(model::Compartment& compartment, const std::function<const model::Command&()>& find,
                    const ReplaySource& replay, report::Report& report) {
  attach_capsule(report, [&] {
    const model::Command& guilty = find();
    capsule::Capsule capsule = capsule_for(compartment, guilty.desc().kernel->executable().recipe(),
                                           guilty.queue().device(), report);
    note_time_limit(capsule, settings::current().timeout);
    LaunchCopier copier(compartment, guilty.desc());

    std::shared_ptr<supervisor::Link> link = replay();
    model::Replayer replayer(*link, settings::current().timeout.value_or(kCaptureTimeout));
    for (const model::Command* command : compartment.scheduler().in_flight()) {
      if (command == &guilty) break;
      if (const std::optional<model::Step> step = command->as_step()) replayer.play(*step);
    }
    capsule.launch = std::move(copier).with_contents_from(replayer);
    replayer.finish();
    supervisor::Pool::instance().recycle(std::move(link), compartment.key());
    return capsule;
  });
}

}  // namespace bulkhead::recovery
