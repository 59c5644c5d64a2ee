#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <cstddef>
#include "base/report/finding.h"
#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/checks/outline.h"
#include "protocol/wire/notices.h"

namespace bulkhead::checks {

// What the front end, a program of its own that holds Clang, is asked and answers.

constexpr std::size_t kMostMessageBytes = std::size_t{1} << 30;

// A question for the driver's compiler is a macro's name, or a test such as "__has_builtin(name)". A
// compiler's own macros cannot all stand alone, so this precedes their names, and the answer is "1" if they
// exist.
constexpr const char* kWhetherDefined = "defined ";
// This begins a test that works only in an #if. Its answer is "1" if it holds.
constexpr const char* kWhetherFound = "__has_include(";

// Checked source has only one kernel if this macro is defined, as that kernel's position in the Analysis.
constexpr const char* kSelectedKernel = "__BH_KERNEL";
// If this one is defined, it tests no bounds, flags or shadows.
constexpr const char* kLeanForm = "__BH_LEAN";

// One compilation of OpenCL C.
struct Unit {
  std::string name;  // What reports call its source.
  std::string source;
  std::string options;
  std::string driver_options;  // From the driver's environment variables.
  std::string directory;
  std::vector<state::Header> embedded_headers;
  state::Inputs saved;  // Its files and its date stand in for today's.
  // The driver's answers to questions: the text of each, or nothing if its macro is not defined.
  std::map<std::string, std::optional<std::string>> macros;
  BULKHEAD_FIELDS(name, source, options, driver_options, directory, embedded_headers, saved, macros)
};

// How far to go.
enum class Wanted : std::uint8_t {
  kInputs,     // Of one unit.
  kExpansion,  // The sources, with their own macros and includes expanded.
  kBehaviour,
  kKernels,
  kChecks
};

// What checked kernels look for beside bad accesses.
struct Observed {
  bool init = false;
  bool race = false;
  bool nan = false;
  BULKHEAD_FIELDS(init, race, nan)

  bool any() const { return init || race || nan; }
  // Races and unset values cost too much to look for in every launch, so they get a build of their own.
  bool needs_thorough_form() const { return init || race; }
};

// A request to the front end: the units to read, and what to find out about them.
struct Job {
  std::vector<Unit> units;  // Several are linked.
  std::uint32_t address_bits = 64;
  bool joins_after_barriers = false;  // For drivers::kMishandlesBranchesAfterBarriers.
  bool inlines_users_of_ids = false;  // For drivers::kInlinesUsersOfIds.
  bool splits_warps = false;          // For drivers::kSplitsWarpsAtAtomics.
  bool can_ask = true;  // If not, a macro that the job does not answer is taken to be undefined.
  Wanted wanted = Wanted::kChecks;
  Observed observed;
  BULKHEAD_FIELDS(units, address_bits, joins_after_barriers, inlines_users_of_ids, splits_warps, can_ask,
                  wanted, observed)
};

// A place in the source that has a check of one kind.
struct Site {
  enum class Role : std::uint8_t {
    kBounds,
    kForbidden,  // An access that the buffer's flags may forbid.
    kPixel,
    kImageFormat,
    kSampler,
    kInit,
    kUnsetRead,      // Of local or private memory.
    kUnsetVariable,  // The declaration of a variable with no value.
    kUse,            // Where an unset value has an effect.
    kNanStore,
    kNanOrigin,
    kNanTest,
    kDivision,
    kConversion,
    kRace,
    kCollective,  // A call that all work-items of a group must make.
    kArguments,   // Of such a call.
    kUnwaited,
    kEvent,
    kGap,  // Where a kernel says what it could not judge.
  };

  report::Place place;
  bool is_write = false;
  std::string memory;
  std::string int_index;  // Its index, if that is computed in 32 bits and may overflow them.
  Role role = Role::kBounds;
  // The function, variable or type that a report names. For kNanOrigin it has {} for each operand that is
  // noted: "pow({}, {})".
  std::string name;
  BULKHEAD_FIELDS(place, is_write, memory, int_index, role, name)
};

// What a pointer may point into: a kernel's argument, a variable, or an array in a structure. An image
// argument is one too.
struct Object {
  static constexpr std::uint32_t kUnknown = 0;
  static constexpr std::uint32_t kNull = 1;

  std::string name;
  std::string memory;
  std::uint64_t element_size = 1;
  std::uint64_t size = 0;        // Of a variable.
  std::uint64_t row_length = 0;  // Of an array of arrays.
  BULKHEAD_FIELDS(name, memory, element_size, size, row_length)
};

// What the front end has found out about one kernel.
//
// The checked form of a kernel takes these after its own arguments:
//
// - the FaultLog, the launch's number, and masks of the pointers that must not be read and not be written;
// - for each pointer, the bytes of its allocation that lie before it, and that allocation's size. Under
//   Observed::init its shadow and its offset there follow;
// - for each sampler, in its place among the pointers, its SamplerBits;
// - in the thorough form, a HistoryPlan and the history.
struct Kernel {
  // On a driver whose warps the thorough form splits. See frontend/warps.h.
  enum class Warps : std::uint8_t { kMaySplit, kKeptTogether, kRuleOutThoroughForm };

  std::string name;
  std::vector<wire::Parameter> parameters;
  std::uint64_t private_bytes = 0;             // With the functions that it calls.
  std::uint64_t local_bytes = 0;               // Without its arguments.
  std::string unchecked;                       // Something in it that is not checked, if anything.
  std::vector<std::uint32_t> objects;          // For each parameter. Object::kUnknown if it is none.
  std::vector<std::uint32_t> local_variables;  // Objects too.
  // For each parameter, a number of bytes that divides the offset and width of every access through it.
  std::vector<std::uint64_t> granules;
  bool synchronises_sub_groups = false;  // Or has inline assembly, which may.
  bool may_wait_for_others = true;       // For other work-items, through atomics or volatile memory.
  bool is_long = false;  // One of its functions has so many accesses that a compiler would take minutes over
                         // their checks.
  Warps warps = Warps::kMaySplit;
  BULKHEAD_FIELDS(name, parameters, private_bytes, local_bytes, unchecked, objects, local_variables, granules,
                  synchronises_sub_groups, may_wait_for_others, is_long, warps)
};

// A sampler's settings, as Clang's CLK_ constants have them.
enum SamplerBits : std::uint8_t {
  kNormalized = 1,
  kAddressing = 14,  // In steps of two: none, clamp to edge, clamp, repeat, mirrored repeat.
  kLinear = 32,
};

// The front end's answer to a Job.
struct Analysis {
  // For each unit, macros that it tests and the job does not answer. If there are any, nothing else is filled
  // in.
  std::vector<std::vector<std::string>> questions;
  state::Inputs inputs;
  state::Behaviour behaviour;        // Even with an error, if the tokens are known.
  std::string error;                 // Why the rest is missing.
  bool may_miss_branch = false;      // The driver may have compiled an #if branch that Clang has skipped.
  bool has_variables = true;         // At program scope, which kernels may change.
  std::vector<std::string> sources;  // For kExpansion and kChecks.
  std::vector<std::string> thorough_sources;
  std::uint64_t local_granule = 1;              // As Kernel::granules, for all local memory.
  std::vector<std::uint32_t> global_variables;  // Among the objects.
  Outline outline;
  std::uint32_t first_key = 0;  // The FaultLog knows a site by this plus its position.
  std::vector<Site> sites;
  std::vector<Object> objects;
  std::vector<Kernel> kernels;
  Observed observed;
  std::vector<report::Place> lines;  // For kChecks: each line that has a token, in order.
  BULKHEAD_FIELDS(questions, inputs, behaviour, error, may_miss_branch, has_variables, sources,
                  thorough_sources, local_granule, global_variables, outline, first_key, sites, objects,
                  kernels, observed, lines)

  // Null if there is none.
  const Kernel* kernel(const std::string& name) const {
    const auto found = std::ranges::find(kernels, name, &Kernel::name);
    return found != kernels.end() ? &*found : nullptr;
  }
};

}  // namespace bulkhead::checks
