#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/state/fields.h"

namespace bulkhead::checks {

// A program with all left out that has no bearing on its addresses: floats, and the contents of shared
// memory. It is small and needs no Clang, so a worker can prove things about it as a kernel is launched.
struct Outline {
  struct Integer {
    std::uint8_t bits = 0;  // Zero for any other type.
    bool is_signed = false;
    BULKHEAD_FIELDS(bits, is_signed)
  };

  // The comments name a node's parts, and then its `number`.
  enum class Op : std::uint8_t {
    kUnknown,   // Any, for their effects. A block is one of these.
    kConstant,  // None; the value.
    kConvert,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kRemainder,
    kShiftLeft,
    kShiftRight,
    kAnd,
    kOr,
    kXor,
    kMin,
    kMax,
    kLess,
    kLessOrEqual,
    kEqual,
    kNot,
    kChoose,   // Condition, value if true, value if false. Also `if`, && and ||.
    kLast,     // Any. It has the value of the last.
    kLanes,    // The lanes of a vector.
    kAddress,  // None; the variable.
    kAdvance,  // Pointer, index; the stride in bytes.
    kIndex,    // An index into an array in a structure; its length.
    kAccess,   // Pointer; the access. It has the pointer's value, and is the pointer of each of the next
               // three.
    kLoad,     // Pointer.
    kStore,    // Value, pointer.
    kUpdate,   // Operand, pointer, the new value; whether the result is the old value.
    kOld,      // These two stand in the new value of a kUpdate.
    kOperand,
    kForget,  // None; the variable, which no longer has a known value.
    kEscape,  // Any. It may write any variable whose address is taken.
    kCall,    // The arguments; the function.
    kLoop,    // Condition, body, step; whether the body comes first.
    kSwitch,  // Value, body.
    kCase,
    kBreak,
    kContinue,
    kReturn,  // The value, if any.
    kGiveUp,  // Something that is not understood, such as `goto`.
  };

  struct Node {
    Op op = Op::kUnknown;
    Integer type;  // Of a vector, its lanes'.
    std::int64_t number = 0;
    std::vector<Node> parts;
    std::uint32_t width = 0;  // In bytes, of what is accessed.
    std::uint16_t alignment = 1;
    std::uint8_t lanes = 1;
    bool is_private = true;  // Whether the access may be to private memory.
    BULKHEAD_FIELDS(op, type, number, parts, width, alignment, lanes, is_private)
  };

  struct Variable {
    std::uint64_t size = 0;
    std::uint64_t alignment = 1;
    bool is_private = true;
    bool is_pointed_to = false;
    BULKHEAD_FIELDS(size, alignment, is_private, is_pointed_to)
  };

  struct Parameter {
    std::uint32_t variable = 0;
    Integer type;
    std::uint64_t alignment = 0;  // Of what it points to. Zero unless it is a pointer.
    BULKHEAD_FIELDS(variable, type, alignment)
  };

  struct Function {
    std::vector<Parameter> parameters;
    std::vector<std::uint32_t> variables;  // Its own, which end with it.
    Node body;
    BULKHEAD_FIELDS(parameters, variables, body)
  };

  // The first variables hold what the work-item functions return, in three of 8 bytes each.
  enum Query : std::uint8_t {
    kGlobalId,
    kLocalId,
    kGroupId,
    kGlobalSize,
    kLocalSize,
    kNumGroups,
    kGlobalOffset,
    kQueries
  };

  std::vector<Variable> variables;
  std::vector<Function> functions;
  std::map<std::string, std::uint32_t> kernels;
  BULKHEAD_FIELDS(variables, functions, kernels)
};

}  // namespace bulkhead::checks
