#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "state/fields.h"

namespace bulkhead::state {

struct Header {
  std::string name;
  std::string source;
  bool operator==(const Header&) const = default;
  BULKHEAD_FIELDS(name, source)
};

// One call of clBuildProgram, clCompileProgram or clLinkProgram.
struct BuildStep {
  enum class Action : std::uint8_t { kBuild, kCompile, kLink };
  Action action = Action::kBuild;
  std::vector<DeviceIndex> devices;  // Empty for all.
  bool has_options = false;          // Some drivers treat null and "" differently.
  std::string options;
  std::vector<Header> headers;
  std::string directory;  // The program's working directory at the time.
  // How its environment then differed from a new worker's: NAME=VALUE, or NAME alone for one that was unset.
  std::vector<std::string> environment_changes;
  BULKHEAD_FIELDS(action, devices, has_options, options, headers, directory, environment_changes)
};

// What the first build of a recipe leaves, so that another worker can make the same program.
struct BuildRecord {
  enum class Basis : std::uint8_t {
    kUnbuilt,
    kSource,             // Follow the steps, with `headers` in place of the files on disk.
    kSourceIfStateless,  // The same, but only its binary can show that it has no program-scope variables.
    kBinary,             // Load `binary`.
    kUnsaved,            // It takes the binary, which would have cost too much to ask for.
  };

  // Whether SaveProgram must succeed before the program can be relied on to come back.
  bool needs_saving() const {
    return basis == Basis::kSourceIfStateless || basis == Basis::kUnsaved ||
           (!can_relocate_headers && !headers.empty());
  }

  Basis basis = Basis::kUnbuilt;
  std::vector<Header> headers;  // By absolute path.
  Bytes binary;                 // In the worker's own format.
  bool can_relocate_headers =
      true;  // False if the build would not find copies, as with an absolute #include.
  BULKHEAD_FIELDS(basis, headers, binary, can_relocate_headers)
};

// All that it takes to make one program. Building never changes a real program: it makes a new one from a
// longer recipe, so commands already sent keep their meaning.
struct Recipe {
  enum class Origin : std::uint8_t { kSource, kBinaries, kIl, kBuiltIn, kLink };
  Id id = Id::kNone;
  Origin origin = Origin::kSource;
  Bytes text;  // Source, IL, or the names of built-in kernels.
  std::vector<DeviceIndex> devices;
  std::vector<Bytes> binaries;
  std::vector<Recipe> inputs;  // What the first step links. A worker that has their ids uses those.
  std::map<cl_uint, Bytes> constants;
  std::vector<BuildStep> steps;
  BuildRecord record;
  BULKHEAD_FIELDS(id, origin, text, devices, binaries, inputs, constants, steps, record)
};

}  // namespace bulkhead::state
