// The dynamic linker compares a name with the SONAME of each loaded library before it looks at any file.
#include "base/os/decoy_library.h"

#include <dlfcn.h>
#include <elf.h>

#include <array>
#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "base/os/fd.h"
#include "base/os/mapping.h"

namespace bulkhead::os {
namespace {

// The smallest ELF shared library that the dynamic linker accepts. The library's name follows it in the file.
struct DecoyImage {
  Elf64_Ehdr header;
  std::array<Elf64_Phdr, 3> segments;
  std::array<Elf64_Dyn, 7> dynamic;
  Elf64_Sym no_symbol;
  std::array<Elf64_Word, 4> hash_table;
};

// It says which machine and ABI this process has.
Elf64_Ehdr header_of_this_file() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&header_of_this_file), &self);
  return *static_cast<const Elf64_Ehdr*>(self.dli_fbase);
}

std::string decoy_named(const std::string& name) {
  const std::string strings = '\0' + name + '\0';
  const std::size_t size = sizeof(DecoyImage) + strings.size();
  constexpr std::size_t kDynamic = offsetof(DecoyImage, dynamic);
  constexpr std::size_t kDynamicSize = sizeof(DecoyImage::dynamic);
  DecoyImage image{.header = header_of_this_file(),
                   .segments = {{{PT_LOAD, PF_R | PF_W, 0, 0, 0, size, size, page_size()},
                                 {PT_DYNAMIC, PF_R | PF_W, kDynamic, kDynamic, kDynamic, kDynamicSize,
                                  kDynamicSize, alignof(Elf64_Dyn)},
                                 // Without this, the program's stacks would be made executable.
                                 {PT_GNU_STACK, PF_R | PF_W}}},
                   .dynamic = {{{DT_SONAME, {1}},
                                {DT_STRTAB, {sizeof(DecoyImage)}},
                                {DT_STRSZ, {strings.size()}},
                                {DT_SYMTAB, {offsetof(DecoyImage, no_symbol)}},
                                {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                {DT_HASH, {offsetof(DecoyImage, hash_table)}}}},
                   .hash_table = {1, 1}};
  Elf64_Ehdr& header = image.header;
  header.e_type = ET_DYN;
  header.e_entry = header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  header.e_phoff = offsetof(DecoyImage, segments);
  header.e_phnum = image.segments.size();
  return std::string(reinterpret_cast<const char*>(&image), sizeof image) + strings;
}

}  // namespace

void load_decoy_library(const std::string& name) {
  const std::string image = decoy_named(name);
  Fd file = create_shared_memory("bulkhead-decoy", image.size());
  if (!write_all(file.get(), image)) throw_errno("writing a decoy for " + name);
  // A debugger opens this path too, so it holds our pid and stays valid.
  const auto path = std::filesystem::canonical("/proc/self") / "fd" / std::to_string(file.get());
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE) == nullptr)
    throw std::runtime_error(dlerror());  // NOLINT(concurrency-mt-unsafe)
  file.release();
}

}  // namespace bulkhead::os
