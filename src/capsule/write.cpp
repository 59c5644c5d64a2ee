#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "capsule/format.h"
#include "capsule/layout.h"
#include "capsule/omission.h"
#include "capsule/zip.h"

namespace bulkhead::capsule {
namespace {

using nlohmann::json;

std::string to_hex(std::string_view bytes) {
  std::string hex;
  for (const unsigned char byte : bytes) hex += fmt::format("{:02x}", byte);
  return hex;
}

std::string_view name_in(const layout::Names& names, auto value) {
  return names[static_cast<std::size_t>(value)];
}

json encode(const Program& program, std::vector<Member>& members) {
  json units = json::array();
  for (const state::Recipe& unit : program.units()) {
    members.push_back({layout::part("units", units.size()), code_of(unit)});
    json constants = json::array();
    for (const auto& [id, bytes] : unit.constants)
      constants.push_back({{"id", id}, {"bytes", to_hex(bytes)}});
    units.push_back({{"form", name_in(layout::kForms, unit.origin)},
                     {"options", unit.steps.at(0).options},
                     {"include_folders", include_folders_of(unit)},
                     {"constants", constants}});
  }
  json headers = json::array();
  for (const state::Header& header : program.headers) {
    members.push_back({layout::part("headers", headers.size()), header.source});
    headers.push_back(header.name);
  }
  json out{{"units", units}, {"headers", headers}};
  if (program.is_linked()) out["link_options"] = program.recipe.steps.at(0).options;
  return out;
}

// Describes a capsule's launch, and lists the parts that hold its contents.
class LaunchWriter {
 public:
  LaunchWriter(const Capsule& capsule, const StreamedContents& streamed, std::vector<Member>& members)
      : capsule_(capsule), streamed_(streamed), members_(members) {}

  json write(const state::Launch& launch) {
    json buffers = json::array();
    for (const state::Id id : capsule_.buffers()) {
      indexes_[id] = buffers.size();
      buffers.push_back({{"access", access_name(id)}});
      if (!add_contents("buffers", id))
        buffers.back().update({{"omitted", true}, {"size", capsule_.size_of(id)}});
    }
    json images = json::array();
    for (const state::Id id : capsule_.images()) {
      indexes_[id] = images.size();
      images.push_back(encode_image(*capsule_.object(id).as<state::ImageRecord>()));
    }
    json arguments = json::array();
    for (const state::Argument& argument : launch.arguments) arguments.push_back(encode_argument(argument));
    json out{{"kernel", capsule_.kernel},
             {"global", launch.range(launch.global)},
             {"local", launch.range(launch.local)},
             {"offset", launch.range(launch.offset)},
             {"arguments", arguments},
             {"buffers", buffers},
             {"images", images}};
    if (omission_in(capsule_, streamed_.memories)) out["omitted_because"] = capsule_.omitted_because;
    return out;
  }

 private:
  std::string_view access_name(state::Id memory) const {
    return name_in(layout::kAccesses, std::countr_zero(capsule_.access_of(memory)));
  }

  // False if they are omitted.
  bool add_contents(const std::string& kind, state::Id id) {
    const state::Object& memory = capsule_.object(id);
    std::string name = layout::part(kind, indexes_.at(id));
    if (memory.contents) {
      members_.push_back({std::move(name), memory.contents->bytes()});
      return true;
    }
    if (std::ranges::count(streamed_.memories, id) == 0) return false;
    const auto produce = [&read = streamed_.read, &memory](const auto& append) { read(memory, append); };
    members_.push_back({std::move(name), Stream{capsule_.size_of(id), produce}});
    return true;
  }

  json encode_view(state::Id id) const {
    const View view = capsule_.view_of(id);
    json out{{"buffer", indexes_.at(view.owner)}};
    if (view.owner != id)
      out["part"] = {{"offset", view.offset}, {"size", view.size}, {"access", access_name(id)}};
    return out;
  }

  json encode_image(const state::ImageRecord& image) {
    const layout::Dimensions dimensions = layout::dimensions_of(image);
    json out{{"access", access_name(image.id)}, {"type", image.type},
             {"channel_order", image.order},    {"channel_type", image.channel_type},
             {"width", dimensions.width},       {"height", dimensions.height},
             {"depth", dimensions.depth},       {"layers", dimensions.layers}};
    if (image.parent != state::Id::kNone) {
      out["store"] = encode_view(image.parent);
      out["row_pitch"] = image.row_pitch;
    } else if (!add_contents("images", image.id)) {
      out["omitted"] = true;
    }
    return out;
  }

  json encode_argument(const state::Argument& argument) const {
    using enum state::Argument::Form;
    if (argument.form == kBytes) return {{"kind", "value"}, {"bytes", to_hex(argument.bytes)}};
    if (argument.form == kNoValue) return {{"kind", "local"}, {"size", argument.number}};
    if (argument.object == state::Id::kNone) return {{"kind", "null"}};
    const state::Object& object = capsule_.object(argument.object);
    if (const auto* sampler = object.as<state::SamplerRecord>()) {
      return {{"kind", "sampler"},
              {"normalized", sampler->normalized != CL_FALSE},
              {"addressing", sampler->addressing},
              {"filter", sampler->filter}};
    }
    if (object.as<state::ImageRecord>() != nullptr)
      return {{"kind", "image"}, {"image", indexes_.at(argument.object)}};
    json out = encode_view(argument.object);
    out["kind"] = "buffer";
    return out;
  }

  const Capsule& capsule_;
  const StreamedContents& streamed_;
  std::vector<Member>& members_;
  std::map<state::Id, std::size_t> indexes_;  // In the list of buffers, or in that of images.
};

}  // namespace

void write(const Capsule& capsule, int fd, const StreamedContents& streamed) {
  validate(capsule);
  std::vector<Member> members{{layout::kManifest, {}}};
  json manifest{{"format", layout::kFormatName},
                {"version", omission_in(capsule, streamed.memories) ? layout::kVersionWithOmissions
                            : capsule.reason == Reason::kNoFault    ? layout::kVersionWithoutFault
                                                                    : layout::kFirstVersion},
                {"reason", name_in(layout::kReasons, capsule.reason)},
                {"what", capsule.what},
                {"device",
                 {{"platform", capsule.device.platform},
                  {"name", capsule.device.name},
                  {"driver_version", capsule.device.driver_version}}},
                {"program", encode(capsule.program, members)}};
  if (capsule.time_limit) manifest["time_limit_ms"] = capsule.time_limit->count();
  if (capsule.launch) manifest["launch"] = LaunchWriter(capsule, streamed, members).write(*capsule.launch);

  const std::string text = manifest.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
  if (text.size() > layout::kMaxManifestBytes) throw Error("its options and arguments are too large");
  members.front().bytes = text;
  write_zip(fd, members);
}

}  // namespace bulkhead::capsule
