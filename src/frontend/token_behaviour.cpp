#include "frontend/token_behaviour.h"

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <initializer_list>
#include <set>
#include <string_view>
#include <vector>

#include "base/state/behaviour.h"
#include "frontend/preprocess.h"

namespace bulkhead::frontend {
namespace {

// Gives a preprocessed unit's tokens as strings, to judge source that Clang cannot parse.
class Words {
 public:
  explicit Words(const Preprocessed& unit) : unit_(unit) {}

  std::size_t size() const { return unit_.tokens.size(); }
  // Empty outside the unit.
  std::string_view operator[](std::size_t index) const {
    if (index >= size()) return {};
    const std::string_view rest = std::string_view(unit_.text).substr(unit_.tokens[index].offset);
    return rest.substr(0, rest.find_first_of(" \n"));
  }
  bool is_among(std::size_t index, std::initializer_list<std::string_view> words) const {
    return std::ranges::count(words, (*this)[index]) != 0;
  }
  bool names_buffer_memory(std::size_t index) const {
    return is_among(index, {"global", "__global", "constant", "__constant"});
  }

 private:
  const Preprocessed& unit_;
};

// The names that are declared as pointers into buffers, or as types of such pointers.
std::set<std::string_view> pointer_names(const Words& words) {
  std::set<std::string_view> names;
  for (std::size_t start = 0; start < words.size(); ++start) {
    if (!words.names_buffer_memory(start) && !names.contains(words[start])) continue;
    bool is_pointer = !words.names_buffer_memory(start);
    std::size_t end = start + 1;
    for (; words[end] == "*" ||
           (!words[end].empty() && (std::isalpha(words[end][0]) != 0 || words[end][0] == '_'));
         ++end)
      is_pointer |= words[end] == "*";
    if (is_pointer && end > start + 1 && words[end - 1] != "*") names.insert(words[end - 1]);
  }
  return names;
}

// As in `(ulong)p`, `(size_t)&p[1]` and `as_ulong(p)`, unless it is masked at once.
bool makes_number_of_pointer(const Words& words, std::size_t at, const std::set<std::string_view>& pointers) {
  const bool is_cast = words.is_among(at, {"long", "ulong", "int", "uint", "size_t", "ptrdiff_t", "intptr_t",
                                           "uintptr_t", "int64_t", "uint64_t", "u64"}) &&
                       words[at + 1] == ")" && words[at - 2] != "sizeof";
  if (!is_cast && !words[at].starts_with("as_")) return false;
  std::size_t operand = at + 2;
  while (words[operand] == "(") ++operand;
  return words[operand] == "&" ||
         (pointers.contains(words[operand]) && !words.is_among(operand + 1, {"[", "->", "%", "&"}));
}

// As in `global int* global* p`, and in a union or a structure that has a pointer into a buffer.
bool puts_pointer_in_memory(const Words& words, std::size_t at, const std::set<std::string_view>& pointers) {
  if (words[at] == "*") return words.names_buffer_memory(at + 1);
  // The address of a pointer, cast to another type.
  if (words[at] == "&")
    return words[at - 1] == ")" && words[at - 2] == "*" && pointers.contains(words[at + 1]) &&
           !words.is_among(at + 2, {"[", "->"});
  if (!words.is_among(at, {"union", "struct"}) || (words[at + 1] != "{" && words[at + 2] != "{"))
    return false;
  for (int depth = 0; !words[++at].empty() && (words[at] != "}" || --depth > 0);) {
    depth += static_cast<int>(words[at] == "{");
    if (words.names_buffer_memory(at)) return true;
  }
  return false;
}

}  // namespace

state::KernelBehaviour behaviour_from_tokens(const std::vector<Preprocessed>& units) {
  // What Clang could not parse may itself vary.
  state::KernelBehaviour any{.may_vary = true, .may_print = false};
  for (const Preprocessed& unit : units) {
    const Words words(unit);
    const std::set<std::string_view> pointers = pointer_names(words);
    any.may_print |= !unit.error.empty() || !unit.missing_file.empty();
    for (std::size_t at = 0; at < words.size(); ++at) {
      any.may_print |= words.is_among(at, {"printf", "__builtin_printf", "asm", "__asm", "__asm__"});
      if (any.stores_address_at.empty() &&
          (makes_number_of_pointer(words, at, pointers) || puts_pointer_in_memory(words, at, pointers)))
        any.stores_address_at = unit.place_of(unit.tokens[at].offset);
    }
  }
  return any;
}

}  // namespace bulkhead::frontend
