#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/key.h"
#include "state/recipe.h"

namespace bulkhead::worker {

// What following a recipe would read now, besides the recipe itself.
struct BuildInputs {
  // `identity` is that of the context's devices, for the key.
  BuildInputs(const state::Recipe& recipe, std::span<const std::string> identity);

  // Completes `headers` with the files that Clang has read.
  void add_files(const std::vector<state::Header>& files, bool any_named_in_full);
  // Whether a build now would read what an earlier one did.
  bool are_as(const std::vector<state::Header>& earlier) const;

  bool lacks_only_includes = true;  // If not `known`: whether the options and variables leave no other doubt.
  bool known = true;                // Whether `headers` is all of it.
  bool has_includes = false;
  bool has_changed_variables = false;  // See changed_driver_variables().
  bool can_be_relocated = true;        // Whether the headers would be found in a RestoredHeaders.
  std::vector<state::Header> headers;
  std::optional<cache::Key> key;  // Nothing if it cannot be cached.
};

// Errs towards yes.
bool may_print(const state::Recipe& recipe, const BuildInputs& inputs);

// A temporary copy of the headers that an earlier build read, for when those on disk have changed since.
class RestoredHeaders {
 public:
  explicit RestoredHeaders(const std::vector<state::Header>& headers);
  RestoredHeaders(const RestoredHeaders&) = delete;
  RestoredHeaders& operator=(const RestoredHeaders&) = delete;
  ~RestoredHeaders();

  // The step, with its directory and include folders in the copy.
  state::BuildStep relocate(state::BuildStep step) const;

 private:
  std::filesystem::path copy_of(const std::filesystem::path& absolute) const;

  std::filesystem::path root_;
};

}  // namespace bulkhead::worker
