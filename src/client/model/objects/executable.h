#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "client/model/base/ref.h"
#include "client/model/objects/object.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

// Stands for a real program in the worker: the result, good or bad, of following one recipe. It never
// changes.
class Executable : public Resource {
 public:
  struct Outcome {
    Ref<Executable> executable;  // Null if the driver made nothing.
    cl_int status = CL_SUCCESS;
    std::vector<cl_int> binary_statuses;
  };

  // Throws Error if the context is lost, or CompilerFault.
  static Outcome create(Compartment& compartment, state::Recipe recipe);

  ~Executable() override;

  const state::Recipe& recipe() const { return std::get<state::ProgramRecord>(record()).recipe; }

  // The same for every build of that source with those options.
  std::uint64_t source_hash() const;

  // From now on, another worker makes it from this.
  void adopt_binary(state::Bytes binary);

  // Asks about this program, or about `kernel`, which is one of its. Works on a lost context too.
  wire::Answer ask(const wire::Query& query, const Resource* kernel = nullptr);

  // One for each device, empty where there is none. They are fetched once, because another worker may give
  // larger ones than the program has made room for. Throws Error.
  const std::vector<state::Bytes>& binaries();

 private:
  explicit Executable(Compartment& compartment) : Resource(compartment) {}

  wire::Reply ask_another_worker(const wire::Query& query, const Resource* kernel);

  std::optional<std::vector<state::Bytes>> binaries_;
  mutable std::optional<std::uint64_t> source_hash_;
};

// Stands for a real kernel in the worker, which all the client's kernels of one name share.
class KernelEntry : public Resource {
 public:
  static Ref<KernelEntry> create(Executable& executable, const std::string& name);
  ~KernelEntry() override { remove_from_list(); }

  Executable& executable() const { return *executable_; }
  const std::string& name() const { return std::get<state::KernelRecord>(record()).name; }
  const wire::KernelFacts& facts() const { return facts_; }

  // Null if nothing is known. It waits for Clang if need be, so it is not for a common path. Throws Error.
  const state::KernelBehaviour* await_behaviour();

  // What takes_object() has found out, by index.
  std::map<cl_uint, bool>& object_parameters() { return object_parameters_; }

  // Throws the driver's error, unless it has accepted an argument of that shape before.
  void try_argument(cl_uint index, const state::Argument& argument, std::uint64_t shape);

 private:
  explicit KernelEntry(Executable& executable)
      : Resource(executable.compartment()), executable_(&executable) {}

  Ref<Executable> executable_;
  wire::KernelFacts facts_;
  std::map<cl_uint, bool> object_parameters_;
  std::vector<std::vector<std::uint64_t>> accepted_;  // By index.
};

}  // namespace bulkhead::model
