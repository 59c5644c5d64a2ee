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
};

// A request to the front end: the units to read, and what to find out about them.
struct Job {
  std::vector<Unit> units;  // Several are linked.
  std::uint32_t address_bits = 64;
  bool joins_after_barriers = false;  // For drivers::kMishandlesBranchesAfterBarriers.
  bool can_ask = true;  // If not, a macro that the job does not answer is taken to be undefined.
  Wanted wanted = Wanted::kChecks;
  Observed observed;
  BULKHEAD_FIELDS(units, address_bits, joins_after_barriers, can_ask, wanted, observed)
};

// A place in the source that has a check of one kind.
struct Site {
  enum class Role : std::uint8_t {
    kBounds,
    kInit,
    kNanStore,
    kNanOrigin,
    // The rest are for an AccessTrace.
    kRead,
    kWrite,
    kBarrier,
    kBranch,  // The condition of a statement that has a barrier in it.
    kExit,    // The condition of a `return` that comes before a barrier.
  };

  report::Place place;
  bool is_write = false;
  std::string memory;

  std::string int_index;  // Its index, if that is computed in 32 bits and may overflow them.
  Role role = Role::kBounds;
  std::uint64_t width = 0;  // In bytes.
  bool is_atomic = false;
  std::string operation;  // For kNanOrigin, with {} for each operand that is noted: "pow({}, {})".
  BULKHEAD_FIELDS(place, is_write, memory, int_index, role, width, is_atomic, operation)
};

// What a pointer may point into: a kernel's argument, a variable, or an array in a structure.
struct Object {
  static constexpr std::uint32_t kUnknown = 0;
  static constexpr std::uint32_t kNull = 1;

  std::string name;
  std::string memory;
  std::uint64_t element_size = 1;
  BULKHEAD_FIELDS(name, memory, element_size)
};

// What the front end has found out about one kernel.
//
// The checked form of a kernel takes these after its own arguments: the FaultLog and the launch's number, and
// then for each pointer the bytes of its allocation that lie before it, and that allocation's size. Under
// Observed::init each pointer then has its shadow and its offset there. Under Observed::race, an AccessTrace
// and a mask of the pointers to leave out of it come last.
struct Kernel {
  std::string name;
  std::vector<wire::Parameter> parameters;
  std::uint64_t private_bytes = 0;  // With the functions that it calls.
  std::uint64_t local_bytes = 0;    // Without its arguments.
  std::string unchecked;            // Something in it that takes a pointer and is not checked, if anything.
  std::uint32_t first_object = 0;   // Its pointers that have names are the objects from this one on.
  bool synchronises_sub_groups = false;  // Or has inline assembly, which may.
  bool may_wait_for_others = true;       // For other work-items, through atomics or volatile memory.
  BULKHEAD_FIELDS(name, parameters, private_bytes, local_bytes, unchecked, first_object,
                  synchronises_sub_groups, may_wait_for_others)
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
  std::uint32_t first_key = 0;       // The FaultLog knows a site by this plus its position.
  std::vector<Site> sites;
  std::vector<Object> objects;
  std::vector<Kernel> kernels;
  Observed observed;
  BULKHEAD_FIELDS(questions, inputs, behaviour, error, may_miss_branch, has_variables, sources, first_key,
                  sites, objects, kernels, observed)

  // Null if there is none.
  const Kernel* kernel(const std::string& name) const {
    const auto found = std::ranges::find(kernels, name, &Kernel::name);
    return found != kernels.end() ? &*found : nullptr;
  }
};

}  // namespace bulkhead::checks
