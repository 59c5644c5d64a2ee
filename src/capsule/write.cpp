#include <fmt/format.h>

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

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

json encode(const BufferView& view) {
  json out{{"buffer", view.buffer}};
  if (view.part) {
    out["part"] = {{"offset", view.part->offset},
                   {"size", view.part->size},
                   {"access", name_in(layout::kAccesses, view.part->access)}};
  }
  return out;
}

json encode(const Argument& argument) {
  return std::visit(Overloaded{
                        [](const Value& value) {
                          return json{{"kind", "value"}, {"bytes", to_hex(value.bytes)}};
                        },
                        [](const LocalMemory& local) {
                          return json{{"kind", "local"}, {"size", local.size}};
                        },
                        [](const NullBuffer&) {
                          return json{{"kind", "null"}};
                        },
                        [](const BufferView& view) {
                          json out = encode(view);
                          out["kind"] = "buffer";
                          return out;
                        },
                        [](const ImageView& view) {
                          return json{{"kind", "image"}, {"image", view.image}};
                        },
                        [](const Sampler& sampler) {
                          return json{{"kind", "sampler"},
                                      {"normalized", sampler.normalized},
                                      {"addressing", sampler.addressing},
                                      {"filter", sampler.filter}};
                        },
                    },
                    argument);
}

json encode(const Image& image) {
  json out{{"access", name_in(layout::kAccesses, image.access)},
           {"type", image.type},
           {"channel_order", image.channel_order},
           {"channel_type", image.channel_type},
           {"width", image.width},
           {"height", image.height},
           {"depth", image.depth},
           {"layers", image.layers}};
  if (image.store) {
    out["store"] = encode(*image.store);
    out["row_pitch"] = image.row_pitch;
  }
  return out;
}

json encode(const Program& program, std::vector<Member>& members) {
  json units = json::array();
  for (const Unit& unit : program.units) {
    members.push_back({layout::part("units", units.size()), unit.code});
    json constants = json::array();
    for (const auto& constant : unit.constants) {
      constants.push_back({{"id", constant.id}, {"bytes", to_hex(constant.bytes)}});
    }
    units.push_back({{"form", name_in(layout::kForms, unit.form)},
                     {"options", unit.options},
                     {"include_folders", unit.include_folders},
                     {"constants", constants}});
  }
  json headers = json::array();
  for (const Header& header : program.headers) {
    members.push_back({layout::part("headers", headers.size()), header.text});
    headers.push_back(header.path);
  }
  json out{{"units", units}, {"headers", headers}};
  if (program.link_options) out["link_options"] = *program.link_options;
  return out;
}

json encode(const Launch& launch, const StreamedContents& streamed, std::vector<Member>& members) {
  const MemorySet omitted = omitted_from(launch, streamed.memories);
  const auto add_contents = [&](std::string name, MemoryIndex memory, std::string_view held) {
    Member& member = members.emplace_back(Member{std::move(name), held});
    if (!streamed.memories.contains(memory)) return;
    member.bytes = Stream{size_of(MemorySet{memory}, launch),
                          [&streamed, memory](const auto& append) { streamed.read(memory, append); }};
  };
  json arguments = json::array();
  for (const Argument& argument : launch.arguments) arguments.push_back(encode(argument));
  json buffers = json::array();
  for (const Buffer& buffer : launch.buffers) {
    const MemoryIndex memory{MemoryIndex::Kind::kBuffer, buffers.size()};
    buffers.push_back({{"access", name_in(layout::kAccesses, buffer.access)}});
    if (omitted.contains(memory)) {
      buffers.back().update({{"omitted", true}, {"size", size_of(buffer)}});
    } else {
      add_contents(layout::part("buffers", memory.index), memory, buffer.contents);
    }
  }
  json images = json::array();
  for (const Image& image : launch.images) {
    const MemoryIndex memory{MemoryIndex::Kind::kImage, images.size()};
    images.push_back(encode(image));
    if (omitted.contains(memory)) {
      images.back()["omitted"] = true;
    } else if (!image.store) {
      add_contents(layout::part("images", memory.index), memory, image.contents);
    }
  }
  json out{{"kernel", launch.kernel}, {"global", launch.global}, {"local", launch.local},
           {"offset", launch.offset}, {"arguments", arguments},  {"buffers", buffers},
           {"images", images}};
  if (!omitted.empty()) out["omitted_because"] = launch.omitted_because;
  return out;
}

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
  if (capsule.launch) manifest["launch"] = encode(*capsule.launch, streamed, members);

  const std::string text = manifest.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
  if (text.size() > layout::kMaxManifestBytes) throw Error("its options and arguments are too large");
  members.front().bytes = text;
  write_zip(fd, members);
}

}  // namespace bulkhead::capsule
