#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/state/blob.h"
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

// Thrown for a capsule whose format is newer than this release can read.
class NewerFormat : public Error {
 public:
  using Error::Error;
};

// Thrown for an archive that is not a capsule itself, but has a capsule file inside.
class Wrapped : public Error {
 public:
  using Error::Error;
};

// Reads one value of the manifest, and throws an Error that names it if its type is wrong. It converts
// nothing silently.
class Field {
 public:
  Field(const nlohmann::json& value, const char* name) : value_(value), name_(name) {}

  bool has(const char* key) const { return value_.contains(key); }

  Field operator[](const char* key) const {
    if (!has(key)) throw Error(fmt::format("its manifest lacks \"{}\"", key));
    return {value_[key], key};
  }

  std::vector<Field> items() const {
    expect(value_.is_array());
    std::vector<Field> fields;
    for (const nlohmann::json& item : value_) fields.emplace_back(item, name_);
    return fields;
  }

  template <typename Number = std::uint64_t>
  Number number() const {
    expect(value_.is_number_unsigned() &&
           value_.get<std::uint64_t>() <= static_cast<std::uint64_t>(std::numeric_limits<Number>::max()));
    return value_.get<Number>();
  }

  bool flag() const {
    expect(value_.is_boolean());
    return value_.get<bool>();
  }

  std::string text() const {
    expect(value_.is_string() && value_.get_ref<const std::string&>().find('\0') == std::string::npos);
    return value_.get<std::string>();
  }

  std::string hex_bytes() const {
    const std::string hex = text();
    expect(hex.size() % 2 == 0);
    std::string bytes;
    for (const char* pair = hex.data(); *pair != '\0'; pair += 2) {
      std::uint8_t byte = 0;
      expect(std::from_chars(pair, pair + 2, byte, 16).ptr == pair + 2);
      bytes += static_cast<char>(byte);
    }
    return bytes;
  }

  template <typename Enum>
  Enum one_of(const layout::Names& names) const {
    const auto found = std::ranges::find(names, text());
    expect(found != names.end());
    return static_cast<Enum>(found - names.begin());
  }

  void expect(bool holds) const {
    if (!holds) throw Error(fmt::format("its manifest has a bad value for \"{}\"", name_));
  }

 private:
  const nlohmann::json& value_;
  const char* name_;
};

state::Recipe decode_unit(const Field& field, std::size_t index, ZipReader& zip) {
  const auto origin = field["form"].one_of<state::Recipe::Origin>(layout::kForms);
  std::string code = zip.take(layout::part("units", index), kMaxBytes);
  std::vector<std::string> folders;
  for (const Field& folder : field["include_folders"].items()) folders.push_back(folder.text());
  state::Recipe unit = make_unit(origin, std::move(code), field["options"].text(), std::move(folders));
  for (const Field& constant : field["constants"].items())
    unit.constants[constant["id"].number<cl_uint>()] = constant["bytes"].hex_bytes();
  return unit;
}

Program decode_program(const Field& field, ZipReader& zip) {
  std::vector<state::Recipe> units;
  for (const Field& unit : field["units"].items()) units.push_back(decode_unit(unit, units.size(), zip));
  std::vector<state::Header> headers;
  for (const Field& path : field["headers"].items()) {
    std::string text = zip.take(layout::part("headers", headers.size()), kMaxBytes);
    headers.push_back({path.text(), std::move(text)});
  }
  std::optional<std::string> link_options;
  if (field.has("link_options")) link_options = field["link_options"].text();
  return Program::of(std::move(units), std::move(link_options), std::move(headers));
}

cl_mem_flags decode_access(const Field& owner) {
  return cl_mem_flags{1} << owner["access"].one_of<unsigned>(layout::kAccesses);
}

std::optional<state::Size3> decode_range(const Field& field, std::size_t dimensions) {
  const std::vector<Field> extents = field.items();
  if (extents.empty()) return std::nullopt;
  state::Size3 sizes{};
  if (extents.size() != dimensions || dimensions > sizes.size()) throw Error(layout::kUnlikeRanges);
  std::ranges::transform(extents, sizes.begin(), &Field::number<>);
  return sizes;
}

// Reads a launch and its objects from a capsule's file, and adds them to the Capsule.
class LaunchReader {
 public:
  LaunchReader(Capsule& capsule, std::uint64_t version, ZipReader& zip)
      : capsule_(capsule), version_(version), zip_(zip) {}

  void read(const Field& field) {
    capsule_.kernel = field["kernel"].text();
    state::Launch& launch = capsule_.launch.emplace();
    launch.dimensions = field["global"].items().size();
    launch.global = decode_range(field["global"], launch.dimensions);
    launch.local = decode_range(field["local"], launch.dimensions);
    launch.offset = decode_range(field["offset"], launch.dimensions);
    for (const Field& buffer : field["buffers"].items()) buffers_.push_back(add_buffer(buffer));
    for (const Field& image : field["images"].items()) images_.push_back(add_image(image));
    for (const Field& argument : field["arguments"].items()) launch.arguments.push_back(decode(argument));
    if (!omitted_from(capsule_).empty() && field.has("omitted_because"))
      capsule_.omitted_because = field["omitted_because"].text();
  }

 private:
  bool is_omitted(const Field& memory) const {
    return version_ >= layout::kVersionWithOmissions && memory.has("omitted") && memory["omitted"].flag();
  }

  std::shared_ptr<const state::Blob> contents_of(const Field& memory, const std::string& part) {
    return is_omitted(memory) ? nullptr : state::Blob::of(zip_.take(part, kMaxBytes));
  }

  state::Id add_buffer(const Field& field) {
    const auto contents = contents_of(field, layout::part("buffers", buffers_.size()));
    return capsule_.add(state::BufferRecord{.flags = decode_access(field),
                                            .size = contents ? contents->size() : field["size"].number()},
                        contents);
  }

  state::Id add_view(const Field& field) {
    const std::uint64_t index = field["buffer"].number();
    if (index >= buffers_.size()) throw Error("it uses a buffer that it does not hold");
    if (!field.has("part")) return buffers_[index];
    const Field part = field["part"];
    return capsule_.add(state::SubBufferRecord{
        {}, buffers_[index], decode_access(part), part["offset"].number(), part["size"].number()});
  }

  state::Id add_image(const Field& field) {
    const layout::Dimensions given{field["width"].number(), field["height"].number(), field["depth"].number(),
                                   field["layers"].number()};
    state::ImageRecord image{.flags = decode_access(field),
                             .order = field["channel_order"].number<cl_uint>(),
                             .channel_type = field["channel_type"].number<cl_uint>(),
                             .type = field["type"].number<cl_uint>(),
                             .size = {given.width, given.height, given.depth},
                             .layers = given.layers};
    if (layout::is_known_type(image) && layout::dimensions_of(image) != given)
      throw Error("an image has a dimension that its type lacks");
    if (!field.has("store"))
      return capsule_.add(image, contents_of(field, layout::part("images", images_.size())));
    if (is_omitted(field)) throw Error("an image does not fit its buffer");
    image.parent = add_view(field["store"]);
    image.row_pitch = field["row_pitch"].number();
    return capsule_.add(image);
  }

  state::Argument decode(const Field& argument) {
    using enum state::Argument::Form;
    const std::string kind = argument["kind"].text();
    if (kind == "value") return {.form = kBytes, .bytes = argument["bytes"].hex_bytes()};
    if (kind == "local") return {.form = kNoValue, .number = argument["size"].number()};
    if (kind == "null") return {kMemory};
    if (kind == "buffer") return {kMemory, add_view(argument)};
    if (kind == "image") {
      const std::uint64_t index = argument["image"].number();
      if (index >= images_.size()) throw Error("it uses an image that it does not hold");
      return {kMemory, images_[index]};
    }
    argument["kind"].expect(kind == "sampler");
    return {kSampler,
            capsule_.add(state::SamplerRecord{.normalized = argument["normalized"].flag(),
                                              .addressing = argument["addressing"].number<cl_uint>(),
                                              .filter = argument["filter"].number<cl_uint>()})};
  }

  Capsule& capsule_;
  std::uint64_t version_;
  ZipReader& zip_;
  std::vector<state::Id> buffers_;
  std::vector<state::Id> images_;
};

// Where the manifest lies. Someone who unpacks a capsule often zips its folder, and not the folder's
// contents.
std::string folder_of_manifest(const std::vector<std::string>& names) {
  std::vector<std::string> folders;
  for (const std::string& name : names) {
    if (name == layout::kManifest) return "";
    const std::string folder = name.substr(0, name.rfind('/') + 1);
    if (name == folder + layout::kManifest) folders.push_back(folder);
  }
  if (folders.size() == 1) return folders.front();
  if (!folders.empty())
    throw Repacked(fmt::format("it holds several capsules, as in {} and {}", folders[0], folders[1]));
  for (const std::string& name : names) {
    if (name.ends_with(".capsule"))
      throw Wrapped(fmt::format("it is an archive around the capsule {}", name));
  }
  return "";
}

}  // namespace

Capsule read(int fd) {
  ZipReader zip(fd);
  zip.enter(folder_of_manifest(zip.names()));
  const auto document =
      nlohmann::json::parse(zip.take(layout::kManifest, layout::kMaxManifestBytes), nullptr, false);
  if (document.is_discarded()) throw Error("its manifest is not JSON");
  const Field manifest(document, "manifest");
  manifest["format"].expect(manifest["format"].text() == layout::kFormatName);
  const std::uint64_t version = manifest["version"].number();
  manifest["version"].expect(version >= layout::kFirstVersion);
  if (version > layout::kLatestVersion) {
    throw NewerFormat(
        fmt::format("it has format {}, and this Bulkhead reads up to {}", version, layout::kLatestVersion));
  }

  Capsule capsule;
  capsule.reason = manifest["reason"].one_of<Reason>(layout::kReasons);
  capsule.what = manifest["what"].text();
  if (manifest.has("time_limit_ms")) {
    capsule.time_limit = std::chrono::milliseconds(manifest["time_limit_ms"].number<std::uint32_t>());
  }
  capsule.device.platform = manifest["device"]["platform"].text();
  capsule.device.name = manifest["device"]["name"].text();
  capsule.device.driver_version = manifest["device"]["driver_version"].text();
  capsule.program = decode_program(manifest["program"], zip);
  if (manifest.has("launch")) LaunchReader(capsule, version, zip).read(manifest["launch"]);
  validate(capsule);
  return capsule;
}

Capsule load(const std::filesystem::path& path) {
  const auto refusal = [&](std::string_view cause, std::string_view cure) {
    return Error(fmt::format("cannot read the capsule {}: {}; {}", path.string(), cause, cure));
  };
  constexpr std::string_view kCheckThePath = "give the path that the report printed";
  constexpr std::string_view kZipAgain = "pack one capsule's folder with `zip -r NEW.capsule FOLDER`";
  const os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // A FIFO must not block us.
  if (!file) throw refusal(std::generic_category().message(errno), kCheckThePath);
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    std::error_code ignored;
    if (std::filesystem::exists(path / layout::kManifest, ignored))
      throw refusal("it has been unpacked", kZipAgain);
    throw refusal("it is not a file", kCheckThePath);
  }
  try {
    return read(file.get());
  } catch (const NewerFormat& error) {
    throw refusal(error.what(), "use a newer Bulkhead");
  } catch (const Wrapped& error) {
    throw refusal(error.what(), "unzip it, and give that file");
  } catch (const Repacked& error) {
    throw refusal(error.what(), "unzip it, and " + std::string(kZipAgain));
  } catch (const Error& error) {
    throw refusal(error.what(), "copy it again, or rerun the program for a new one");
  }
}

}  // namespace bulkhead::capsule
