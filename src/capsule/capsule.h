#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"

// One launch or one build, with all that is needed to run it again anywhere.
namespace bulkhead::capsule {

// The most that a capsule holds of buffers and images: 1 GiB, and room for small ones beside that.
inline constexpr std::uint64_t kMaxContentsBytes = std::uint64_t{1024 + 64} << 20;

// The most that a capsule may hold, all its parts together.
inline constexpr std::uint64_t kMaxBytes = std::uint64_t{1024 + 256} << 20;

// No device has a buffer or an image this large, and the sizes in a manifest cannot add up to an overflow.
inline constexpr std::uint64_t kMaxObjectBytes = std::uint64_t{1} << 44;

// Thrown when a capsule cannot be made, read or written. Its text is one line for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Reason : std::uint8_t { kFault, kTimeout, kOverflow, kNoFault };

// Names the device and driver that a capsule was made on.
struct Device {
  std::string platform;
  std::string name;
  std::string driver_version;
  bool operator==(const Device&) const = default;
};

// A build finds a capsule's headers in this folder of its working directory.
inline constexpr std::string_view kHeaderFolder = "include";

// A unit is a recipe for one device: what one clCreateProgramWith* call was given, and one step. Its include
// folders are among the program's headers, in the order of search.
state::Recipe make_unit(state::Recipe::Origin origin, std::string code, std::string options = {},
                        std::vector<std::string> include_folders = {});
const std::string& code_of(const state::Recipe& unit);
const std::vector<std::string>& include_folders_of(const state::Recipe& unit);
// Its options, after a -I for each of its include folders.
std::string options_with_headers(const state::Recipe& unit);

// A capsule's program: the units that it is built from, and the headers that they include.
struct Program {
  // Builds the only unit, or with `link_options` compiles each and links them. Throws Error.
  static Program of(std::vector<state::Recipe> units, std::optional<std::string> link_options = {},
                    std::vector<state::Header> headers = {});

  bool is_linked() const { return recipe.origin == state::Recipe::Origin::kLink; }
  std::span<state::Recipe> units() { return is_linked() ? recipe.inputs : std::span(&recipe, 1); }
  std::span<const state::Recipe> units() const { return is_linked() ? recipe.inputs : std::span(&recipe, 1); }
  // "kernel.cl" for the only unit of source, "kernel-2.cl" for the second of several, and so on.
  std::string file_name_of_unit(std::size_t index) const;

  state::Recipe recipe;                // A unit, or a link of units.
  std::vector<state::Header> headers;  // By their paths in kHeaderFolder.
};

// The bytes that a memory object sees, in the buffer or image that has them.
struct View {
  state::Id owner = state::Id::kNone;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// A saved launch or build, with the program and data that it needs to run again on any device.
struct Capsule {
  // Gives the record the next id, and returns that.
  state::Id add(state::Record record, std::shared_ptr<const state::Blob> contents = nullptr);
  // Throws Error if there is none.
  const state::Object& object(state::Id id) const;

  // In the order in which files, checksums and Oclgrind number them.
  std::vector<state::Id> buffers() const;
  std::vector<state::Id> images() const;
  // The buffers, and then the images that are not made from one.
  std::vector<state::Id> memories() const;

  // What a memory object takes on a device, whether or not its contents are here.
  std::uint64_t size_of(state::Id memory) const;
  std::uint64_t size_of(const std::vector<state::Id>& memories) const;
  View view_of(state::Id memory) const;
  // CL_MEM_READ_WRITE, CL_MEM_READ_ONLY or CL_MEM_WRITE_ONLY, which it may have from its parent.
  cl_mem_flags access_of(state::Id memory) const;

  Reason reason = Reason::kFault;
  std::string what;                                     // As the report said it.
  std::optional<std::chrono::milliseconds> time_limit;  // The one that was missed.
  Device device;
  Program program;

  std::optional<state::Launch> launch;  // Absent if the build itself failed, and the rest is then empty.
  std::string kernel;
  state::Context context;       // What the arguments use, as it was before. Null contents are omitted,
  std::string omitted_because;  // and this says why.
};

// The buffer, sub-buffer or image that an argument names, if any.
inline state::Id memory_of(const state::Argument& argument) {
  return argument.form == state::Argument::Form::kMemory ? argument.object : state::Id::kNone;
}

// Throws Error unless every index, region and size is consistent and every path is contained.
// What passes may be used with no further checks.
void validate(const Capsule& capsule);

// FNV-1a, which an exported reproducer can compute too. `sum` is that of the bytes before these.
inline constexpr std::uint64_t kChecksumOfNothing = 0xcbf29ce484222325;
std::uint64_t checksum_of(std::string_view contents, std::uint64_t sum = kChecksumOfNothing);

}  // namespace bulkhead::capsule
