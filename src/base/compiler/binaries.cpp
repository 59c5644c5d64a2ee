#include "base/compiler/binaries.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string_view>

namespace bulkhead::compiler {
namespace {

constexpr std::size_t kAbsent = std::string_view::npos;

// For a line such as ".visible .global .align 4 .u32 total = 1;".
bool declares_ptx_variable(std::string_view line) {
  line = line.substr(0, std::min(line.find_first_of("[=;"), line.find("//")));
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  if (!line.starts_with('.') || line.find(".global ") == kAbsent) return false;
  line = line.substr(0, line.find_last_not_of(' ') + 1);
  for (const std::string_view other : {".param ", ".file", ".samplerref "}) {
    if (line.find(other) != kAbsent) return false;
  }
  // The compiler's own constants: string literals, initialisers of private arrays, and the maths library's
  // tables.
  constexpr std::array<std::string_view, 3> kConstants{"_$_str", "__const_$_", "__cudart_"};
  const std::string_view name = line.substr(line.rfind(' ') + 1);
  return std::ranges::none_of(kConstants, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool ptx_has_variables(std::string_view ptx) {
  for (std::size_t at = 0; (at = ptx.find(".global ", at)) != kAbsent; ++at) {
    const std::size_t start = ptx.rfind('\n', at) + 1;
    if (declares_ptx_variable(ptx.substr(start, ptx.find('\n', at) - start))) return true;
  }
  return false;
}

template <typename T>
std::optional<T> value_at(std::string_view bytes, std::size_t offset) {
  if (offset > bytes.size() || sizeof(T) > bytes.size() - offset) return std::nullopt;
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// True too if the image cannot be read.
bool has_writable_data(std::string_view elf) {
  const auto header = value_at<Elf64_Ehdr>(elf, 0);
  if (!header || header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_shnum == 0) return true;
  const auto section_at = [&](std::size_t index) {
    return value_at<Elf64_Shdr>(elf, header->e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto names = section_at(header->e_shstrndx);
  for (std::size_t index = 0; index < header->e_shnum; ++index) {
    const auto section = section_at(index);
    if (!section || !names) return true;
    if ((section->sh_flags & SHF_WRITE) == 0 || section->sh_size == 0) continue;
    const std::string_view name = elf.substr(std::min(names->sh_offset + section->sh_name, elf.size()));
    // Only the dynamic linker writes these.
    if (!name.starts_with(".got") && !name.starts_with(".dynamic") && !name.starts_with(".data.rel.ro"))
      return true;
  }
  return false;
}

// A PoCL binary holds a shared library for each kernel, whose writable data has the program's variables.
bool pocl_binary_has_variables(std::string_view binary) {
  constexpr std::string_view kMagic = ELFMAG;
  if (binary.find(kMagic) == kAbsent) return true;
  for (std::size_t at = 0; (at = binary.find(kMagic, at)) != kAbsent; ++at) {
    if (has_writable_data(binary.substr(at))) return true;
  }
  return false;
}

}  // namespace

bool shows_no_variables(std::string_view binary) {
  if (binary.starts_with("poclbin")) return !pocl_binary_has_variables(binary);
  const bool is_ptx = binary.starts_with("//") && binary.find("\n.target sm_") != kAbsent;
  return is_ptx && !ptx_has_variables(binary);
}

}  // namespace bulkhead::compiler
