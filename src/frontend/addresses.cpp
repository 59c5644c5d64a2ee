#include "frontend/addresses.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "frontend/assembly.h"
#include "frontend/parsed_unit.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

// No address can be rebuilt from its offset in a page.
constexpr std::int64_t kLargestAlignment = 4096;

bool may_be_in_buffer(clang::QualType type) {
  const std::string memory = memory_of(type);
  return memory != "private" && memory != "local";
}

// Whether a value of the type has a pointer in it that may lead into a buffer.
bool holds_pointer(clang::QualType type) {
  const clang::Type* const element = type->getBaseElementTypeUnsafe();
  if (element->isPointerType()) return may_be_in_buffer(element->getPointeeType());
  if (const auto* atomic = element->getAs<clang::AtomicType>()) return holds_pointer(atomic->getValueType());
  const clang::RecordDecl* const record = element->getAsRecordDecl();
  return record != nullptr && llvm::any_of(record->fields(), [](const clang::FieldDecl* field) {
           return holds_pointer(field->getType());
         });
}

// Whether the member shares its bytes with a pointer.
bool overlays_pointer(const clang::MemberExpr& member) {
  const auto* field = llvm::dyn_cast<clang::FieldDecl>(member.getMemberDecl());
  return field != nullptr && field->getParent()->isUnion() && !field->getType()->isPointerType() &&
         llvm::any_of(field->getParent()->fields(), [&](const clang::FieldDecl* other) {
           return other != field && holds_pointer(other->getType());
         });
}

// Whether it views memory of one type as another, where either has a pointer.
bool puns_pointer(const clang::CastExpr& cast) {
  const clang::QualType from = cast.getSubExpr()->getType();
  if (!from->isPointerType() || !cast.getType()->isPointerType()) return false;
  const clang::QualType old_type = from->getPointeeType();
  const clang::QualType new_type = cast.getType()->getPointeeType();
  return old_type->getUnqualifiedDesugaredType() != new_type->getUnqualifiedDesugaredType() &&
         !(old_type->isPointerType() && new_type->isPointerType()) &&
         (holds_pointer(old_type) || holds_pointer(new_type));
}

// The variable that an lvalue is a part of, or that a pointer or an address comes from; null if there is no
// such one.
const clang::VarDecl* root_variable(const clang::Expr* expression) {
  expression = expression->IgnoreParenCasts();
  if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(expression))
    return root_variable(member->getBase());
  if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(expression))
    return root_variable(element->getBase());
  if (const auto* lane = llvm::dyn_cast<clang::ExtVectorElementExpr>(expression))
    return root_variable(lane->getBase());
  if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(expression))
    return root_variable(unary->getSubExpr());
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(expression);
      binary != nullptr && binary->isAdditiveOp())
    return root_variable(binary->getRHS()->getType()->isPointerType() ? binary->getRHS() : binary->getLHS());
  return variable_named_by(expression);
}

// The buffer of a kernel that an address comes from, straight or through variables' initial values.
const clang::VarDecl* buffer_behind(const clang::Expr* address) {
  const clang::VarDecl* variable = root_variable(address);
  for (std::set<const clang::VarDecl*> seen;
       variable != nullptr && variable->hasInit() && seen.insert(variable).second;)
    variable = root_variable(variable->getInit());
  const auto* owner = llvm::isa_and_nonnull<clang::ParmVarDecl>(variable)
                          ? llvm::dyn_cast<clang::FunctionDecl>(variable->getDeclContext())
                          : nullptr;
  return owner != nullptr && is_kernel(*owner) && holds_pointer(variable->getType()) ? variable : nullptr;
}

// Whether the way to that memory leads through a pointer's value, and not only into a variable.
bool goes_through_pointer(const clang::Expr& target) {
  for (const clang::Stmt* part = &target; part != nullptr;
       part = part->children().empty() ? nullptr : *part->child_begin()) {
    const auto* cast = llvm::dyn_cast<clang::CastExpr>(part);
    if (cast != nullptr && cast->getType()->isPointerType() &&
        (cast->getCastKind() == clang::CK_LValueToRValue ||
         cast->getCastKind() == clang::CK_IntegralToPointer))
      return true;
  }
  return false;
}

// Finds where kernels may store a buffer's address. It follows addresses that have become numbers through
// variables, calls and returns, with no regard for order. A value "carries" an address if it may be such a
// number, or is a pointer to memory that may hold one.
class AddressFlow {
 public:
  explicit AddressFlow(const std::list<ParsedUnit>& units) {
    for (const ParsedUnit& unit : units) {
      for (const clang::FunctionDecl* function : unit.definitions())
        definitions_.emplace(function->getNameAsString(), Definition{function, &unit});
    }
  }

  std::map<std::string, std::string> run() && {
    const auto findings = [this] { return carriers_.size() + static_cast<std::size_t>(has_high_bits_); };
    for (std::size_t known = SIZE_MAX; std::exchange(known, findings()) != findings();) {
      carried_.clear();
      for (const auto& [name, definition] : definitions_) {
        current_ = definition;
        walk(definition.function->getBody(), [this](const clang::Stmt& statement) { follow(statement); });
      }
    }
    return std::move(places_);
  }

 private:
  struct Definition {
    const clang::FunctionDecl* function = nullptr;
    const ParsedUnit* unit = nullptr;
  };

  std::vector<const clang::FunctionDecl*> callees_of(const clang::CallExpr& call) const {
    std::vector<const clang::FunctionDecl*> callees;
    const auto [first, last] = definitions_.equal_range(callee_name(call));
    for (const auto& [name, definition] : std::ranges::subrange(first, last))
      callees.push_back(definition.function);
    return callees;
  }

  // As in `& 15`, `& (alignment - 1)` and `% alignment`.
  bool keeps_only_alignment(const clang::Expr* operand, bool is_mask) const {
    if (has_high_bits_) return false;
    if (const auto value = constant_value(operand, current_.unit->context()))
      return *value >= 0 && *value <= kLargestAlignment;
    const auto* less_one = llvm::dyn_cast<clang::BinaryOperator>(operand->IgnoreParenCasts());
    if (!is_mask || (less_one != nullptr && less_one->getOpcode() == clang::BO_Sub)) return true;
    const clang::VarDecl* const named = variable_named_by(operand);
    return named != nullptr && named->getType().isConstQualified() && named->getInit() != nullptr &&
           keeps_only_alignment(named->getInit(), is_mask);
  }

  bool result_carries(const clang::BinaryOperator& binary) {
    const clang::Expr* const left = binary.getLHS();
    const clang::Expr* const right = binary.getRHS();
    const clang::BinaryOperatorKind kind =
        binary.isCompoundAssignmentOp()
            ? clang::BinaryOperator::getOpForCompoundAssignment(binary.getOpcode())
            : binary.getOpcode();
    if (binary.isComparisonOp() || binary.isLogicalOp()) return false;
    if (kind == clang::BO_Assign || kind == clang::BO_Comma) return carries(right);
    if (binary.getType()->isPointerType()) return carries(left->getType()->isPointerType() ? left : right);
    if (kind == clang::BO_Sub && (left->getType()->isPointerType() || (carries(left) && carries(right)))) {
      // The distance between two buffers changes with a move too.
      return buffer_behind(left) != nullptr && buffer_behind(right) != nullptr &&
             buffer_behind(left) != buffer_behind(right);
    }
    if ((kind == clang::BO_Shr || kind == clang::BO_Div) && carries(left)) {
      const std::int64_t amount = constant_value(right, current_.unit->context()).value_or(INT64_MAX);
      has_high_bits_ |= binary.isCompoundAssignmentOp() || amount >= (kind == clang::BO_Shr ? 8 : 256);
    }
    if (kind == clang::BO_Rem && !carries(right)) return carries(left) && !keeps_only_alignment(right, false);
    if (kind == clang::BO_And && carries(left) != carries(right))
      return !keeps_only_alignment(carries(left) ? right : left, true);
    return carries(left) || carries(right);
  }

  bool result_carries(const clang::CastExpr& cast) {
    const clang::Expr* const operand = cast.getSubExpr();
    if (cast.getCastKind() == clang::CK_PointerToIntegral) return holds_pointer(operand->getType());
    if (cast.getCastKind() == clang::CK_IntegralToPointer || cast.getType()->isBooleanType()) return false;
    // A pointer to void is harmless until it is cast again, and casting it back ends the pun.
    if (puns_pointer(cast)) return !holds_pointer(cast.getType()->getPointeeType());
    // A number that is put in a buffer is noted there and then.
    const bool loads_buffer = cast.getCastKind() == clang::CK_LValueToRValue &&
                              cast.getType()->isPointerType() &&
                              memory_of(cast.getType()->getPointeeType()) == "global";
    return !loads_buffer && carries(operand);
  }

  bool compute_carries(const clang::Expr& expression) {
    const auto any_carries = [this](const auto& parts) {
      return llvm::any_of(parts, [this](const clang::Stmt* part) {
        return carries(llvm::dyn_cast_or_null<clang::Expr>(part));
      });
    };
    if (const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(&expression))
      return carriers_.contains(name->getDecl());
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&expression)) return result_carries(*cast);
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&expression))
      return result_carries(*binary);
    if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(&expression))
      return overlays_pointer(*member) || carries(member->getBase());
    if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(&expression))
      return carries(element->getBase());
    if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&expression))
      return carries(choice->getTrueExpr()) || carries(choice->getFalseExpr());
    if (const auto* bits = llvm::dyn_cast<clang::AsTypeExpr>(&expression))
      return !bits->getType()->isPointerType() &&
             (holds_pointer(bits->getSrcExpr()->getType()) || carries(bits->getSrcExpr()));
    if (const auto* block = llvm::dyn_cast<clang::StmtExpr>(&expression))
      return any_carries(block->getSubStmt()->body());
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression);
        call != nullptr && !callees_of(*call).empty())
      return std::ranges::any_of(callees_of(*call),
                                 [this](const auto* each) { return carriers_.contains(each); });
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
    return !llvm::isa<clang::UnaryExprOrTypeTraitExpr>(expression) &&
           (unary == nullptr || unary->getOpcode() != clang::UO_LNot) && any_carries(expression.children());
  }

  bool carries(const clang::Expr* expression) {
    if (expression == nullptr) return false;
    if (const auto known = carried_.find(expression); known != carried_.end()) return known->second;
    const bool result = compute_carries(*expression);
    return carried_[expression] = result;
  }

  void note_stored(const clang::Stmt& place) {
    places_.try_emplace(
        current_.function->getNameAsString(),
        current_.unit->preprocessed().place_of(current_.unit->offset_of(place.getBeginLoc())));
  }

  // A number that carries an address goes into that lvalue, or where that pointer leads. It is followed
  // further only if that is a private variable, or a part of one.
  void put_number(const clang::Expr& target, const clang::Stmt& place) {
    const clang::VarDecl* const root = root_variable(&target);
    if (root != nullptr && is_private(*root) && !goes_through_pointer(target)) {
      carriers_.insert(root);
    } else {
      note_stored(place);
    }
  }

  void follow_assignment(const clang::BinaryOperator& assignment) {
    const clang::Expr& target = *assignment.getLHS();
    if (carries(&assignment)) put_number(target, assignment);
    // A generic pointer to a pointer leads into a buffer only after a cast that follow_cast() sees.
    if (holds_pointer(target.getType()) && memory_of(target.getType()) == "global") note_stored(assignment);
  }

  void follow_cast(const clang::CastExpr& cast) {
    if (!cast.getType()->isPointerType() || !holds_pointer(cast.getType()->getPointeeType())) return;
    const clang::Expr& operand = *cast.getSubExpr();
    if (cast.getCastKind() == clang::CK_IntegralToPointer &&
        memory_of(cast.getType()->getPointeeType()) == "generic")
      return note_stored(cast);
    if (!operand.getType()->isPointerType()) return;
    const clang::QualType old_type = operand.getType()->getPointeeType();
    if (memory_of(old_type) == "global" && memory_of(cast.getType()->getPointeeType()) == "generic")
      note_stored(cast);
    // Pointers may now be written over its numbers.
    if (puns_pointer(cast) && !old_type->isVoidType() && memory_of(old_type) != "global" &&
        memory_of(old_type) != "constant")
      put_number(operand, cast);
  }

  // A built-in function may write any of its arguments to where its pointers and images lead.
  void follow_built_in(const std::vector<const clang::Expr*>& arguments, const clang::Expr& call) {
    for (const clang::Expr* target : arguments) {
      const clang::QualType type = target->getType();
      const bool can_be_written = type->isPointerType() ? !type->getPointeeType().isConstQualified() &&
                                                              memory_of(type->getPointeeType()) != "constant"
                                                        : type->isImageType() || type->isPipeType();
      if (!can_be_written) continue;
      for (const clang::Expr* other : arguments) {
        if (other == target) continue;
        const bool copies_pointers = other->getType()->isPointerType() && type->isPointerType() &&
                                     holds_pointer(target->IgnoreParenImpCasts()
                                                       ->getType()
                                                       ->getPointeeOrArrayElementType()
                                                       ->getCanonicalTypeInternal());
        if (copies_pointers && memory_of(type->getPointeeType()) == "global") note_stored(call);
        if (carries(other) && !copies_pointers)
          type->isPointerType() ? put_number(*target, call) : note_stored(call);
      }
    }
  }

  void follow_call(const clang::CallExpr& call) {
    const std::vector<const clang::FunctionDecl*> callees = callees_of(call);
    for (const clang::FunctionDecl* callee : callees) {
      for (unsigned index = 0; index < std::min(callee->getNumParams(), call.getNumArgs()); ++index) {
        if (carries(call.getArg(index))) carriers_.insert(callee->getParamDecl(index));
      }
    }
    if (callees.empty() && !callee_name(call).starts_with("read_image") && callee_name(call) != "printf")
      follow_built_in({call.arg_begin(), call.arg_end()}, call);
  }

  void follow_assembly(const clang::GCCAsmStmt& assembly) {
    for (unsigned index = 0; index < assembly.getNumInputs(); ++index) {
      const clang::Expr* const input = assembly.getInputExpr(index);
      if (!(holds_pointer(input->getType()) || carries(input)) ||
          is_only_dereferenced(assembly, assembly.getNumOutputs() + index))
        continue;
      if (assembly.getNumOutputs() == 0) note_stored(assembly);
      for (const clang::Expr* output : assembly.outputs()) {
        if (!output->getType()->isPointerType()) put_number(*output, assembly);
      }
    }
  }

  void follow(const clang::Stmt& statement) {
    for (const clang::VarDecl* variable : variables_declared_by(statement)) {
      if (carries(variable->getInit())) carriers_.insert(variable);
    }
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement)) {
      if (binary->isAssignmentOp()) follow_assignment(*binary);
    } else if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&statement)) {
      follow_cast(*cast);
    } else if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement)) {
      follow_call(*call);
    } else if (const auto* atomic = llvm::dyn_cast<clang::AtomicExpr>(&statement)) {
      follow_built_in({atomic->getSubExprs(), atomic->getSubExprs() + atomic->getNumSubExprs()}, *atomic);
    } else if (const auto* assembly = llvm::dyn_cast<clang::GCCAsmStmt>(&statement)) {
      follow_assembly(*assembly);
    } else if (const auto* returned = llvm::dyn_cast<clang::ReturnStmt>(&statement)) {
      if (carries(returned->getRetValue())) carriers_.insert(current_.function);
    }
  }

  std::multimap<std::string, Definition> definitions_;
  Definition current_;
  std::set<const clang::Decl*> carriers_;                 // Variables, and functions for their results.
  std::unordered_map<const clang::Expr*, bool> carried_;  // As of this pass.
  bool has_high_bits_ = false;  // An address is shifted far down, so a mask may keep any part of it.
  std::map<std::string, std::string> places_;
};

}  // namespace

std::map<std::string, std::string> find_stored_addresses(const std::list<ParsedUnit>& units) {
  return AddressFlow(units).run();
}

}  // namespace bulkhead::frontend
