#include "frontend/observers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "frontend/access.h"
#include "frontend/arithmetic.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/prelude.h"
#include "frontend/program_facts.h"
#include "frontend/syntax.h"
#include "frontend/unset_writer.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/shadow.h"

namespace bulkhead::frontend {
namespace {

using Role = checks::Site::Role;

constexpr std::uint64_t kWidestInlineMark = 64;

bool may_be_global(const Access& access, const FunctionScope& scope) {
  const std::string memory = scope.provenance.memory_reached_by(access);
  return memory == "global" || memory == "generic";
}

bool may_be_in_buffer(const Access& access, const FunctionScope& scope) {
  return access.pointer != nullptr &&
         (may_be_global(access, scope) || scope.provenance.memory_reached_by(access) == "constant");
}

bool may_have_shadow(const Access& access, const FunctionScope& scope) {
  return scope.tables.observed().init && may_be_in_buffer(access, scope);
}

bool may_race(const Access& access, const FunctionScope& scope) {
  return scope.tables.follows_races() &&
         (may_be_global(access, scope) || scope.provenance.memory_reached_by(access) == "local");
}

// Whether the floats that it reads come from outside the launch's arithmetic.
bool loads_floats(const Access& access, const clang::Expr& place, const FunctionScope& scope) {
  const auto* member = llvm::dyn_cast<clang::MemberExpr>(place.IgnoreParens());
  const bool is_punned = (member != nullptr && member->getBase()->getType()->isUnionType()) ||
                         (access.pointer != nullptr &&
                          llvm::isa<clang::ExplicitCastExpr>(access.pointer->IgnoreParenImpCasts()));
  return scope.tables.observed().nan && (may_be_global(access, scope) || is_punned ||
                                         (scope.provenance.memory_reached_by(access) == "constant" &&
                                          (access.pointer != nullptr || !access.indexes.empty())));
}

// For a generic pointer, the object tells.
std::string only_if_global(const Access& access, const FunctionScope& scope) {
  return scope.provenance.memory_reached_by(access) == "generic"
             ? fmt::format("__bh_is_global({}) && ", bounds_of(access, scope).object)
             : "";
}

// Enters the access in the history. `value` is empty unless it is a store of a known value.
std::string touch(const Observation& observation, const std::string& value, clang::QualType type,
                  const FunctionScope& scope) {
  const EvaluatedAccess& evaluated = observation.evaluated;
  const Access& access = evaluated.access;
  if (!may_race(access, scope) || observation.is_visited) return "";
  const Bounds bounds = bounds_of(access, scope);
  return fmt::format(
      "__bh_own(touch)(__bh, {}, {}, {}, {}, {}, 0, {}); ", site_of(evaluated, Role::kRace, scope),
      scope.program.hand_overs.how(access, observation.maker), bounds.object, offset_of(evaluated, bounds),
      access.width, value.empty() || access.also_reads || access.is_atomic ? "0" : hash_of(value, type));
}

std::string mark_written(const EvaluatedAccess& evaluated, const FunctionScope& scope) {
  using checks::shadow::kWord;
  const Access& access = evaluated.access;
  if (!may_have_shadow(access, scope)) return "";
  const Bounds bounds = bounds_of(access, scope);
  const bool has_whole_words = access.granule() % kWord == 0 && access.width <= kWidestInlineMark;
  return fmt::format("__bh_own({})(__bh, {}, {}, {}); ", has_whole_words ? "mark_words" : "mark_bytes",
                     bounds.object, offset_of(evaluated, bounds),
                     has_whole_words ? access.width / kWord : access.width);
}

}  // namespace

std::string hash_of(const std::string& value, clang::QualType type) {
  // A vector of three has room for a fourth lane, which may hold anything.
  const auto* vector = type->getAs<clang::VectorType>();
  return fmt::format("__bh_hash({0}, sizeof({0}){1})", value,
                     vector != nullptr && vector->getNumElements() == 3 ? " / 4 * 3" : "");
}

std::string permit(const EvaluatedAccess& evaluated, const FunctionScope& scope) {
  const Access& access = evaluated.access;
  if (!may_be_in_buffer(access, scope)) return "";
  const auto one = [&](int is_write) {
    return fmt::format("__bh_own(permit)(__bh, {}, {}, {}); ", site_of(evaluated, Role::kForbidden, scope),
                       bounds_of(access, scope).object, is_write);
  };
  return (access.is_read() ? one(0) : "") + (access.is_write ? one(1) : "");
}

bool is_visited(const Access& access, const FunctionScope& scope) {
  return scope.tables.is_thorough() && access.pointer != nullptr &&
         memory_of(access.root_type()) == "global" && !access.is_write && access.member_arrays.empty();
}

std::string visit(const Observation& observation, const FunctionScope& scope) {
  const EvaluatedAccess& evaluated = observation.evaluated;
  const auto site = [&](bool is_wanted, Role role) {
    return is_wanted ? site_of(evaluated, role, scope) : 0;
  };
  return condition_for(evaluated, scope,
                       fmt::format("__bh_own(visit)(__bh, {}, {}, {}, {}, ", site(true, Role::kForbidden),
                                   site(scope.tables.follows_races(), Role::kRace),
                                   site(scope.tables.observed().init, Role::kInit),
                                   scope.program.hand_overs.how(evaluated.access, observation.maker) |
                                       (observation.is_copied ? kCopied : 0)));
}

bool is_observed(const Access& access, const clang::Expr& place, clang::QualType type,
                 const FunctionScope& scope) {
  return may_be_in_buffer(access, scope) || may_race(access, scope) ||
         (scope.tables.follows_unset() &&
          (scope.program.unset.is_followed(access) || may_be_global(access, scope) ||
           std::ranges::any_of(
               access.indexes,
               [&](const Access::Index& index) { return scope.program.unset.may_be_unset(index.value); }))) ||
         (loads_floats(access, place, scope) && !nan_test("x", type, scope).empty());
}

std::string before_read(const Observation& observation, const FunctionScope& scope) {
  const EvaluatedAccess& evaluated = observation.evaluated;
  const Access& access = evaluated.access;
  std::string steps = (access.is_write ? "" : touch(observation, "", {}, scope)) +
                      read_unset(evaluated, observation.maker, scope);
  if (!may_have_shadow(access, scope) || observation.is_visited) return steps;
  const Bounds bounds = bounds_of(access, scope);
  return steps + fmt::format("__bh_own(need_written)(__bh, {}, {}, {}, {}, {}, {}); ",
                             site_of(evaluated, Role::kInit, scope), bounds.object,
                             offset_of(evaluated, bounds), access.width, bounds.size,
                             observation.is_copied ? 1 : 0);
}

std::string after_read(const Observation& observation, const std::string& value, clang::QualType type,
                       const FunctionScope& scope) {
  const Access& access = observation.evaluated.access;
  const std::string test = nan_test(value, type, scope);
  if (test.empty() || !loads_floats(access, *observation.evaluated.place, scope)) return "";
  const bool is_punned =
      access.pointer != nullptr && llvm::isa<clang::ExplicitCastExpr>(access.pointer->IgnoreParenImpCasts());
  return fmt::format("__bh_own(loaded)(__bh, {}{}); ", is_punned ? "" : only_if_global(access, scope), test);
}

std::string after_write(const Observation& observation, const std::string& value, clang::QualType type,
                        const FunctionScope& scope) {
  const EvaluatedAccess& evaluated = observation.evaluated;
  const Access& access = evaluated.access;
  std::string steps = touch(observation, value, type, scope) +
                      write_unset(evaluated, observation.maker, observation.stored, scope) +
                      mark_written(evaluated, scope);
  // A structure may have members that nothing has set.
  const std::string test = !may_be_global(access, scope) || value.empty() ? "" : nan_test(value, type, scope);
  if (test.empty()) return steps;
  const Bounds bounds = bounds_of(access, scope);
  return steps + fmt::format("__bh_own(stored)(__bh, {}{}{}, {}, {}, {}, {}); ",
                             only_if_global(access, scope), test,
                             type->isRecordType() ? " && __bh->nan_origin != 0" : "",
                             site_of(evaluated, Role::kNanStore, scope), bounds.object,
                             offset_of(evaluated, bounds), bounds.size);
}

}  // namespace bulkhead::frontend
