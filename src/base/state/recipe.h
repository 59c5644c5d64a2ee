#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/state/fields.h"

namespace bulkhead::state {

// A header that a build gets by name and text, as clCompileProgram's embedded headers are given.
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
  // How the program's environment then differed from a new worker's: NAME=VALUE, or NAME alone for a variable
  // that was unset.
  std::vector<std::string> environment_changes;
  BULKHEAD_FIELDS(action, devices, has_options, options, headers, directory, environment_changes)
};

// A place where a driver may look for an included file, and what a build found there.
struct IncludedFile {
  std::string name;                 // As the build spells it: absolute, or relative to the build's directory.
  std::optional<std::string> text;  // Nothing if no file was there.
  bool operator==(const IncludedFile&) const = default;
  BULKHEAD_FIELDS(name, text)
};

// What one compilation read, besides its source and options.
struct Inputs {
  std::string directory;
  std::vector<IncludedFile> files;
  std::string date;  // As __DATE__ spells it, if that is used.

  bool is_complete = false;     // False if the build may depend on something else too, such as __TIME__.
  bool all_are_found = true;    // False if a name matched no file. It may be unused, or the driver's own.
  bool can_be_expanded = true;  // Whether Clang would choose the same files among these as the driver did.

  // The include folders that supplied a file, in the order of search. "" is the build's directory.
  std::vector<std::string> used_folders;
  std::vector<std::string> absolute_names;  // The files that a directive named by an absolute path.
  std::vector<std::string> tested_macros;   // Macros that the source tests, and only the driver knows.
  BULKHEAD_FIELDS(directory, files, date, is_complete, all_are_found, can_be_expanded, used_folders,
                  absolute_names, tested_macros)
};

// What the first build of a recipe records, so that another worker can make the same program.
struct BuildRecord {
  enum class Basis : std::uint8_t {
    kUnbuilt,
    kSource,   // Follow the steps, with `inputs` in place of the files on disk.
    kBinary,   // Load `binary`.
    kUnsaved,  // Only the binary would do, and fetching it would have kept the program waiting.
  };

  Basis basis = Basis::kUnbuilt;
  std::vector<Inputs> inputs;  // One for each step, if the recipe has source.
  Bytes binary;                // In the worker's own format.
  bool is_stateless = false;   // The build itself showed that there are no program-scope variables.
  BULKHEAD_FIELDS(basis, inputs, binary, is_stateless)
};

// Everything needed to make one program: its source or binaries, and the builds applied to it. Building never
// changes a real program. It makes a new one from a longer recipe, so commands already sent keep their
// meaning.
struct Recipe {
  enum class Origin : std::uint8_t { kSource, kBinaries, kIl, kBuiltIn, kLink };
  Id id = Id::kNone;
  Origin origin = Origin::kSource;
  Bytes text;  // Source, IL, or the names of built-in kernels.
  std::vector<DeviceIndex> devices;
  std::vector<Bytes> binaries;
  std::vector<Recipe> inputs;  // The programs that the first step links. A worker reuses those that it has.
  std::map<cl_uint, Bytes> constants;
  std::vector<BuildStep> steps;
  BuildRecord record;
  BULKHEAD_FIELDS(id, origin, text, devices, binaries, inputs, constants, steps, record)
};

}  // namespace bulkhead::state
