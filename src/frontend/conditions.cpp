#include "frontend/conditions.h"

#include <fmt/format.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

#include "frontend/bounds.h"
#include "frontend/provenance.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

// "(ulong)i * 16 + (ulong)j * 4", for some of the indexes.
std::string scaled_sum(const EvaluatedAccess& evaluated, std::size_t first, std::size_t count) {
  std::string sum = "0ul";
  for (std::size_t i = first; i < first + count; ++i) {
    if (const std::uint64_t stride = evaluated.access.indexes[i].stride; stride != 0)
      sum += fmt::format(" + (ulong){} * {}", evaluated.indexes[i], stride);
  }
  return sum;
}

std::string own_offset(const EvaluatedAccess& evaluated) {
  return fmt::format("{} + {}", scaled_sum(evaluated, 0, evaluated.access.indexes.size()),
                     evaluated.access.fixed_offset);
}

// From the start of its bounds to its pointer.
std::string distance_of(const EvaluatedAccess& evaluated, const Bounds& bounds) {
  return fmt::format("(long)(({0}){1} - ({0})({2}))", byte_pointer_to(evaluated.access.root_type()),
                     evaluated.root, bounds.start);
}

std::string index_in_32_bits(const Access& access, const clang::ASTContext& context) {
  constexpr std::size_t kLongestShown = 80;
  if (access.indexes.empty() || access.indexes.front().constant) return "";
  const clang::Expr* index = access.indexes.front().value->IgnoreParenImpCasts();
  if (size_of(index->getType(), context) != 4) return "";
  std::string text;
  llvm::raw_string_ostream stream(text);
  index->printPretty(stream, nullptr, context.getPrintingPolicy());
  return text.size() > kLongestShown ? text.substr(0, kLongestShown) + "..." : text;
}

// Writes the OpenCL C condition that tests one access against its bounds.
class ConditionWriter {
 public:
  ConditionWriter(const EvaluatedAccess& evaluated, const FunctionScope& scope, const std::string& test)
      : test_(test),
        evaluated_(evaluated),
        access_(evaluated.access),
        scope_(scope),
        context_(scope.unit.context()),
        bounds_(bounds_of(access_, scope)),
        width_(evaluated.width.empty() ? std::to_string(access_.width) : evaluated.width),
        site_(site_of(evaluated, checks::Site::Role::kBounds, scope)) {}

  std::string write() const {
    std::string condition = access_.pointer != nullptr ? for_pointer() : for_variable();
    if (const std::string memory = memory_of(access_.root_type());
        access_.pointer != nullptr && (memory == "private" || memory == "generic") &&
        scope_.provenance.doubts_about(access_.pointer).may_be_unknown) {
      scope_.tables.needs().tests_all_private = true;
      condition +=
          fmt::format(" && ({} != {} || __bh_in_private({}, {}, {}, {}))", bounds_.object,
                      checks::Object::kUnknown, site_, evaluated_.root, own_offset(evaluated_), width_);
    }
    for (const Access::MemberArray& member : access_.member_arrays) {
      const std::string offset = '(' + scaled_sum(evaluated_, member.first_index, member.index_count) + ')';
      const std::uint64_t size = size_of(member.field->getType(), context_);
      condition += fmt::format(" && __bh_test({0} < {1}, {2}, {3}, {0}, 1, {1}, 0)", offset, size, site_,
                               scope_.tables.object(*member.field));
    }
    return condition;
  }

 private:
  // One that `fits` can only be misaligned.
  std::string test(const std::string& is_good, const std::string& fits = "0") const {
    return fmt::format("{}{}, {}, {}, {}, {}, {}, {})", test_, is_good, site_, bounds_.object,
                       offset_of(evaluated_, bounds_), width_, bounds_.size, fits);
  }

  // Running over one row of an array into the next is common, and harms nothing.
  std::string for_variable() const {
    if (access_.indexes.size() == 1 && access_.member_arrays.empty() &&
        access_.indexes[0].stride * access_.indexes[0].length ==
            size_of(access_.variable->getType(), context_))
      return test(fmt::format("(ulong){} < {}", evaluated_.indexes[0], access_.indexes[0].length));
    return test(fmt::format("__bh_fits({}, {}, {})", offset_of(evaluated_, bounds_), width_, bounds_.size));
  }

  std::string for_pointer() const {
    const Doubts doubts = scope_.provenance.doubts_about(access_.pointer);
    const std::string distance = distance_of(evaluated_, bounds_);
    const std::string offset = offset_of(evaluated_, bounds_);
    std::string inside = fmt::format("__bh_fits({}, {}, {})", offset, width_, bounds_.size);
    // Counting in elements lets the compiler test a 32-bit index as it is.
    if (!doubts.may_be_misaligned && is_one_element()) {
      inside = fmt::format("(ulong)({0} >> {1}) + (ulong){2} < {3} >> {1}", distance,
                           std::countr_zero(access_.width), evaluated_.indexes[0], bounds_.size);
    }
    const std::string memory = memory_of(access_.root_type());
    if (doubts.may_be_unknown)
      inside = fmt::format("({} || ({} == {} && {}))", inside, bounds_.object, checks::Object::kUnknown,
                           in_any_object());
    if (scope_.provenance.may_be_misaligned(access_)) {
      // A compiler aligns a private array as its uses need, or keeps it in registers.
      return test(
          fmt::format("{} & ({} & {}) == 0", '(' + inside + ')',
                      memory == "global" || memory == "local" ? "(size_t)" + evaluated_.root : distance,
                      access_.alignment - 1),
          inside);
    }
    return test(inside);
  }

  bool is_one_element() const {
    return evaluated_.width.empty() && access_.indexes.size() == 1 && access_.fixed_offset == 0 &&
           access_.indexes[0].stride == access_.width && access_.alignment == access_.width;
  }

  // Private memory has a test of its own, and the objects in constant memory are not listed.
  std::string in_any_object() const {
    const std::string memory = memory_of(access_.root_type());
    if (memory != "global" && memory != "local") return evaluated_.root + " != 0";
    (memory == "global" ? scope_.tables.needs().tests_all_global : scope_.tables.needs().tests_all_local) =
        true;
    return fmt::format("__bh_in_{}((ulong)(size_t){} + {}, {})", memory, evaluated_.root,
                       own_offset(evaluated_), width_);
  }

  const std::string& test_;
  const EvaluatedAccess& evaluated_;
  const Access& access_;
  const FunctionScope& scope_;
  const clang::ASTContext& context_;
  const Bounds bounds_;
  const std::string width_;
  const std::size_t site_;
};

}  // namespace

Bounds bounds_of(const Access& access, const FunctionScope& scope) {
  return access.pointer != nullptr ? scope.hidden.of(access.pointer)
                                   : scope.hidden.of_object(*access.variable);
}

std::string offset_of(const EvaluatedAccess& evaluated, const Bounds& bounds) {
  return evaluated.access.pointer != nullptr
             ? fmt::format("((ulong){} + {})", distance_of(evaluated, bounds), own_offset(evaluated))
             : '(' + own_offset(evaluated) + ')';
}

std::size_t site_of(const EvaluatedAccess& evaluated, checks::Site::Role role, const FunctionScope& scope) {
  using enum checks::Site::Role;
  const Access& access = evaluated.access;
  return scope.tables.site(access.pointer != nullptr ? access.pointer : evaluated.place, role, [&] {
    const clang::VarDecl* root =
        access.pointer != nullptr ? scope.provenance.origin_of(access.pointer).variable : access.variable;
    return checks::Site{.place = scope.unit.place_of(*evaluated.place),
                        .is_write = access.is_write && role != kInit && role != kUnsetRead,
                        .memory = memory_of(access.root_type()),
                        .int_index = role == kBounds ? index_in_32_bits(access, scope.unit.context()) : "",
                        .name = role == kRace && root != nullptr ? root->getNameAsString() : ""};
  });
}

std::size_t site_at(const clang::Stmt& code, checks::Site::Role role, const FunctionScope& scope,
                    const std::string& name) {
  return scope.tables.site(&code, role,
                           [&] { return checks::Site{.place = scope.unit.place_of(code), .name = name}; });
}

std::string condition_for(const EvaluatedAccess& evaluated, const FunctionScope& scope,
                          const std::string& test) {
  return ConditionWriter(evaluated, scope, test).write();
}

}  // namespace bulkhead::frontend
