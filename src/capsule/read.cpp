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
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "capsule/capsule.h"
#include "capsule/format.h"
#include "capsule/layout.h"
#include "capsule/omission.h"
#include "capsule/zip.h"

namespace bulkhead::capsule {
namespace {

class NewerFormat : public Error {
 public:
  using Error::Error;
};

class Wrapped : public Error {
 public:
  using Error::Error;
};

// A value in the manifest. It knows its name for errors, and converts nothing silently.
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

Access decode_access(const Field& owner) { return owner["access"].one_of<Access>(layout::kAccesses); }

Range decode_range(const Field& field) {
  Range range;
  for (const Field& extent : field.items()) range.push_back(extent.number());
  return range;
}

BufferView decode_view(const Field& field) {
  BufferView view{field["buffer"].number()};
  if (field.has("part")) {
    const Field part = field["part"];
    view.part = SubBuffer{part["offset"].number(), part["size"].number(), decode_access(part)};
  }
  return view;
}

Argument decode_argument(const Field& field) {
  const std::string kind = field["kind"].text();
  if (kind == "value") return Value{field["bytes"].hex_bytes()};
  if (kind == "local") return LocalMemory{field["size"].number()};
  if (kind == "null") return NullBuffer{};
  if (kind == "buffer") return decode_view(field);
  if (kind == "image") return ImageView{field["image"].number()};
  field["kind"].expect(kind == "sampler");
  return Sampler{field["normalized"].flag(), field["addressing"].number<std::uint32_t>(),
                 field["filter"].number<std::uint32_t>()};
}

bool is_omitted(const Field& memory, std::uint64_t version) {
  return version >= layout::kVersionWithOmissions && memory.has("omitted") && memory["omitted"].flag();
}

Buffer decode_buffer(const Field& field, std::size_t index, std::uint64_t version, ZipReader& zip) {
  if (is_omitted(field, version))
    return {.access = decode_access(field), .omitted_size = field["size"].number()};
  return {decode_access(field), zip.take(layout::part("buffers", index), kMaxBytes)};
}

Image decode_image(const Field& field, std::size_t index, std::uint64_t version, ZipReader& zip) {
  Image image{.access = decode_access(field),
              .type = field["type"].number<std::uint32_t>(),
              .channel_order = field["channel_order"].number<std::uint32_t>(),
              .channel_type = field["channel_type"].number<std::uint32_t>(),
              .width = field["width"].number(),
              .height = field["height"].number(),
              .depth = field["depth"].number(),
              .layers = field["layers"].number(),
              .omitted = is_omitted(field, version)};
  if (field.has("store")) {
    image.store = decode_view(field["store"]);
    image.row_pitch = field["row_pitch"].number();
  } else if (!image.omitted) {
    image.contents = zip.take(layout::part("images", index), kMaxBytes);
  }
  return image;
}

Unit decode_unit(const Field& field, std::size_t index, ZipReader& zip) {
  Unit unit;
  unit.form = field["form"].one_of<Form>(layout::kForms);
  unit.code = zip.take(layout::part("units", index), kMaxBytes);
  unit.options = field["options"].text();
  for (const Field& folder : field["include_folders"].items()) unit.include_folders.push_back(folder.text());
  for (const Field& constant : field["constants"].items()) {
    unit.constants.push_back({constant["id"].number<std::uint32_t>(), constant["bytes"].hex_bytes()});
  }
  return unit;
}

Program decode_program(const Field& field, ZipReader& zip) {
  Program program;
  for (const Field& unit : field["units"].items()) {
    program.units.push_back(decode_unit(unit, program.units.size(), zip));
  }
  for (const Field& path : field["headers"].items()) {
    std::string text = zip.take(layout::part("headers", program.headers.size()), kMaxBytes);
    program.headers.push_back({path.text(), std::move(text)});
  }
  if (field.has("link_options")) program.link_options = field["link_options"].text();
  return program;
}

Launch decode_launch(const Field& field, std::uint64_t version, ZipReader& zip) {
  Launch launch;
  launch.kernel = field["kernel"].text();
  launch.global = decode_range(field["global"]);
  launch.local = decode_range(field["local"]);
  launch.offset = decode_range(field["offset"]);
  for (const Field& argument : field["arguments"].items())
    launch.arguments.push_back(decode_argument(argument));
  for (const Field& buffer : field["buffers"].items()) {
    launch.buffers.push_back(decode_buffer(buffer, launch.buffers.size(), version, zip));
  }
  for (const Field& image : field["images"].items()) {
    launch.images.push_back(decode_image(image, launch.images.size(), version, zip));
  }
  if (!omitted_from(launch).empty() && field.has("omitted_because"))
    launch.omitted_because = field["omitted_because"].text();
  return launch;
}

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
  if (manifest.has("launch")) capsule.launch = decode_launch(manifest["launch"], version, zip);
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
