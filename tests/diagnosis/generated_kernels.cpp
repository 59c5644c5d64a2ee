#include "generated_kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <random>

namespace bulkhead::test {
namespace {

constexpr std::size_t kCasesInKernel = 16;

struct Type {
  int width = 32;
  bool is_signed = true;

  std::string name() const {
    return std::string(is_signed ? "" : "u") + (width == 8    ? "char"
                                                : width == 16 ? "short"
                                                : width == 32 ? "int"
                                                              : "long");
  }
};

// An integer expression. `bits` bounds its magnitude, so that signed arithmetic can be kept from overflowing.
struct Integer {
  std::string text;
  Type type;
  int bits = 0;

  Integer as(Type other) const {
    return {fmt::format("({}){}", other.name(), text), other,
            other.is_signed ? std::min(bits, other.width) : other.width};
  }
};

// A pointer to uint, or an array of them.
struct Pointer {
  std::string text;
  std::string memory;
  bool is_writable = false;
};

// The type in which C combines the two.
Type common_type(Type one, Type other) {
  const int width = std::max({one.width, other.width, 32});
  return {width, (one.is_signed || one.width < width) && (other.is_signed || other.width < width)};
}

// Writes the statements of one case. C++ leaves the order of arguments open, so each random choice has a
// statement of its own, and a seed gives the same case with any compiler.
class CaseWriter {
 public:
  explicit CaseWriter(std::mt19937_64& random) : random_(random) {}

  std::string write() {
    // Work-items that share a case only read, so they cannot race.
    const bool is_alone = chance(70);
    pointers_ = {{"in", "global"}, {"out", "global", is_alone}};
    std::string text = "uint sum = 0; int turns = 0; ";
    if (is_alone) text += "if (get_global_id(0) + 1 < get_global_size(0)) return; ";
    if (chance(15)) pointers_.push_back({"table", "constant"});
    if (chance(15)) {
      text += "uint own[8] = {2, 7, 1, 8, 2, 8, 1, 8}; ";
      pointers_.push_back({"own", "private", true});
    }
    if (is_alone && chance(25)) {
      text += "vstore16((uint16)(5), 0, tile); ";
      pointers_.push_back({"tile", "local", true});
    }
    for (const char* name : {"n", "m"}) {
      const Type type = any_type();
      const int value = chance(85) ? 1 + below(6) : -below(4);
      text += fmt::format("{} {} = {} * one; ", type.name(), name, value);
      integers_.push_back({name, type, type.is_signed ? 3 : type.width});
    }
    for (const char* name : {"i", "j"}) {
      const Integer& counter = counters_.emplace_back(new_counter(name));
      text += fmt::format("{} {} = {}; ", counter.type.name(), name, 4 + below(12));
    }
    shared_ = below(2);
    return text + loop(0) + "sums[get_global_id(0)] = sum;";
  }

 private:
  int below(std::size_t end) { return static_cast<int>(random_() % end); }
  bool chance(int percent) { return below(100) < percent; }
  template <typename Items>
  auto pick(const Items& items) {
    return items[below(items.size())];
  }
  // Favours the latest, so that what is declared is also used.
  template <typename Item>
  Item recent(const std::vector<Item>& items) {
    return chance(50) ? items.back() : pick(items);
  }

  Type any_type() { return chance(50) ? Type() : Type{8 << below(4), chance(50)}; }
  std::string new_name() { return "v" + std::to_string(names_++); }
  Integer literal(int low, int high) { return {std::to_string(low + below(high - low + 1)), {}, 4}; }
  // A signed counter starts small and takes a limited number of small steps.
  Integer new_counter(const std::string& name) {
    const Type type = any_type();
    return {name, type, type.is_signed ? 12 : type.width};
  }

  Integer leaf() {
    if (chance(40)) return chance(50) ? counters_[shared_] : recent(counters_);
    if (chance(70)) return recent(integers_);
    if (chance(60)) return literal(0, 9);
    const Integer id{pick(std::array{"get_global_id(0)", "get_local_id(0)", "get_group_id(0)",
                                     "get_local_size(0)", "get_global_size(0)"}),
                     {64, false},
                     3};
    return chance(60) ? id.as({}) : id;
  }

  static Integer combined(const Integer& left, const std::string& operation, const Integer& right) {
    const Type type = common_type(left.type, right.type);
    const int bits = operation == "*"    ? left.bits + right.bits
                     : operation == "<<" ? left.bits + 3
                                         : std::max(left.bits, right.bits) + 1;
    if (type.is_signed && bits >= type.width) return combined(left.as({type.width, false}), operation, right);
    return {fmt::format("({} {} {})", left.text, operation, right.text), type,
            type.is_signed ? bits : type.width};
  }

  // The overloads of built-in functions need arguments of one type.
  Integer call(const Integer& first, int depth) {
    const Integer second = integer(depth - 1).as(first.type);
    const int bits = std::max({first.bits, second.bits, first.type.is_signed ? 4 : first.type.width});
    if (chance(60))
      return {fmt::format("{}({}, {})", chance(60) ? "min" : "max", first.as(first.type).text, second.text),
              first.type, bits};
    if (first.bits + second.bits < 23 && chance(50))
      return {fmt::format("mad24((int){}, (int){}, 1)", first.text, second.text),
              {},
              first.bits + second.bits + 1};
    const Integer low = literal(0, 2).as(first.type);
    const Integer high = literal(2, 12).as(first.type);
    return {fmt::format("clamp({}, {}, {})", first.as(first.type).text, low.text, high.text), first.type,
            bits};
  }

  Integer integer(int depth) {
    if (depth <= 0 || chance(40)) return leaf();
    const Integer left = integer(depth - 1);
    switch (below(10)) {
      case 0:
        return left.as(any_type());
      case 1:
        return call(left, depth);
      case 2:
        return combined(left, "&", literal(1, 15));
      case 3: {
        const char* operation = pick(std::array{"/", ">>", "<<"});
        return combined(left, operation, literal(1, 3));
      }
      case 4:
        return combined(
            left, "%",
            chance(50) ? literal(1, 9) : combined(combined(leaf(), "&", literal(7, 7)), "+", literal(1, 1)));
      case 5:
        return combined(literal(0, 15), "-", left);
      default: {
        const char* operation = pick(std::array{"+", "+", "+", "-", "*", "*", "^"});
        return combined(left, operation, integer(depth - 1));
      }
    }
  }

  Pointer pointer() {
    Pointer chosen = recent(pointers_);
    if (chance(20))
      chosen.text = fmt::format(fmt::runtime(pick(std::array{"({} + {})", "(&{}[{}])", "({} + 2 - {})"})),
                                chosen.text, leaf().text);
    return chosen;
  }

  std::string access() {
    const Pointer base = pointer();
    const std::string index = chance(25) ? integers_.back().text : integer(2).text;
    constexpr std::array kReads{"sum = sum * 3 + {0}[{1}]; ", "sum += *({0} + {1}); ",
                                "sum += vload3({1}, {0}).z; ", "sum += (({2} uchar*){0})[{1}]; "};
    constexpr std::array kWrites{"{0}[{1}] = ++sum; ", "{0}[{1}] += 3; ",
                                 "vstore2((uint2)(++sum), {1}, {0}); "};
    const char* form = base.is_writable && chance(50) ? pick(kWrites) : pick(kReads);
    return fmt::format(fmt::runtime(form), base.text, index, base.memory);
  }

  std::string declaration() {
    const std::string name = new_name();
    const Integer value = chance(40) ? counters_[shared_] : integer(2);
    if (chance(65)) {
      const Integer converted = value.as(any_type());
      integers_.push_back({name, converted.type, converted.bits});
      return fmt::format("{} {} = {}; ", converted.type.name(), name, value.text);
    }
    const Pointer base = pointer();
    pointers_.push_back({name, base.memory, base.is_writable});
    return fmt::format("{} uint* {} = {} + {}; ", base.memory, name, base.text, value.text);
  }

  // Spoils what was known of a variable.
  std::string change() {
    if (const Pointer moved = pointers_.back(); moved.text.starts_with('v') && chance(50))
      return moved.text + "++; ";
    if (chance(30)) return recent(integers_).text + " ^= 5; ";
    return pick(counters_).text + " += 2; ";
  }

  std::string condition() {
    const Integer left = integer(1);
    const char* relation = pick(std::array{"<", "<", "<=", ">", ">=", "!="});
    return fmt::format("{} {} {}", left.text, relation, leaf().text);
  }

  std::string loop(int depth) {
    const bool declares = chance(depth == 0 ? 80 : 25);
    const Integer counter =
        declares ? new_counter(new_name()) : counters_[depth == 0 ? 1 - shared_ : shared_];
    const bool rises = chance(75);
    Integer first = chance(70) ? literal(rises ? 0 : 3, rises ? 1 : 9) : leaf();
    if (counter.type.is_signed && first.bits > 4) first = literal(-1, 2);
    const Integer bound = chance(50) ? literal(rises ? 2 : 0, rises ? 6 : 1) : integer(1);
    const char* relation = pick(rises ? std::array{"<", "<", "<="} : std::array{">", ">", ">="});
    const char sign = rises ? '+' : '-';
    const std::string step = chance(70) ? std::string(2, sign) : fmt::format(" {}= {}", sign, 1 + below(4));
    if (declares) counters_.push_back(counter);
    const std::string body = block(depth + 1);
    if (declares) counters_.pop_back();
    return fmt::format("for ({0} {1} = {2}; {1} {3} {4}; {1}{5}) {{ if (++turns > 99) break; {6}}} ",
                       declares ? counter.type.name() : "", counter.text, first.text, relation, bound.text,
                       step, body);
  }

  // One test covers all of a loop's accesses, so a case has few: any that fails would hide a wrong proof.
  std::string block(int depth) {
    const std::size_t integers = integers_.size();
    const std::size_t pointers = pointers_.size();
    std::string text;
    for (int count = below(2) + (depth == 1 ? 1 : 0); count > 0; --count) text += declaration();
    if (chance(8)) text += change();
    if (chance(10)) text += fmt::format("if ({}) continue; ", condition());
    if (depth < 3 && chance(depth == 1 ? 70 : 25)) {
      text += loop(depth);
      if (chance(20)) text += chance(50) ? loop(depth) : access();
    } else if (depth < 4 && chance(20)) {
      text += fmt::format("if ({}) ", condition());
      text += fmt::format("{{ {}}} ", block(depth + 1));
      if (chance(30)) text += "else " + access();
    } else {
      text += access();
    }
    integers_.resize(integers);
    pointers_.resize(pointers);
    return text;
  }

  std::mt19937_64& random_;
  std::vector<Integer> integers_;
  std::vector<Integer> counters_;  // The first two are shared by loops.
  std::vector<Pointer> pointers_;
  int shared_ = 0;  // The one that inner loops and initialisers favour, so that they often meet.
  int names_ = 0;
};

}  // namespace

GeneratedKernels::GeneratedKernels(std::uint64_t seed, std::size_t case_count) {
  constexpr const char* kBuffers = "global uint* out, global uint* in, global uint* sums";
  std::mt19937_64 random(seed);
  source = "constant uint table[12] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8};\n";
  while (cases.size() < case_count) {
    std::string kernel = fmt::format("kernel void {}({}, int which, int one) {{\nlocal uint tile[16];\n",
                                     kernel_of(cases.size()), kBuffers);
    do {
      const std::size_t which = cases.size();
      std::string body = cases.emplace_back(CaseWriter(random).write());
      // In a function, the bounds arrive as hidden arguments.
      if (which % 3 == 2) {
        source +=
            fmt::format("void helper{}({}, local uint* tile, int one) {{ {} }}\n", which, kBuffers, body);
        body = fmt::format("helper{}(out, in + one, sums, tile, one);", which);
      }
      kernel += fmt::format("if (which == {}) {{ {} }}\n", which, body);
    } while (cases.size() < case_count && cases.size() % kCasesInKernel != 0);
    source += kernel + "}\n";
  }
}

std::string GeneratedKernels::kernel_of(std::size_t which) {
  return "cases" + std::to_string(which / kCasesInKernel);
}

}  // namespace bulkhead::test
