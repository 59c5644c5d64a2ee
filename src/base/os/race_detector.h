#pragma once

// Defined only in a program that was built with ThreadSanitizer.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesEnd(const char* file, int line);
}

// In a program built with ThreadSanitizer, the sanitizer sees our copies and allocations but not the atomics
// that order them, and would report races. So it ignores a thread while that runs our code.
namespace bulkhead::os {

inline bool has_foreign_race_detector() {
#ifdef __SANITIZE_THREAD__
  return false;  // We are instrumented too, and want its findings.
#else
  return AnnotateIgnoreWritesBegin != nullptr;
#endif
}

// Tells a program's ThreadSanitizer to ignore this thread while it runs Bulkhead's code. With `kIsOurs`
// false, it undoes that for a nested scope that runs the program's code.
template <bool kIsOurs>
class RaceDetectorScope {
 public:
  RaceDetectorScope() { ignore(kIsOurs); }
  RaceDetectorScope(const RaceDetectorScope&) = delete;
  RaceDetectorScope& operator=(const RaceDetectorScope&) = delete;
  ~RaceDetectorScope() { ignore(!kIsOurs); }

 private:
  static void ignore(bool ignores) {
    if (has_foreign_race_detector()) (ignores ? AnnotateIgnoreWritesBegin : AnnotateIgnoreWritesEnd)("", 0);
  }
};

using InLibrary = RaceDetectorScope<true>;
using InProgram = RaceDetectorScope<false>;

}  // namespace bulkhead::os
