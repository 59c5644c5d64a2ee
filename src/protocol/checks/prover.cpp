#include "protocol/checks/prover.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/state/launch.h"
#include "protocol/checks/interval.h"
#include "protocol/checks/outline.h"

namespace bulkhead::checks {
namespace {

using Node = Outline::Node;
using Op = Outline::Op;

constexpr std::int64_t kNoVariable = -1;
constexpr Outline::Integer kOffset{64, true};
constexpr Outline::Integer kSize{64, false};
// A loop this short is followed turn by turn, which keeps the elements of small arrays apart.
constexpr int kMostExactTurns = 32;
constexpr int kDeepestNesting = 600;

struct GaveUp : std::exception {};

// An integer, a vector of integers, or a pointer into a variable, whose `range` is then its offset.
struct Value {
  Interval range = Interval::all_of({});
  std::int64_t variable = kNoVariable;
  std::vector<Interval> lanes;

  Interval as(Outline::Integer type) const {
    return variable == kNoVariable && lanes.empty() ? range.converted_to(type) : Interval::all_of(type);
  }
  Value joined(const Value& other) const {
    if (variable != other.variable || lanes.size() != other.lanes.size()) return {};
    Value both{range.joined(other.range), variable, lanes};
    for (std::size_t lane = 0; lane < lanes.size(); ++lane)
      both.lanes[lane] = lanes[lane].joined(other.lanes[lane]);
    return both;
  }
};

// What is known of private memory at one place in the code.
class Memory {
 public:
  using Address = std::pair<std::int64_t, std::int64_t>;  // A variable, and an offset in it.
  struct Cell {
    Interval range;
    std::int64_t variable = kNoVariable;
    std::uint32_t width = 0;
    Outline::Integer type;
  };

  static Memory unreached() { return Memory(false); }
  explicit Memory(bool is_reached = true) : is_reached_(is_reached) {}

  bool is_reached() const { return is_reached_; }
  std::int64_t size() const { return static_cast<std::int64_t>(cells_.size()); }
  const Cell* find(Address address, std::uint32_t width) const {
    const auto found = cells_.find(address);
    return found != cells_.end() && found->second.width == width ? &found->second : nullptr;
  }
  void set(Address address, const Cell& cell) { cells_[address] = cell; }
  // Of the bytes from `start` up to `end`.
  void forget(std::int64_t variable, Wide start = 0, Wide end = INT64_MAX) {
    auto cell = cells_.lower_bound({variable, static_cast<std::int64_t>(start) - 7});
    while (cell != cells_.end() && cell->first.first == variable && cell->first.second < end)
      cell = cell->first.second + cell->second.width > start ? cells_.erase(cell) : std::next(cell);
  }
  void forget_pointed_to(const Outline& outline) {
    std::erase_if(cells_,
                  [&](const auto& cell) { return outline.variables[cell.first.first].is_pointed_to; });
  }

  // Returns whether that changed anything.
  bool join(const Memory& other, bool widens = false) {
    if (!other.is_reached_) return false;
    if (!is_reached_) return *this = other, true;
    bool changed = false;
    for (auto entry = cells_.begin(); entry != cells_.end();) {
      Cell& cell = entry->second;
      const Cell* twin = other.find(entry->first, cell.width);
      if (twin == nullptr || twin->variable != cell.variable) {
        entry = cells_.erase(entry);
        changed = true;
        continue;
      }
      const Interval theirs = twin->range.converted_to(cell.type);
      const Interval both = theirs == cell.range ? theirs
                            : widens             ? cell.range.widened(theirs, cell.type)
                                                 : cell.range.joined(theirs);
      changed |= std::exchange(cell.range, both) != both;
      ++entry;
    }
    return changed;
  }

 private:
  bool is_reached_;
  std::map<Address, Cell> cells_;
};

// Runs one kernel of an Outline for all work-items at once.
class Prover {
 public:
  Prover(const Outline& outline, std::int64_t& steps)
      : outline_(outline), variables_(outline.variables), steps_(steps) {}

  std::set<std::int64_t> run(const Outline::Function& kernel, const KnownLaunch& launch) && {
    for (std::size_t axis = 0; axis < 3; ++axis) set_queries(axis, launch);
    std::vector<Value> arguments(kernel.parameters.size());
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const std::optional<std::uint64_t> known =
          index < launch.arguments.size() ? launch.arguments[index] : std::nullopt;
      if (const std::uint64_t alignment = kernel.parameters[index].alignment; alignment != 0) {
        arguments[index] = {Interval::point(0), static_cast<std::int64_t>(variables_.size())};
        variables_.push_back({known.value_or(0), alignment, false});
      } else if (known) {
        arguments[index] = {Interval::point(*known)};
      }
    }
    call(kernel, arguments);
    return std::move(doubtful_);
  }

 private:
  // Where jumps lead, with what is known there.
  struct Targets {
    Memory broken = Memory::unreached();
    Memory continued = Memory::unreached();
    Memory returned = Memory::unreached();
    Memory switched = Memory::unreached();
    std::optional<Value> result;
  };

  void spend(std::int64_t steps) {
    steps_ -= steps;
    if (steps_ < 0) throw GaveUp();
  }
  void join_into(Memory& target) {
    spend(memory_.size());
    target.join(memory_);
  }
  Value jump_to(Memory& target) {
    join_into(target);
    memory_ = Memory::unreached();
    return {};
  }

  void set_queries(std::size_t axis, const KnownLaunch& launch) {
    const auto in = [axis](const state::Range& range, Wide otherwise) {
      return axis < range.size() ? Wide{range[axis]} : otherwise;
    };
    const Wide global = in(launch.global, 1);
    const Wide offset = in(launch.offset, 0);
    const Wide most = in(launch.local, global);
    const Wide least = in(launch.local, 1);
    const auto set = [&](Outline::Query query, const Interval& range) {
      memory_.set({query, axis * 8}, {range, kNoVariable, 8, kSize});
    };
    if (global == 0 || most == 0) throw GaveUp();
    if (!launch.local.empty() || !launch.global.empty())
      set(Outline::kLocalId, Interval::from_to(0, most - 1));
    if (launch.global.empty()) return;
    const Interval groups = Interval::from_to((global - 1) / most + 1, (global - 1) / least + 1);
    set(Outline::kGlobalId, Interval::from_to(offset, offset + global - 1));
    set(Outline::kGroupId, Interval::from_to(0, groups.high - 1));
    set(Outline::kGlobalSize, Interval::point(global));
    set(Outline::kLocalSize, Interval::from_to(global % least == 0 ? least : 1, most));
    set(Outline::kNumGroups, groups);
    set(Outline::kGlobalOffset, Interval::point(offset));
  }

  bool is_inside(const Value& pointer, std::uint32_t width) const {
    return pointer.variable != kNoVariable && pointer.range.low >= 0 &&
           pointer.range.high + width <= variables_[pointer.variable].size;
  }

  Value check(const Node& access) {
    const bool outer_index_is_bad = std::exchange(index_is_bad_, false);
    Value pointer = evaluate(access.parts[0]);
    if (std::exchange(index_is_bad_, outer_index_is_bad) || !is_inside(pointer, access.width) ||
        (pointer.range.low | pointer.range.step | variables_[pointer.variable].alignment) %
                access.alignment !=
            0) {
      if (memory_.is_reached()) doubtful_.insert(access.number);
      // A bad read gives zero and a bad write is dropped, so the access may be to any part of it or to none.
      pointer.range = Interval::all_of(kOffset);
    }
    return pointer;
  }

  // Nothing unless it leads to one place in private memory.
  std::optional<Memory::Address> address_in(const Value& pointer) const {
    if (pointer.variable == kNoVariable || !variables_[pointer.variable].is_private ||
        !pointer.range.is_point())
      return std::nullopt;
    return Memory::Address(pointer.variable, pointer.range.low);
  }

  Value load(const Value& pointer, const Node& node) const {
    const std::optional<Memory::Address> address = address_in(pointer);
    const std::uint32_t width = node.lanes == 1 ? node.width : node.type.bits / 8;
    Value value{Interval::all_of(node.type)};
    for (std::int64_t lane = 0; address && lane < node.lanes; ++lane) {
      const Memory::Cell* cell = memory_.find({address->first, address->second + lane * width}, width);
      const Value held = cell != nullptr ? Value{cell->range, cell->variable} : Value();
      if (node.lanes != 1) {
        value.lanes.push_back(held.as(node.type));
      } else {
        value = node.type.bits != 0            ? Value{held.as(node.type)}
                : held.variable != kNoVariable ? held
                                               : Value();
      }
    }
    return value;
  }

  void store(const Value& pointer, const Value& value, const Node& node) {
    if (pointer.variable == kNoVariable) {
      spend(memory_.size());
      if (node.is_private) memory_.forget_pointed_to(outline_);
      return;
    }
    is_inside(pointer, node.width)
        ? memory_.forget(pointer.variable, pointer.range.low, pointer.range.high + node.width)
        : memory_.forget(pointer.variable);
    const std::optional<Memory::Address> address = address_in(pointer);
    if (!address) return;
    if (node.type.bits == 0) {
      if (value.variable != kNoVariable)
        memory_.set(*address, {value.range, value.variable, node.width, kOffset});
    } else if (node.lanes == 1) {
      memory_.set(*address, {value.as(node.type), kNoVariable, node.width, node.type});
    } else if (value.lanes.size() == node.lanes) {
      const std::uint32_t width = node.type.bits / 8;
      for (std::int64_t lane = 0; lane < node.lanes; ++lane)
        memory_.set({address->first, address->second + lane * width},
                    {value.lanes[lane].converted_to(node.type), kNoVariable, width, node.type});
    }
  }

  static bool has_effects(const Node& node) {
    return node.op == Op::kStore || node.op == Op::kUpdate || node.op >= Op::kForget ||
           std::ranges::any_of(node.parts, has_effects);
  }

  // Has the variables in an expression with no effects take only the values that put it between the two.
  void narrow(const Node& node, Wide least, Wide most) {
    if (node.type.bits == 0 || node.lanes != 1 || !memory_.is_reached()) return;
    const std::optional<Interval> range = evaluate(node).as(node.type).clipped(least, most);
    if (!range) {
      memory_ = Memory::unreached();
    } else if (node.op == Op::kLoad) {
      if (const auto address = address_in(evaluate(node.parts[0])))
        memory_.set(*address, {*range, kNoVariable, node.width, node.type});
    } else if (node.op == Op::kConvert || node.op == Op::kAdd || node.op == Op::kSubtract) {
      const Node& first = node.parts[0];
      const Interval left = evaluate(first).as(first.type);
      Interval added = node.op == Op::kConvert ? Interval::point(0) : evaluate(node.parts[1]).as(node.type);
      if (node.op == Op::kSubtract) added = {-added.high, -added.low};
      const Interval all = Interval::all_of(node.type);
      if (left.low + added.low >= all.low && left.high + added.high <= all.high)
        narrow(first, range->low - added.high, range->high - added.low);
    }
  }

  // Goes on where the comparison holds, and returns the memory where it does not.
  Memory split_on_comparison(const Node& test) {
    const Node& one = test.parts[0];
    const Node& other = test.parts[1];
    const Interval left = evaluate(one).as(one.type);
    const Interval right = evaluate(other).as(other.type);
    spend(memory_.size());
    Memory otherwise = memory_;
    if (has_effects(test)) return otherwise;
    const Interval all = Interval::all_of({});
    const int gap = test.op == Op::kLess ? 1 : 0;
    if (test.op != Op::kEqual) {
      narrow(one, right.low + 1 - gap, all.high);
      narrow(other, all.low, left.high - 1 + gap);
    } else if (right.is_point()) {
      narrow(one, left.low + (left.low == right.low ? 1 : 0), left.high - (left.high == right.low ? 1 : 0));
    }
    std::swap(otherwise, memory_);
    narrow(one, test.op == Op::kEqual ? right.low : all.low, right.high - gap);
    narrow(other, left.low + gap, test.op == Op::kEqual ? left.high : all.high);
    return otherwise;
  }

  // The same, for any condition.
  Memory split_on(const Node& test) {
    if (test.op == Op::kLess || test.op == Op::kLessOrEqual || test.op == Op::kEqual)
      return split_on_comparison(test);
    if (test.op == Op::kNot) {
      Memory holds = split_on(test.parts[0]);
      return std::exchange(memory_, std::move(holds));
    }
    if (test.op == Op::kChoose) {
      Memory second = split_on(test.parts[0]);
      Memory otherwise = split_on(test.parts[1]);
      std::swap(memory_, second);
      otherwise.join(split_on(test.parts[2]));
      memory_.join(second);
      return otherwise;
    }
    const Interval range = evaluate(test).as(test.type);
    spend(memory_.size());
    if (range == Interval::point(0)) return std::exchange(memory_, Memory::unreached());
    return range.clipped(0, 0) ? memory_ : Memory::unreached();
  }

  Value truth_of(const Node& test) {
    const Memory otherwise = split_on(test);
    const Value truth{Interval::from_to(otherwise.is_reached() ? 0 : 1,
                                        memory_.is_reached() || !otherwise.is_reached() ? 1 : 0)};
    memory_.join(otherwise);
    return truth;
  }

  Value choose(const Node& node) {
    Memory other = split_on(node.parts[0]);
    const Value first = evaluate(node.parts[1]);
    std::swap(memory_, other);
    const Value second = evaluate(node.parts[2]);
    Value result = !other.is_reached() ? second : !memory_.is_reached() ? first : first.joined(second);
    memory_.join(other);
    return result;
  }

  bool is_short(const Node& test) {
    if (test.op == Op::kNot) return is_short(test.parts[0]);
    if ((test.op != Op::kLess && test.op != Op::kLessOrEqual) || has_effects(test)) return false;
    const Interval left = evaluate(test.parts[0]).as(test.parts[0].type);
    const Interval right = evaluate(test.parts[1]).as(test.parts[1].type);
    return left.is_point() && right.is_point() && right.low - left.low <= kMostExactTurns &&
           left.low - right.low <= kMostExactTurns;
  }

  Value loop(const Node& node) {
    Memory outer_break = std::exchange(targets_.broken, Memory::unreached());
    Memory outer_continue = std::exchange(targets_.continued, Memory::unreached());
    const auto turn = [&](bool tests) {
      if (tests) targets_.broken.join(split_on(node.parts[0]));
      evaluate(node.parts[1]);
      memory_.join(std::exchange(targets_.continued, Memory::unreached()));
      evaluate(node.parts[2]);
    };
    if (node.number != 0) turn(false);
    for (int turns = 0; turns <= kMostExactTurns && memory_.is_reached() && is_short(node.parts[0]); ++turns)
      turn(true);
    for (Memory start = Memory::unreached(); start.join(memory_, true);) {
      memory_ = start;
      turn(true);
    }
    memory_ = std::exchange(targets_.broken, std::move(outer_break));
    targets_.continued = std::move(outer_continue);
    return {};
  }

  // Any case may be taken, or none.
  Value run_switch(const Node& node) {
    evaluate(node.parts[0]);
    Memory outer_break = std::exchange(targets_.broken, memory_);
    Memory outer_switch = std::exchange(targets_.switched, std::exchange(memory_, Memory::unreached()));
    for (const Node& statement : node.parts[1].parts) {
      if (statement.op == Op::kCase) memory_.join(targets_.switched);
      evaluate(statement);
    }
    memory_.join(std::exchange(targets_.broken, std::move(outer_break)));
    targets_.switched = std::move(outer_switch);
    return {};
  }

  Value call(const Outline::Function& function, const std::vector<Value>& arguments) {
    Targets outer = std::exchange(targets_, {});
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const Outline::Parameter& parameter = function.parameters.at(index);
      store(
          {Interval::point(0), parameter.variable}, arguments[index],
          {.type = parameter.type, .width = static_cast<std::uint32_t>(variables_[parameter.variable].size)});
    }
    evaluate(function.body);
    // It may end without a `return`.
    Value result = memory_.is_reached() ? Value() : targets_.result.value_or(Value());
    memory_.join(targets_.returned);
    for (const std::uint32_t variable : function.variables) memory_.forget(variable);
    targets_ = std::move(outer);
    return result;
  }

  std::vector<Value> evaluate_parts(const Node& node) {
    std::vector<Value> values;
    values.reserve(node.parts.size());
    for (const Node& part : node.parts) values.push_back(evaluate(part));
    return values;
  }

  Value update(const Node& node) {
    const Value operand = evaluate(node.parts[0]);
    const Value pointer = evaluate(node.parts[1]);
    const Value old = old_ = load(pointer, node);
    operand_ = operand;
    const Value result = evaluate(node.parts[2]);
    store(pointer, result, node);
    return node.number != 0 ? old : result;
  }

  Value evaluate(const Node& node) {
    if (!memory_.is_reached()) return {};
    spend(1);
    if (++depth_ > kDeepestNesting) throw GaveUp();
    Value value = evaluate_control(node);
    --depth_;
    return value;
  }

  // The nodes that decide themselves which of their parts run.
  Value evaluate_control(const Node& node) {
    switch (node.op) {
      case Op::kUnknown:
        for (const Node& part : node.parts) evaluate(part);
        return {Interval::all_of(node.type)};
      case Op::kLess:
      case Op::kLessOrEqual:
      case Op::kEqual:
      case Op::kNot:
        return truth_of(node);
      case Op::kChoose:
        return choose(node);
      case Op::kAccess:
        return check(node);
      case Op::kUpdate:
        return update(node);
      case Op::kLoop:
        return loop(node);
      case Op::kSwitch:
        return run_switch(node);
      default:
        return apply(node, evaluate_parts(node));
    }
  }

  Value apply(const Node& node, std::vector<Value> parts) {
    switch (node.op) {
      case Op::kConstant:
        return {Interval::point(node.number).converted_to(node.type)};
      case Op::kConvert:
        return {parts[0].as(node.parts[0].type).converted_to(node.type)};
      case Op::kLast:
        return parts.back();
      case Op::kLanes: {
        Value vector;
        for (const Value& lane : parts) vector.lanes.push_back(lane.as(node.type));
        return vector;
      }
      case Op::kAddress:
        return {Interval::point(0), node.number};
      case Op::kAdvance:
        if (parts[0].variable == kNoVariable) return {};
        return {calculate(Op::kAdd, parts[0].range,
                          calculate(Op::kMultiply, parts[1].as(node.parts[1].type),
                                    Interval::point(node.number), kOffset),
                          kOffset),
                parts[0].variable};
      case Op::kIndex:
        index_is_bad_ |= parts[0].as(node.type).low < 0 || parts[0].as(node.type).high >= node.number;
        return parts[0];
      case Op::kLoad:
        return load(parts[0], node);
      case Op::kStore:
        store(parts[1], parts[0], node);
        return parts[0];
      case Op::kOld:
        return old_;
      case Op::kOperand:
        return operand_;
      case Op::kForget:
        memory_.forget(node.number);
        return {};
      case Op::kEscape:
        store({}, {}, node);
        return {};
      case Op::kCall:
        return call(outline_.functions.at(node.number), parts);
      case Op::kCase:
        return {};
      case Op::kBreak:
        return jump_to(targets_.broken);
      case Op::kContinue:
        return jump_to(targets_.continued);
      case Op::kReturn:
        parts.resize(1);
        targets_.result = targets_.result ? targets_.result->joined(parts[0]) : parts[0];
        return jump_to(targets_.returned);
      case Op::kGiveUp:
        throw GaveUp();
      default:
        return {calculate(node.op, parts[0].as(node.type), parts[1].as(node.parts[1].type), node.type)};
    }
  }

  const Outline& outline_;
  std::vector<Outline::Variable> variables_;  // With one for each pointer that the kernel is given.
  std::int64_t& steps_;
  Memory memory_;
  Targets targets_;
  Value old_;
  Value operand_;
  bool index_is_bad_ = false;
  int depth_ = 0;
  std::set<std::int64_t> doubtful_;
};

}  // namespace

std::optional<std::set<std::int64_t>> doubtful_accesses(const Outline& outline, std::uint32_t kernel,
                                                        const KnownLaunch& launch, std::int64_t& steps) try {
  return Prover(outline, steps).run(outline.functions.at(kernel), launch);
} catch (const GaveUp&) {
  return std::nullopt;
}

}  // namespace bulkhead::checks
