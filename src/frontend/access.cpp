#include "frontend/access.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

// Takes an lvalue apart into an Access, by following its subscripts and members back to a pointer or a
// variable.
class AccessReader {
 public:
  explicit AccessReader(const clang::ASTContext& context) : context_(context) {}

  std::optional<Access> read(const clang::Expr* lvalue) {
    if (!follow(lvalue)) return std::nullopt;
    return std::move(access_);
  }

 private:
  bool follow(const clang::Expr* lvalue) {
    lvalue = lvalue->IgnoreParens();
    if (const auto* lanes = llvm::dyn_cast<clang::ExtVectorElementExpr>(lvalue)) return follow_lanes(*lanes);
    const auto* subscript = llvm::dyn_cast<clang::ArraySubscriptExpr>(lvalue);
    if (subscript != nullptr && subscript->getLHS()->getType()->isVectorType()) {
      if (!follow(subscript->getLHS())) return false;
      add_index(subscript->getRHS(), 0, 0);
      return is_in_vector_ = true;
    }
    if (!follow_object(lvalue)) return false;
    access_.width = size_of(lvalue->getType(), context_);
    access_.alignment = std::min(access_.alignment, alignment_of(lvalue->getType(), context_));
    return true;
  }

  bool follow_object(const clang::Expr* lvalue) {
    if (llvm::isa<clang::DeclRefExpr>(lvalue)) {
      access_.variable = variable_named_by(lvalue);
      return access_.variable != nullptr && !access_.variable->getType()->isIncompleteType();
    }
    if (const auto* subscript = llvm::dyn_cast<clang::ArraySubscriptExpr>(lvalue))
      return follow_subscript(*subscript);
    if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(lvalue)) return follow_member(*member);
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(lvalue);
    return unary != nullptr && unary->getOpcode() == clang::UO_Deref && start_from(unary->getSubExpr());
  }

  bool start_from(const clang::Expr* pointer) {
    access_.pointer = pointer;
    access_.width = size_of(access_.root_type(), context_);
    access_.alignment = alignment_of(access_.root_type(), context_);
    return true;
  }

  void add_index(const clang::Expr* value, std::uint64_t stride, std::uint64_t length) {
    access_.indexes.push_back(
        {value, constant_value(value, context_), stride, length, std::exchange(access_.tail, {})});
  }

  // Only the last lvalue sets the alignment, so these two call follow_object() for theirs.
  bool follow_subscript(const clang::ArraySubscriptExpr& subscript) {
    const clang::Expr* array = array_behind(subscript.getBase());
    const auto* type = array != nullptr ? context_.getAsConstantArrayType(array->getType()) : nullptr;
    if (type == nullptr) {
      access_.indexes_pointer = true;
      add_index(subscript.getIdx(), size_of(subscript.getType(), context_), 0);
      return start_from(subscript.getBase());
    }
    if (!follow_object(array->IgnoreParens())) return false;
    std::vector<Access::MemberArray>& members = access_.member_arrays;
    if (access_.tail.empty() ? !members.empty() && members.back().first_index + members.back().index_count ==
                                                       access_.indexes.size()
                             : is_bounded_member_)
      ++members.back().index_count;
    add_index(subscript.getIdx(), size_of(subscript.getType(), context_), type->getZExtSize());
    return true;
  }

  bool follow_member(const clang::MemberExpr& member) {
    const auto* field = llvm::dyn_cast<clang::FieldDecl>(member.getMemberDecl());
    if (field == nullptr ||
        !(member.isArrow() ? start_from(member.getBase()) : follow_object(member.getBase()->IgnoreParens())))
      return false;
    access_.fixed_offset += context_.getFieldOffset(field) / 8;
    if (!field->getName().empty()) access_.tail += '.' + field->getNameAsString();
    // Programs declare a last array of one element to stand for any number, and overlay the arrays of a
    // union.
    const auto* array = context_.getAsConstantArrayType(field->getType());
    const bool is_last = field->getFieldIndex() + 1 == std::ranges::distance(field->getParent()->fields());
    is_bounded_member_ =
        array != nullptr && !field->getParent()->isUnion() && (!is_last || array->getZExtSize() > 1);
    if (is_bounded_member_) access_.member_arrays.push_back({field, access_.indexes.size()});
    return true;
  }

  bool follow_lanes(const clang::ExtVectorElementExpr& lanes) {
    if (!(lanes.isArrow() ? start_from(lanes.getBase())
                          : lanes.getBase()->isLValue() && follow(lanes.getBase())))
      return false;
    access_.tail += '.' + lanes.getAccessor().getName().str();
    if (std::exchange(is_in_vector_, true)) return true;
    llvm::SmallVector<std::uint32_t, 16> used;
    lanes.getEncodedElementAccess(used);
    const auto [first, last] = std::ranges::minmax(used);
    const std::uint64_t lane = size_of(lanes.getType(), context_) / std::bit_ceil(used.size());
    access_.fixed_offset += first * lane;
    access_.width = (last - first + 1) * lane;
    for (std::uint64_t byte = 0; byte < std::min<std::uint64_t>(access_.width, 64); ++byte) {
      if (!llvm::is_contained(used, first + byte / lane)) access_.skipped_bytes |= std::uint64_t{1} << byte;
    }
    return true;
  }

  const clang::ASTContext& context_;
  Access access_;
  bool is_in_vector_ = false;
  bool is_bounded_member_ = false;
};

// Such as vload4, vstore_half_rte and vloada_half3.
Access vector_access(const clang::CallExpr& call, const std::string& name, const clang::ASTContext& context) {
  const unsigned last = call.getNumArgs() - 1;
  Access access = access_through(call.getArg(last), name.starts_with("vstore"), context);
  const std::size_t digits = name.find_first_of("0123456789");
  const std::uint64_t lanes = digits == std::string::npos ? 1 : std::stoul(name.substr(digits));
  const bool is_aligned = name.find("a_half") != std::string::npos;
  const std::uint64_t stride = access.width * (is_aligned ? std::bit_ceil(lanes) : lanes);
  access.indexes.push_back({call.getArg(last - 1), constant_value(call.getArg(last - 1), context), stride});
  access.width *= lanes;
  if (is_aligned) access.alignment = stride;
  return access;
}

}  // namespace

bool Access::is_proved() const {
  return variable != nullptr && std::ranges::all_of(indexes, [](const Index& index) {
           return index.stride == 0 ||
                  (index.constant && static_cast<std::uint64_t>(*index.constant) < index.length);
         });
}

std::uint64_t Access::granule() const {
  std::uint64_t all = width | fixed_offset | (pointer != nullptr ? alignment : 0) | 64;
  for (const Index& index : indexes) all |= index.stride;
  return std::uint64_t{1} << std::countr_zero(all);
}

std::string Access::spelled(const std::string& root, const std::vector<std::string>& index_texts) const {
  std::string text = pointer != nullptr && !indexes_pointer ? "(*" + root + ')' : root;
  for (std::size_t i = 0; i < indexes.size(); ++i) text += indexes[i].before + '[' + index_texts[i] + ']';
  return text + tail;
}

std::optional<Access> take_apart(const clang::Expr* lvalue, const clang::ASTContext& context) {
  return AccessReader(context).read(lvalue);
}

Access access_through(const clang::Expr* pointer, bool is_write, const clang::ASTContext& context) {
  const clang::QualType type = pointer->getType()->getPointeeType();
  return {.pointer = pointer,
          .width = size_of(type, context),
          .alignment = alignment_of(type, context),
          .is_write = is_write};
}

std::optional<Access> access_made_by(const clang::Stmt& statement, const clang::ASTContext& context) {
  if (const auto* cast = llvm::dyn_cast<clang::ImplicitCastExpr>(&statement);
      cast != nullptr && cast->getCastKind() == clang::CK_LValueToRValue)
    return take_apart(cast->getSubExpr(), context);
  const clang::Expr* target = target_of(statement);
  std::optional<Access> access = target != nullptr ? take_apart(target, context) : std::nullopt;
  if (!access) return access;
  access->is_write = true;
  access->also_reads = llvm::isa<clang::CompoundAssignOperator, clang::UnaryOperator>(statement);
  return access;
}

std::vector<Access> accesses_of_built_in(const clang::CallExpr& call, const clang::ASTContext& context) {
  constexpr std::array<std::string_view, 6> kWithOutput{"fract", "frexp",  "lgamma_r",
                                                        "modf",  "remquo", "sincos"};
  constexpr std::array<std::string_view, 5> kOnlyStoring{"_store", "_init", "_clear", "_xchg",
                                                         "atomic_exchange"};
  const std::string name = callee_name(call);
  const unsigned count = call.getNumArgs();
  const auto is_pointer = [&](unsigned index) {
    return index < count && call.getArg(index)->getType()->isPointerType();
  };
  if ((name.starts_with("vload") || name.starts_with("vstore")) && count >= 2 && is_pointer(count - 1))
    return {vector_access(call, name, context)};
  const bool is_atomic = name.starts_with("atomic_") || name.starts_with("atom_");
  std::vector<Access> accesses;
  for (unsigned index = 0; index < count && (is_atomic || std::ranges::count(kWithOutput, name) != 0);
       ++index) {
    if (!is_pointer(index)) continue;
    Access& access =
        accesses.emplace_back(access_through(call.getArg(index), !name.starts_with("atomic_load"), context));
    access.is_atomic = is_atomic && index == 0;
    access.also_reads = is_atomic && std::ranges::none_of(kOnlyStoring, [&](std::string_view part) {
                          return name.find(part) != std::string::npos;
                        });
  }
  return accesses;
}

std::vector<Access> accesses_of(const clang::Stmt& statement, const clang::ASTContext& context) {
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement)) {
    const clang::FunctionDecl* callee = call->getDirectCallee();
    return callee != nullptr && !callee->hasBody() ? accesses_of_built_in(*call, context)
                                                   : std::vector<Access>();
  }
  std::optional<Access> access = access_made_by(statement, context);
  return access ? std::vector{std::move(*access)} : std::vector<Access>();
}

bool is_group_copy(const clang::CallExpr& call) {
  const std::string name = callee_name(call);
  return ((name == "async_work_group_copy" && call.getNumArgs() == 4) ||
          (name == "async_work_group_strided_copy" && call.getNumArgs() == 5)) &&
         call.getArg(0)->getType()->isPointerType() && call.getArg(1)->getType()->isPointerType();
}

}  // namespace bulkhead::frontend
