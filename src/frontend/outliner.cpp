#include "frontend/outliner.h"

#include <clang/AST/Attr.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/access.h"
#include "frontend/definitions.h"
#include "frontend/hoisting.h"
#include "frontend/syntax.h"
#include "protocol/checks/outline.h"
#include "protocol/checks/prover.h"

namespace bulkhead::frontend {
namespace {

using checks::Outline;
using Node = Outline::Node;
using Op = Outline::Op;

constexpr Outline::Integer kInt{32, true};
constexpr Outline::Integer kLong{64, true};
// A worker reads an outline by recursion.
constexpr int kDeepestNode = 200;
constexpr unsigned kMostElementsFollowed = 256;
constexpr std::int64_t kStepsForEachKernel = 10'000'000;

// Moves its parts, which a braced list would copy.
template <typename... Parts>
Node node_of(Op op, Outline::Integer type, std::int64_t number, Parts... parts) {
  Node node{op, type, number};
  (node.parts.push_back(std::move(parts)), ...);
  return node;
}

Node constant(std::int64_t value, Outline::Integer type) { return {Op::kConstant, type, value}; }
Node converted(Node node, Outline::Integer type) { return node_of(Op::kConvert, type, 0, std::move(node)); }
Node negated(Node test) { return node_of(Op::kNot, kInt, 0, std::move(test)); }
Node moved(Node pointer, Node index, std::int64_t stride) {
  return node_of(Op::kAdvance, {}, stride, std::move(pointer), std::move(index));
}

bool matters(const Node& node) {
  return node.op == Op::kAccess || node.op == Op::kStore || node.op == Op::kUpdate ||
         node.op >= Op::kForget || std::ranges::any_of(node.parts, matters);
}

void add_effects(Node& sequence, Node part) {
  if (part.op == Op::kUnknown) {
    std::ranges::move(part.parts, std::back_inserter(sequence.parts));
  } else if (matters(part)) {
    sequence.parts.push_back(std::move(part));
  }
}

int depth_of(const Node& node) {
  int deepest = 0;
  for (const Node& part : node.parts) deepest = std::max(deepest, depth_of(part));
  return deepest + 1;
}

std::optional<Op> operation_for(clang::BinaryOperatorKind kind) {
  static const std::map<clang::BinaryOperatorKind, Op> operations{
      {clang::BO_Add, Op::kAdd},        {clang::BO_Sub, Op::kSubtract},   {clang::BO_Mul, Op::kMultiply},
      {clang::BO_Div, Op::kDivide},     {clang::BO_Rem, Op::kRemainder},  {clang::BO_Shl, Op::kShiftLeft},
      {clang::BO_Shr, Op::kShiftRight}, {clang::BO_And, Op::kAnd},        {clang::BO_Or, Op::kOr},
      {clang::BO_Xor, Op::kXor},        {clang::BO_LT, Op::kLess},        {clang::BO_GE, Op::kLess},
      {clang::BO_LE, Op::kLessOrEqual}, {clang::BO_GT, Op::kLessOrEqual}, {clang::BO_EQ, Op::kEqual},
      {clang::BO_NE, Op::kEqual}};
  const auto found = operations.find(kind);
  return found != operations.end() ? std::optional(found->second) : std::nullopt;
}

// Turns a program's functions into an Outline.
class Outliner {
 public:
  explicit Outliner(const Definitions& definitions) : definitions_(definitions) {
    outline_.variables.assign(Outline::kQueries, {.size = 24});
    for (const Definition& definition : definitions.used()) add_function(definition);
  }

  Outlined result() && {
    std::set<const clang::Expr*> doubtful;
    for (const auto& [name, index] : outline_.kernels) {
      const clang::FunctionDecl& kernel = *definitions_.used()[index].function;
      checks::KnownLaunch launch;
      if (const auto* size = kernel.getAttr<clang::ReqdWorkGroupSizeAttr>())
        launch.local = {size->getXDim(), size->getYDim(), size->getZDim()};
      std::int64_t steps = kStepsForEachKernel;
      if (const auto found = checks::doubtful_accesses(outline_, index, launch, steps)) {
        for (const std::int64_t number : *found) doubtful.insert(accesses_[number].first);
        continue;
      }
      const std::set<const clang::FunctionDecl*> reached = definitions_.reached_from(kernel);
      for (const auto& [key, function] : accesses_) {
        if (reached.contains(function)) doubtful.insert(key);
      }
    }
    Outlined outlined{std::move(outline_)};
    for (const auto& [key, function] : accesses_) {
      if (!doubtful.contains(key)) outlined.proved.insert(key);
    }
    return outlined;
  }

 private:
  const clang::ASTContext& context() const { return definition_->function->getASTContext(); }

  Outline::Integer integer(clang::QualType type) const {
    if (!type->isIntegerType() || size_of(type, context()) > 8) return {};
    return {static_cast<std::uint8_t>(size_of(type, context()) * 8),
            type->isSignedIntegerOrEnumerationType()};
  }

  void add_function(const Definition& definition) {
    definition_ = &definition;
    if (is_kernel(*definition.function))
      outline_.kernels[definition.function->getNameAsString()] = outline_.functions.size();
    Outline::Function& function = outline_.functions.emplace_back();
    for (const clang::ParmVarDecl* parameter : definition.function->parameters()) {
      const clang::QualType type = parameter->getType();
      function.parameters.push_back(
          {number_of(*parameter), integer(type),
           type->isPointerType() ? alignment_of(type->getPointeeType(), context()) : 0});
    }
    function.body = lower(definition.function->getBody());
    if (std::exchange(has_jump_, false) || depth_of(function.body) > kDeepestNode)
      function.body = {Op::kGiveUp};
  }

  std::uint32_t number_of(const clang::VarDecl& variable) {
    // A compiler aligns a private array as its uses need.
    constexpr std::uint64_t kAnyAlignment = 128;
    const auto [entry, is_new] = variables_.try_emplace(&variable, outline_.variables.size());
    if (!is_new) return entry->second;
    const clang::QualType type = variable.getType();
    outline_.variables.push_back({size_of(type, context()),
                                  is_private(variable) ? kAnyAlignment : alignment_of(type, context()),
                                  is_private(variable), definition_->provenance->is_pointed_to(&variable)});
    if (is_private(variable)) outline_.functions.back().variables.push_back(entry->second);
    return entry->second;
  }

  Node effects_within(const clang::Stmt& statement) {
    const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
    Node sequence{Op::kUnknown, expression != nullptr ? integer(expression->getType()) : Outline::Integer()};
    for (const clang::Stmt* child : statement.children()) add_effects(sequence, lower(child));
    return sequence;
  }

  Node address_of(const Access& access, bool checks_members) {
    Node address = access.pointer != nullptr ? lower(access.pointer)
                                             : Node{Op::kAddress, {}, number_of(*access.variable)};
    for (const Access::Index& index : access.indexes) {
      Node value = lower(index.value);
      if (checks_members && index.length != 0) {
        const Outline::Integer type = value.type;
        value = node_of(Op::kIndex, type, static_cast<std::int64_t>(index.length), std::move(value));
      }
      address = moved(std::move(address), std::move(value), static_cast<std::int64_t>(index.stride));
    }
    const auto fixed = static_cast<std::int64_t>(access.fixed_offset);
    return fixed == 0 ? address : moved(std::move(address), constant(fixed, kLong), 1);
  }

  Node address_of(const clang::Expr* lvalue) {
    const std::optional<Access> access = take_apart(lvalue, context());
    return access ? address_of(*access, false) : lower(lvalue);
  }

  Node checked(const clang::Expr* key, Node address) {
    accesses_.emplace_back(key, definition_->function);
    return node_of(Op::kAccess, {}, static_cast<std::int64_t>(accesses_.size()) - 1, std::move(address));
  }

  Node checked(const Access& access) {
    if (access.is_proved()) return address_of(access, false);
    Node node = checked(key_of(access), address_of(access, !access.member_arrays.empty()));
    node.width = access.width;
    if (definition_->provenance->may_be_misaligned(access)) node.alignment = access.alignment;
    return node;
  }

  // Gives a load or a store the type and width of its access. `lvalue` is null if its value is not followed.
  Node shaped(Node node, const Access& access, const clang::Expr* lvalue) const {
    const std::string memory = memory_of(access.root_type());
    node.width = access.width;
    node.is_private = memory == "private" || memory == "generic";
    if (lvalue == nullptr || access.width != size_of(lvalue->getType(), context())) return node;
    node.type = integer(lvalue->getType());
    if (const auto* vector = lvalue->getType()->getAs<clang::VectorType>();
        vector != nullptr && !llvm::isa<clang::ExtVectorElementExpr>(lvalue->IgnoreParens())) {
      node.type = integer(vector->getElementType());
      node.lanes = node.type.bits != 0 ? vector->getNumElements() : 1;
    }
    return node;
  }

  bool holds_only_floats(const Access& access) const {
    return access.is_proved() && access.variable->getType()->hasFloatingRepresentation() &&
           !definition_->provenance->is_pointed_to(access.variable);
  }

  Node lower_load(const clang::Expr* lvalue) {
    const std::optional<Access> access = take_apart(lvalue, context());
    if (!access) return lower(lvalue);
    const clang::VarDecl* variable = variable_named_by(lvalue);
    if (variable != nullptr && memory_of(variable->getType()) == "constant" && variable->hasInit() &&
        variable->getType()->isIntegerType()) {
      if (const std::optional<std::int64_t> value = constant_value(variable->getInit(), context()))
        return constant(*value, integer(lvalue->getType()));
    }
    return shaped(node_of(Op::kLoad, {}, 0, checked(*access)), *access, lvalue);
  }

  // The new value of `+=`, `++` and their like.
  Node updated(clang::QualType type, clang::BinaryOperatorKind kind, clang::QualType computed,
               Outline::Integer operand) const {
    Node old{Op::kOld, integer(type)};
    if (type->isPointerType()) {
      const auto stride = static_cast<std::int64_t>(size_of(type->getPointeeType(), context()));
      return moved(std::move(old), {Op::kOperand, operand}, kind == clang::BO_Sub ? -stride : stride);
    }
    const std::optional<Op> op = operation_for(kind);
    if (!op || old.type.bits == 0 || type->isBooleanType() || integer(computed).bits == 0) return {};
    return converted(node_of(*op, integer(computed), 0, converted(std::move(old), integer(computed)),
                             Node{Op::kOperand, operand}),
                     integer(type));
  }

  Node lower_change(const clang::Expr& change, const clang::Expr* target) {
    const std::optional<Access> access = take_apart(target, context());
    if (!access || holds_only_floats(*access)) return effects_within(change);
    const clang::QualType type = target->getType();
    if (const auto* step = llvm::dyn_cast<clang::UnaryOperator>(&change))
      return shaped(node_of(Op::kUpdate, {}, step->isPostfix() ? 1 : 0, constant(1, kInt), checked(*access),
                            updated(type, step->isIncrementOp() ? clang::BO_Add : clang::BO_Sub, type, kInt)),
                    *access, target);
    Node value = lower(llvm::cast<clang::BinaryOperator>(change).getRHS());
    const auto* compound = llvm::dyn_cast<clang::CompoundAssignOperator>(&change);
    if (compound == nullptr)
      return shaped(node_of(Op::kStore, {}, 0, std::move(value), checked(*access)), *access, target);
    Node result = updated(type, clang::BinaryOperator::getOpForCompoundAssignment(compound->getOpcode()),
                          compound->getComputationResultType(), integer(compound->getRHS()->getType()));
    return shaped(node_of(Op::kUpdate, {}, 0, std::move(value), checked(*access), std::move(result)), *access,
                  target);
  }

  Node lower_cast(const clang::CastExpr& cast) {
    const clang::Expr* operand = cast.getSubExpr();
    switch (cast.getCastKind()) {
      case clang::CK_LValueToRValue:
        return lower_load(operand);
      case clang::CK_ArrayToPointerDecay:
        return address_of(operand);
      case clang::CK_IntegralCast:
        return converted(lower(operand), integer(cast.getType()));
      case clang::CK_IntegralToBoolean:
        return negated(negated(lower(operand)));
      case clang::CK_NoOp:
        return lower(operand);
      default:
        return cast.getType()->isPointerType() && operand->getType()->isPointerType() ? lower(operand)
                                                                                      : effects_within(cast);
    }
  }

  Node lower_binary(const clang::BinaryOperator& binary) {
    const clang::Expr* left = binary.getLHS();
    const clang::Expr* right = binary.getRHS();
    const Outline::Integer type = integer(binary.getType());
    if (binary.isCommaOp()) return node_of(Op::kLast, type, 0, lower(left), lower(right));
    if (binary.getType()->isPointerType()) {
      if (!left->getType()->isPointerType()) std::swap(left, right);
      const auto stride = static_cast<std::int64_t>(size_of(binary.getType()->getPointeeType(), context()));
      return moved(lower(left), lower(right), binary.getOpcode() == clang::BO_Sub ? -stride : stride);
    }
    if (binary.isLogicalOp() && type.bits != 0) {
      Node second = negated(negated(lower(right)));
      return binary.getOpcode() == clang::BO_LAnd
                 ? node_of(Op::kChoose, type, 0, lower(left), std::move(second), constant(0, type))
                 : node_of(Op::kChoose, type, 0, lower(left), constant(1, type), std::move(second));
    }
    const std::optional<Op> op = operation_for(binary.getOpcode());
    if (!op || integer(left->getType()).bits == 0 || integer(right->getType()).bits == 0)
      return effects_within(binary);
    Node node = node_of(*op, type, 0, lower(left), lower(right));
    return llvm::is_contained({clang::BO_GE, clang::BO_GT, clang::BO_NE}, binary.getOpcode())
               ? negated(std::move(node))
               : node;
  }

  Node lower_unary(const clang::UnaryOperator& unary) {
    const Outline::Integer type = integer(unary.getType());
    if (unary.getOpcode() == clang::UO_AddrOf) return address_of(unary.getSubExpr());
    if (type.bits == 0) return effects_within(unary);
    if (unary.getOpcode() == clang::UO_LNot) return negated(lower(unary.getSubExpr()));
    if (unary.getOpcode() != clang::UO_Minus && unary.getOpcode() != clang::UO_Not)
      return effects_within(unary);
    return node_of(Op::kSubtract, type, 0, constant(unary.getOpcode() == clang::UO_Not ? -1 : 0, type),
                   lower(unary.getSubExpr()));
  }

  std::optional<Node> lower_integer_function(const clang::CallExpr& call) {
    constexpr std::array<std::string_view, Outline::kQueries> kQueries{
        "get_global_id",  "get_local_id",   "get_group_id",     "get_global_size",
        "get_local_size", "get_num_groups", "get_global_offset"};
    const std::string name = callee_name(call);
    const Outline::Integer type = integer(call.getType());
    if (type.bits == 0 || call.getNumArgs() == 0) return std::nullopt;
    const auto argument = [&](unsigned index) { return lower(call.getArg(index)); };
    if (const auto* query = std::ranges::find(kQueries, name); query != kQueries.end()) {
      const std::int64_t axis = constant_value(call.getArg(0), context()).value_or(-1);
      if (axis < 0 || axis > 2) return std::nullopt;
      Node load = node_of(Op::kLoad, {64, false}, 0,
                          moved({Op::kAddress, {}, query - kQueries.begin()}, constant(axis, kLong), 8));
      load.width = 8;
      return converted(std::move(load), type);
    }
    if (name == "min" || name == "max")
      return node_of(name == "min" ? Op::kMin : Op::kMax, type, 0, argument(0), argument(1));
    if (name == "clamp")
      return node_of(Op::kMin, type, 0, node_of(Op::kMax, type, 0, argument(0), argument(1)), argument(2));
    if ((name != "mul24" && name != "mad24") || call.HasSideEffects(context())) return std::nullopt;
    // Devices differ on a factor that has more bits.
    const Node both = converted(node_of(Op::kOr, type, 0, argument(0), argument(1)), {32, false});
    Node product =
        node_of(Op::kChoose, type, 0, node_of(Op::kLess, kInt, 0, both, constant(1 << 23, both.type)),
                node_of(Op::kMultiply, type, 0, argument(0), argument(1)), Node{Op::kUnknown, type});
    return name == "mul24" ? product : node_of(Op::kAdd, type, 0, std::move(product), argument(2));
  }

  Node lower_call(const clang::CallExpr& call) {
    if (const Definition* callee = definitions_.called_by(call)) {
      if (call.getNumArgs() != callee->function->getNumParams()) return {Op::kGiveUp};
      Node node{Op::kCall, integer(call.getType()), callee - definitions_.used().data()};
      for (const clang::Expr* argument : call.arguments()) node.parts.push_back(lower(argument));
      return node;
    }
    if (std::optional<Node> node = lower_integer_function(call)) return std::move(*node);
    const std::vector<Access> accesses = accesses_of_built_in(call, context());
    Node sequence{Op::kUnknown, integer(call.getType())};
    for (const clang::Expr* argument : call.arguments()) {
      if (const auto access = std::ranges::find(accesses, argument, &Access::pointer);
          access != accesses.end()) {
        add_effects(sequence, access->is_write ? shaped(node_of(Op::kStore, {}, 0, Node(), checked(*access)),
                                                        *access, nullptr)
                                               : checked(*access));
      } else if (accesses.empty() || accesses[0].indexes.empty() ||
                 accesses[0].indexes[0].value != argument) {
        add_effects(sequence, lower(argument));
      }
    }
    if (!accesses.empty() || callee_name(call) == "printf") return sequence;
    const auto has = [&](bool (clang::Type::*is)() const) {
      return llvm::any_of(call.arguments(),
                          [&](const clang::Expr* argument) { return (*argument->getType().*is)(); });
    };
    if (has(&clang::Type::isPointerType)) sequence.parts.push_back({Op::kEscape});
    // What it does with those is not followed, so no launch that gets here is proved.
    if (has(&clang::Type::isPointerType) || has(&clang::Type::isImageType))
      sequence.parts.push_back(checked(nullptr, {}));
    return sequence;
  }

  Node lower_list(const clang::InitListExpr& list) {
    const auto* vector = list.getType()->getAs<clang::VectorType>();
    if (vector == nullptr || vector->getNumElements() != list.getNumInits() ||
        integer(vector->getElementType()).bits == 0)
      return effects_within(list);
    Node lanes{Op::kLanes, integer(vector->getElementType())};
    for (const clang::Expr* lane : list.inits()) lanes.parts.push_back(lower(lane));
    return lanes;
  }

  Node lower_expression(const clang::Expr& expression) {
    if (integer(expression.getType()).bits != 0) {
      if (const std::optional<std::int64_t> value = constant_value(&expression, context()))
        return constant(*value, integer(expression.getType()));
    }
    if (const clang::Expr* target = target_of(expression)) return lower_change(expression, target);
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&expression)) return lower_cast(*cast);
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&expression)) return lower_binary(*binary);
    if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression)) return lower_unary(*unary);
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression)) return lower_call(*call);
    if (const auto* list = llvm::dyn_cast<clang::InitListExpr>(&expression)) return lower_list(*list);
    if (const auto* literal = llvm::dyn_cast<clang::CompoundLiteralExpr>(&expression);
        literal != nullptr && literal->getType()->isVectorType())
      return lower(literal->getInitializer());
    if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&expression);
        choice != nullptr && !choice->getCond()->getType()->isVectorType())
      return node_of(Op::kChoose, integer(choice->getType()), 0, lower(choice->getCond()),
                     lower(choice->getTrueExpr()), lower(choice->getFalseExpr()));
    if (llvm::isa<clang::BinaryConditionalOperator, clang::AtomicExpr>(expression)) return {Op::kGiveUp};
    return effects_within(expression);
  }

  void add_initialiser(Node& sequence, const clang::VarDecl& variable, std::uint64_t offset,
                       const clang::Expr* value) {
    const auto* list = llvm::dyn_cast<clang::InitListExpr>(value);
    const auto* array = context().getAsConstantArrayType(value->getType());
    if (list != nullptr && array != nullptr && list->getNumInits() <= kMostElementsFollowed) {
      for (unsigned index = 0; index < list->getNumInits(); ++index)
        add_initialiser(sequence, variable, offset + index * size_of(array->getElementType(), context()),
                        list->getInit(index));
      return;
    }
    const Access access{
        .variable = &variable, .fixed_offset = offset, .width = size_of(value->getType(), context())};
    add_effects(sequence, value->getType()->hasFloatingRepresentation()
                              ? lower(value)
                              : shaped(node_of(Op::kStore, {}, 0, lower(value), address_of(access, false)),
                                       access, value));
  }

  Node lower_declarations(const clang::Stmt& statement) {
    Node sequence;
    for (const clang::VarDecl* variable : variables_declared_by(statement)) {
      if (!is_private(*variable)) continue;
      if (!holds_only_floats({.variable = variable}))
        sequence.parts.push_back({Op::kForget, {}, number_of(*variable)});
      if (variable->hasInit()) add_initialiser(sequence, *variable, 0, variable->getInit());
    }
    return sequence;
  }

  Node lower_switch(const clang::SwitchStmt& choice) {
    const auto* block = llvm::dyn_cast<clang::CompoundStmt>(choice.getBody());
    if (block == nullptr) return {Op::kGiveUp};
    Node body;
    for (const clang::Stmt* statement : block->body()) {
      while (const auto* label = llvm::dyn_cast<clang::SwitchCase>(statement)) {
        body.parts.push_back({Op::kCase});
        statement = label->getSubStmt();
      }
      add_effects(body, lower(statement));
    }
    return node_of(Op::kSwitch, {}, 0, lower(choice.getCond()), std::move(body));
  }

  Node lower_loop(const clang::Expr* test, const clang::Stmt* body, const clang::Expr* step,
                  bool runs_first) {
    return node_of(Op::kLoop, {}, runs_first ? 1 : 0, test != nullptr ? lower(test) : constant(1, kInt),
                   lower(body), lower(step));
  }

  Node lower_assembly(const clang::AsmStmt& assembly) {
    Node sequence = effects_within(assembly);
    for (const clang::Expr* output : assembly.outputs()) {
      if (const std::optional<Access> access = take_apart(output, context());
          access && access->variable != nullptr)
        sequence.parts.push_back({Op::kForget, {}, number_of(*access->variable)});
    }
    sequence.parts.push_back({Op::kEscape});
    return sequence;
  }

  Node lower(const clang::Stmt* statement) {
    if (statement == nullptr) return {};
    if (const auto* expression = llvm::dyn_cast<clang::Expr>(statement))
      return lower_expression(*expression->IgnoreParens());
    if (llvm::isa<clang::DeclStmt>(statement)) return lower_declarations(*statement);
    if (const auto* choice = llvm::dyn_cast<clang::IfStmt>(statement))
      return node_of(Op::kChoose, {}, 0, lower(choice->getCond()), lower(choice->getThen()),
                     lower(choice->getElse()));
    if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(statement))
      return node_of(Op::kUnknown, {}, 0, lower(loop->getInit()),
                     lower_loop(loop->getCond(), loop->getBody(), loop->getInc(), false));
    if (const auto* loop = llvm::dyn_cast<clang::WhileStmt>(statement))
      return lower_loop(loop->getCond(), loop->getBody(), nullptr, false);
    if (const auto* loop = llvm::dyn_cast<clang::DoStmt>(statement))
      return lower_loop(loop->getCond(), loop->getBody(), nullptr, true);
    if (const auto* choice = llvm::dyn_cast<clang::SwitchStmt>(statement)) return lower_switch(*choice);
    if (const auto* assembly = llvm::dyn_cast<clang::AsmStmt>(statement)) return lower_assembly(*assembly);
    if (const auto* returned = llvm::dyn_cast<clang::ReturnStmt>(statement))
      return node_of(Op::kReturn, {}, 0, lower(returned->getRetValue()));
    if (llvm::isa<clang::BreakStmt>(statement)) return {Op::kBreak};
    if (llvm::isa<clang::ContinueStmt>(statement)) return {Op::kContinue};
    // A `case` that is nested in another statement may be the only way to the code after it.
    has_jump_ |= llvm::isa<clang::GotoStmt, clang::IndirectGotoStmt, clang::SwitchCase>(statement);
    return effects_within(*statement);
  }

  const Definitions& definitions_;
  const Definition* definition_ = nullptr;
  bool has_jump_ = false;  // In that function, and of a kind that an outline cannot show.
  Outline outline_;
  std::map<const clang::VarDecl*, std::uint32_t> variables_;
  std::vector<std::pair<const clang::Expr*, const clang::FunctionDecl*>> accesses_;  // By their numbers.
};

}  // namespace

Outlined outline_program(const Definitions& definitions) { return Outliner(definitions).result(); }

}  // namespace bulkhead::frontend
