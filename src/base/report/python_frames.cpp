// Reads CPython's frames in place, as faulthandler and py-spy do. The public API needs the GIL, and ctypes
// and cffi release it. Taking it back would deadlock with a thread that holds it and waits for a lock of
// our caller's, and would end a daemon thread at exit. A thread's own frames cannot change while it is in
// here, and they keep their code objects alive. Only functions that merely read are called.

#include "base/report/python_frames.h"

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/os/libraries.h"
#include "base/report/frame.h"
#include "base/settings/settings.h"

namespace bulkhead::report {
namespace {

// Where one version of CPython keeps the fields that a stack walk reads. The offsets are for 64-bit builds,
// come from each version's headers, and hold for all its patch releases.
struct PythonLayout {
  std::string_view version;
  std::size_t frame;                         // PyThreadState: frame, cframe or current_frame
  std::optional<std::size_t> current_frame;  // _PyCFrame
  std::size_t previous, code;                // PyFrameObject or _PyInterpreterFrame
  std::size_t file, name;                    // PyCodeObject: co_filename; co_name or co_qualname
  std::optional<std::size_t> bytecode;       // PyCodeObject: co_code_adaptive
};

constexpr std::array<PythonLayout, 6> kPythonLayouts{{
    {"3.9.", 24, {}, 24, 32, 104, 112, {}},
    {"3.10.", 24, {}, 24, 32, 104, 112, {}},
    {"3.11.", 56, 8, 48, 32, 112, 128, 184},
    {"3.12.", 56, 0, 8, 0, 112, 128, 192},
    {"3.13.", 72, {}, 8, 0, 112, 128, 200},
    {"3.14.", 72, {}, 8, 0, 112, 128, 208},
}};
constexpr std::size_t kTypeOffset = 8;          // PyObject: ob_type
constexpr std::size_t kInstructionOffset = 56;  // _PyInterpreterFrame: prev_instr or instr_ptr
constexpr std::uintptr_t kReferenceTags = 3;    // The low bits of a _PyStackRef.

using PythonObject = const char*;

// The order matters to Python::read_state.
PythonObject pointer_at(PythonObject object, std::size_t offset) {
  return __atomic_load_n(reinterpret_cast<const PythonObject*>(object + offset), __ATOMIC_ACQUIRE);
}

template <typename Pointer>
bool find_symbol(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(os::find_symbol(name));
  return pointer != nullptr;
}

void append_utf8(std::string& text, char32_t point) {
  // Python keeps a path's undecodable bytes as these surrogates.
  if (point < 0x80 || (point >= 0xDC80 && point <= 0xDCFF)) return text.push_back(static_cast<char>(point));
  const unsigned trailing = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xFF80U >> trailing | point >> 6 * trailing));
  for (unsigned i = trailing; i-- > 0;) text.push_back(static_cast<char>(0x80U | (point >> 6 * i & 0x3FU)));
}

bool is_python_binding(std::string_view file) {
  constexpr std::string_view kInstalled = "-packages/";
  constexpr std::array kPackages{"pyopencl/", "pytools/", "tinygrad/", "cffi/"};
  constexpr std::array kGenerated{"<pyopencl", "<generated", "<decorator"};
  const std::size_t at = file.rfind(kInstalled);
  if (at == std::string_view::npos) return starts_with_any(file, kGenerated);
  return starts_with_any(file.substr(at + kInstalled.size()), kPackages);
}

bool is_python_framework(std::string_view file) {
  constexpr std::array kParts{"-packages/_pytest/", "-packages/pluggy/", "-packages/IPython/",
                              "-packages/ipykernel"};
  constexpr std::array kStandard{"unittest/",        "asyncio/",     "concurrent/",
                                 "multiprocessing/", "threading.py", "runpy.py"};
  const std::size_t library = file.rfind("/python3.");
  if (library != std::string_view::npos &&
      starts_with_any(file.substr(file.find('/', library + 1) + 1), kStandard))
    return true;
  return file == "<frozen runpy>" || std::ranges::any_of(kParts, [&](const char* part) {
           return file.find(part) != std::string_view::npos;
         });
}

// Reads the calling thread's Python stack from the CPython interpreter in this process, without linking to
// it.
class Python {
 public:
  static std::optional<Python> find() {
    Python python;
    const char* (*version)() = nullptr;
    PythonObject type_type = nullptr;
    const bool found = find_symbol(version, "Py_GetVersion") && find_symbol(type_type, "PyType_Type") &&
                       find_symbol(python.code_type_, "PyCode_Type") &&
                       find_symbol(python.is_initialized_, "Py_IsInitialized") &&
                       find_symbol(python.thread_state_, "PyGILState_GetThisThreadState") &&
                       find_symbol(python.line_of_frame_, "PyFrame_GetLineNumber") &&
                       find_symbol(python.line_of_offset_, "PyCode_Addr2Line") &&
                       find_symbol(python.copy_text_, "PyUnicode_AsWideChar");
    // Builds that are free-threaded or trace references have a longer header on each object.
    if (!found || sizeof(void*) != 8 || pointer_at(python.code_type_, kTypeOffset) != type_type) return {};
    for (const PythonLayout& layout : kPythonLayouts) {
      python.layout_ = layout;
      if (std::string_view(version()).starts_with(layout.version)) return python;
    }
    return {};
  }

  Frames frames() const {
    Frames all;
    for (PythonObject frame = innermost_frame(); frame != nullptr && all.size() < kMostFrames;
         frame = pointer_at(frame, layout_.previous)) {
      const auto* const code = reinterpret_cast<PythonObject>(
          reinterpret_cast<std::uintptr_t>(pointer_at(frame, layout_.code)) & ~kReferenceTags);
      // The interpreter's own frames have no code, no line, or in 3.12 a file of that name.
      if (code == nullptr || pointer_at(code, kTypeOffset) != code_type_) continue;
      const int line = line_of(frame, code);
      std::string file = text_of(pointer_at(code, layout_.file));
      if (line <= 0 || file == "<shim>") continue;
      const bool is_wrapper = is_python_binding(file);
      const bool is_framework = is_python_framework(file);
      all.push_back({.line = line,
                     .function = text_of(pointer_at(code, layout_.name)),
                     .file = std::move(file),
                     .is_wrapper = is_wrapper,
                     .is_framework = is_framework});
    }
    return all;
  }

 private:
  // Finalization frees a daemon thread's state, though not its frames, and first says that Python is no
  // longer initialized. So what was read from the state is good if Python is initialized afterwards.
  PythonObject read_state(PythonObject state, std::size_t offset) const {
    if (state == nullptr) return nullptr;
    const PythonObject value = pointer_at(state, offset);
    return is_initialized_() != 0 ? value : nullptr;
  }

  PythonObject innermost_frame() const {
    if (is_initialized_() == 0) return nullptr;
    const PythonObject frame = read_state(thread_state_(), layout_.frame);
    return layout_.current_frame ? read_state(frame, *layout_.current_frame) : frame;
  }

  int line_of(PythonObject frame, PythonObject code) const {
    if (!layout_.bytecode) return line_of_frame_(frame);
    return line_of_offset_(
        code, static_cast<int>(pointer_at(frame, kInstructionOffset) - code - *layout_.bytecode));
  }

  // PyUnicode_AsUTF8 may allocate, which needs the GIL.
  std::string text_of(PythonObject string) const {
    std::array<wchar_t, 1024> wide;
    const ssize_t length = std::max<ssize_t>(copy_text_(string, wide.data(), wide.size()), 0);
    std::string text;
    text.reserve(length);
    for (const wchar_t point : std::span(wide).first(length)) append_utf8(text, point);
    return text;
  }

  PythonLayout layout_{};
  PythonObject code_type_ = nullptr;
  int (*is_initialized_)() = nullptr;
  PythonObject (*thread_state_)() = nullptr;
  int (*line_of_frame_)(PythonObject) = nullptr;
  int (*line_of_offset_)(PythonObject, int) = nullptr;
  ssize_t (*copy_text_)(PythonObject, wchar_t*, ssize_t) = nullptr;
};

}  // namespace

std::string name_of_cell(const std::string& file) {
  constexpr std::string_view kInTerminal = "<ipython-input-";
  if (file.starts_with(kInTerminal))
    return "In[" + file.substr(kInTerminal.size(), file.find('-', kInTerminal.size()) - kInTerminal.size()) +
           ']';
  // Jupyter names a cell by a hash of its text, so the Python package leaves its number beside the inbox.
  for (const std::filesystem::path inbox : settings::current().inboxes) {
    std::error_code absent;
    const std::filesystem::path name = std::filesystem::read_symlink(
        inbox.parent_path() / "cells" / std::filesystem::path(file).filename(), absent);
    if (!absent) return name;
  }
  return file;
}

Frames python_frames() {
  static const std::optional<Python> python = Python::find();
  return python ? python->frames() : Frames();
}

}  // namespace bulkhead::report
