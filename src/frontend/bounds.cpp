#include "frontend/bounds.h"

#include <fmt/format.h>
#include <cstdint>
#include <string>

#include "frontend/provenance.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

Bounds numbered(const std::string& suffix, bool follows_unset) {
  return {"__bh_start" + suffix, "__bh_size" + suffix, "__bh_object" + suffix,
          follows_unset ? "__bh_unset" + suffix : ""};
}

bool has_mask(const Bounds& bounds, clang::QualType pointer) {
  const std::string memory = memory_of(pointer->getPointeeType());
  return !bounds.unset.empty() && (memory == "private" || memory == "generic");
}

}  // namespace

std::string Bounds::declared(clang::QualType pointer, const char* separator) const {
  return fmt::format("{0} {2}{1} ulong {3}{1} uint {4}", byte_pointer_to(pointer->getPointeeType()),
                     separator, start, size, object) +
         (has_mask(*this, pointer) ? fmt::format("{} ulong* {}", separator, unset) : "");
}

std::string Bounds::passed(clang::QualType pointer) const {
  return fmt::format("({})({}), {}, {}", byte_pointer_to(pointer->getPointeeType()), start, size, object) +
         (has_mask(*this, pointer) ? ", " + unset : "");
}

std::string Bounds::assigned(clang::QualType pointer, const Bounds& other) const {
  return fmt::format("{} = ({})({}), {} = {}, {} = {};", start, byte_pointer_to(pointer->getPointeeType()),
                     other.start, size, other.size, object, other.object) +
         (has_mask(*this, pointer) ? fmt::format(" {} = {};", unset, other.unset) : "");
}

Bounds HiddenVariables::held_for(const void* owner, clang::QualType pointer) {
  const auto [entry, is_new] =
      held_.try_emplace(owner, numbered(std::to_string(held_.size()), tables_.follows_unset()));
  if (!is_new) return entry->second;
  declarations_ += entry->second.declared(pointer, " = 0;") + " = 0; ";
  // It may yet be converted to a generic pointer, which has a mask.
  if (tables_.follows_unset() && !has_mask(entry->second, pointer)) entry->second.unset = "0";
  return entry->second;
}

Bounds HiddenVariables::of_tracked(const clang::VarDecl& pointer) {
  return held_for(&pointer, pointer.getType());
}

std::string HiddenVariables::named(const void* owner, const std::string& declaration) {
  const auto [entry, is_new] =
      named_.try_emplace({owner, declaration}, fmt::format("__bh_held{}", named_.size()));
  if (is_new) declarations_ += fmt::format(fmt::runtime(declaration), entry->second) + "; ";
  return entry->second;
}

Bounds HiddenVariables::of_object(const clang::VarDecl& variable) {
  const std::uint64_t size = size_of(variable.getType(), variable.getASTContext());
  std::string mask = tables_.follows_unset() ? "0" : "";
  if (tables_.follows_unset() && unset_.tracking_of(&variable) == UnsetValues::Tracking::kBytes)
    mask = named(&variable, "ulong {}[" + std::to_string(size / 64 + 1) + "] = {{0}}");
  return {'&' + variable.getNameAsString(), fmt::format("{}ul", size),
          std::to_string(tables_.object(variable)), mask};
}

Bounds HiddenVariables::of_parameter(unsigned index, bool follows_unset) {
  return numbered(fmt::format("_of{}", index), follows_unset);
}

Bounds HiddenVariables::returned(clang::QualType pointer) const {
  const std::string memory = memory_of(pointer->getPointeeType());
  return {"__bh->returned_" + (memory == "private" || memory == "generic" ? "other" : memory),
          "__bh->returned_size", "__bh->returned_object",
          tables_.follows_unset() ? "__bh->returned_unset" : ""};
}

Bounds HiddenVariables::of(const clang::Expr* pointer) {
  const auto of_nothing = [this](std::uint32_t object) {
    return Bounds{"0", "0ul", std::to_string(object), tables_.follows_unset() ? "0" : ""};
  };
  const Origin origin = provenance_.origin_of(pointer);
  switch (origin.kind) {
    case Origin::Kind::kNull:
      return of_nothing(checks::Object::kNull);
    case Origin::Kind::kObject:
      return of_object(*origin.variable);
    case Origin::Kind::kVariable:
      return of_tracked(*origin.variable);
    case Origin::Kind::kResult:
      return held_for(origin.result, origin.result->getType());
    case Origin::Kind::kUnknown:
      break;
  }
  return of_nothing(checks::Object::kUnknown);
}

}  // namespace bulkhead::frontend
