#include "frontend/bounds.h"

#include <fmt/format.h>
#include <cstdint>
#include <string>

#include "frontend/provenance.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

Bounds numbered(const std::string& suffix) {
  return {"__bh_start" + suffix, "__bh_size" + suffix, "__bh_object" + suffix};
}

Bounds of_nothing(std::uint32_t object) { return {"0", "0ul", std::to_string(object)}; }

}  // namespace

std::string Bounds::declared(clang::QualType pointer, const char* separator) const {
  return fmt::format("{0} {2}{1} ulong {3}{1} uint {4}", byte_pointer_to(pointer->getPointeeType()),
                     separator, start, size, object);
}

std::string Bounds::passed(clang::QualType pointer) const {
  return fmt::format("({})({}), {}, {}", byte_pointer_to(pointer->getPointeeType()), start, size, object);
}

std::string Bounds::assigned(clang::QualType pointer, const Bounds& other) const {
  return fmt::format("{} = ({})({}), {} = {}, {} = {};", start, byte_pointer_to(pointer->getPointeeType()),
                     other.start, size, other.size, object, other.object);
}

Bounds HiddenVariables::held_for(const void* owner, clang::QualType pointer) {
  const auto [entry, is_new] = held_.try_emplace(owner, numbered(std::to_string(held_.size())));
  if (is_new) declarations_ += entry->second.declared(pointer, " = 0;") + " = 0; ";
  return entry->second;
}

Bounds HiddenVariables::of_tracked(const clang::VarDecl& pointer) {
  return held_for(&pointer, pointer.getType());
}

Bounds HiddenVariables::of_object(const clang::VarDecl& variable) {
  return {'&' + variable.getNameAsString(),
          fmt::format("{}ul", size_of(variable.getType(), variable.getASTContext())),
          std::to_string(tables_.object(variable))};
}

Bounds HiddenVariables::of_parameter(unsigned index) { return numbered(fmt::format("_of{}", index)); }

Bounds HiddenVariables::returned(clang::QualType pointer) {
  const std::string memory = memory_of(pointer->getPointeeType());
  return {"__bh->returned_" + (memory == "private" || memory == "generic" ? "other" : memory),
          "__bh->returned_size", "__bh->returned_object"};
}

Bounds HiddenVariables::of(const clang::Expr* pointer) {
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
