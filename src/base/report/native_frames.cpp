#include "base/report/native_frames.h"

#include <backtrace.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"

namespace bulkhead::report {
namespace {

using CodeRanges = std::vector<std::pair<std::uintptr_t, std::uintptr_t>>;

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

int add_own_code(dl_phdr_info* module, std::size_t /*size*/, void* ranges) {
  const auto here = reinterpret_cast<std::uintptr_t>(&add_own_code);
  const bool is_loader = base_name(module->dlpi_name).starts_with("libOpenCL");
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    const std::uintptr_t start = module->dlpi_addr + segment.p_vaddr;
    const std::uintptr_t end = start + segment.p_memsz;
    if (segment.p_type == PT_LOAD && (is_loader || (start <= here && here < end))) {
      static_cast<CodeRanges*>(ranges)->emplace_back(start, end);
    }
  }
  return 0;
}

bool is_own_code(std::uintptr_t address) {
  static const CodeRanges* const ranges = [] {
    auto* const found = new CodeRanges;
    dl_iterate_phdr(add_own_code, found);
    return found;
  }();
  return std::ranges::any_of(
      *ranges, [&](const auto& range) { return range.first <= address && address < range.second; });
}

// A native stack that has been unwound before, and can be recognised without unwinding. Unwinding takes
// microseconds, and a loop makes its calls from the same few stacks. One is recognised by its depth, and by
// finding the same return addresses in the same places.
struct KnownStack {
  struct Slot {
    const std::uintptr_t* place;
    std::uintptr_t return_address;
  };

  // From the innermost on, so that each place is known to be in a live frame before it is read.
  bool is_current() const {
    return std::ranges::all_of(slots, [](const Slot& slot) { return *slot.place == slot.return_address; });
  }

  std::size_t most = 0;
  ReturnAddresses addresses;
  std::vector<Slot> slots;
};

// Caches unwound native stacks by their depth.
class KnownStacks {
 public:
  std::optional<ReturnAddresses> find(const void* depth, std::size_t most) {
    const os::MutexLock lock(mutex_);
    for (auto [each, end] = by_depth_.equal_range(depth); each != end; ++each) {
      if (each->second.most == most && each->second.is_current()) return each->second.addresses;
    }
    return std::nullopt;
  }

  void add(const void* depth, const KnownStack& stack) {
    constexpr std::size_t kMostStacks = 1024;
    const os::MutexLock lock(mutex_);
    if (by_depth_.size() == kMostStacks) by_depth_.clear();
    by_depth_.emplace(depth, stack);
  }

 private:
  os::Mutex mutex_;
  std::unordered_multimap<const void*, KnownStack> by_depth_ GUARDED_BY(mutex_);
};

// Both lists have their room already, since nothing may be thrown through the unwinder.
_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* argument) {
  auto& stack = *static_cast<KnownStack*>(argument);
  const std::uintptr_t after_call = _Unwind_GetIP(context);
  if (after_call == 0) return _URC_NO_REASON;
  if (stack.slots.size() < stack.slots.capacity())
    stack.slots.push_back({reinterpret_cast<const std::uintptr_t*>(_Unwind_GetCFA(context)) - 1, after_call});
  if (!is_own_code(after_call - 1)) stack.addresses.push_back(after_call - 1);
  return stack.addresses.size() == stack.most ? _URC_END_OF_STACK : _URC_NO_REASON;
}

void ignore_error(void* /*data*/, const char* /*message*/, int /*error*/) {}

backtrace_state* debug_information() {
  static backtrace_state* const state =
      backtrace_create_state(nullptr, /*threaded=*/1, ignore_error, nullptr);
  return state;
}

std::string demangled(const char* symbol) {
  if (!std::string_view(symbol).starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : symbol;
}

// Called for each inlined frame at an address, from the innermost.
int add_source_frame(void* frames, std::uintptr_t /*address*/, const char* file, int line,
                     const char* function) {
  if (file == nullptr) return 0;
  const std::string_view path = file;
  static_cast<Frames*>(frames)->push_back(
      {.line = line,
       .function = function != nullptr ? demangled(function) : "",
       .file = file,
       .is_wrapper = path.find("/CL/") != std::string_view::npos ||
                     path.find("/include/c++/") != std::string_view::npos ||
                     path.starts_with("/usr/include/")});
  return 0;
}

void take_symbol(void* data, std::uintptr_t /*address*/, const char* symbol, std::uintptr_t /*start*/,
                 std::uintptr_t /*size*/) {
  if (symbol != nullptr) *static_cast<const char**>(data) = symbol;
}

Frame frame_in_module(std::uintptr_t address) {
  Dl_info module{};
  if (dladdr(reinterpret_cast<void*>(address), &module) == 0) return {.offset = address};
  const char* symbol = module.dli_sname != nullptr ? module.dli_sname : "";
  backtrace_syminfo(debug_information(), address, take_symbol, ignore_error, static_cast<void*>(&symbol));
  constexpr std::array kRuntimes{"libc.so", "libstdc++.so", "libpthread.so"};
  constexpr std::array kInStdOrCl{"_ZSt", "_ZNSt", "_ZNKSt", "_ZN2cl", "_ZNK2cl"};
  return {.function = demangled(symbol),
          .module = std::string(base_name(module.dli_fname)),
          .offset = address - reinterpret_cast<std::uintptr_t>(module.dli_fbase),
          .is_wrapper =
              starts_with_any(symbol, kInStdOrCl) || starts_with_any(base_name(module.dli_fname), kRuntimes)};
}

bool is_binding(std::uintptr_t address) {
  constexpr std::array kModules{"python",         "libpython", "libffi", "_ctypes.",
                                "_cffi_backend.", "_cl.",      "libjvm", "libJOCL",
                                "libjocl",        "liblwjgl",  "jna",    "libjnidispatch"};
  const Frame frame = frame_in_module(address);
  return frame.module.empty() || starts_with_any(frame.module, kModules);
}

}  // namespace

[[gnu::noinline]] ReturnAddresses unwind(std::size_t most) {
  constexpr std::size_t kMostOwnFrames = 32;
  const void* const depth = __builtin_frame_address(0);
  KnownStacks& known = os::per_process<KnownStacks>();
  if (std::optional<ReturnAddresses> addresses = known.find(depth, most)) return std::move(*addresses);

  KnownStack stack{most};
  stack.addresses.reserve(most);
  stack.slots.reserve(most + kMostOwnFrames);
  _Unwind_Backtrace(add_frame, &stack);
  const bool is_whole = stack.slots.size() < stack.slots.capacity();
  std::erase_if(stack.slots, [&](const KnownStack::Slot& slot) { return slot.place < depth; });
  // Not so under a signal handler, or on a processor that keeps return addresses elsewhere.
  if (is_whole && !stack.slots.empty() && stack.is_current()) known.add(depth, stack);
  return std::move(stack.addresses);
}

std::optional<std::size_t> room_in_frame(const void* address) {
  // A frame ends at its CFA, below which a call has put its return address.
  struct Search {
    std::uintptr_t address;
    std::optional<std::size_t> room;
  } search{reinterpret_cast<std::uintptr_t>(address)};
  constexpr std::size_t kLargestStack = std::size_t{1} << 26;
  if (search.address - reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) > kLargestStack)
    return {};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& found = *static_cast<Search*>(data);
        const std::uintptr_t end = _Unwind_GetCFA(context);
        if (end <= found.address) return _URC_NO_REASON;
        // Under a signal handler or a coroutine, the next frame may be on another stack.
        if (end - found.address < kLargestStack) found.room = end - found.address;
        return _URC_END_OF_STACK;
      },
      &search);
  return search.room;
}

std::optional<Variable> variable_at(const void* address) {
  std::optional<Variable> variable;
  backtrace_syminfo(
      debug_information(), reinterpret_cast<std::uintptr_t>(address),
      [](void* found, std::uintptr_t inside, const char* symbol, std::uintptr_t start, std::uintptr_t size) {
        if (symbol != nullptr && size != 0)
          static_cast<std::optional<Variable>*>(found)->emplace(
              Variable{demangled(symbol), size, inside - start});
      },
      ignore_error, &variable);
  return variable;
}

ReturnAddresses inside_binding(const ReturnAddresses& addresses) {
  return {addresses.begin(), std::ranges::find_if(addresses, is_binding)};
}

Frames symbolize(const ReturnAddresses& addresses) {
  Frames frames;
  for (const std::uintptr_t address : addresses) {
    const std::size_t before = frames.size();
    backtrace_pcinfo(debug_information(), address, add_source_frame, ignore_error, &frames);
    if (frames.size() == before) frames.push_back(frame_in_module(address));
    if (frames.back().function == "main") break;
  }
  constexpr std::array kFrameworks{"testing::", "void testing::", "Catch::", "doctest::", "start_thread"};
  for (Frame& frame : frames) frame.is_framework = starts_with_any(frame.function, kFrameworks);
  return frames;
}

}  // namespace bulkhead::report
