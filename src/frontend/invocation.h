#pragma once

#include <clang/Basic/Diagnostic.h>
#include <clang/Basic/FileManager.h>
#include <clang/Frontend/CompilerInvocation.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/state/recipe.h"

namespace bulkhead::frontend {

// Sets Clang up for one unit: it provides the files, some of which exist only in memory, and collects the
// errors.
class Invocation : private clang::DiagnosticConsumer {
 public:
  struct Problem {
    unsigned id = 0;
    bool is_error = false;
    clang::SourceLocation location;
    std::string text;
  };

  // `saved` stand in for the files on disk.
  explicit Invocation(const std::string& directory, const std::vector<state::IncludedFile>& saved = {});

  void add_file(const std::string& path, std::string_view text);
  // `arguments` are those of `clang -cc1`.
  std::shared_ptr<clang::CompilerInvocation> with(const std::vector<std::string>& arguments);

  llvm::IntrusiveRefCntPtr<clang::DiagnosticsEngine> diagnostics() const { return diagnostics_; }
  clang::FileManager* files() const { return files_.get(); }
  const std::vector<Problem>& problems() const { return problems_; }
  // Null if there is none.
  const Problem* first_error() const;

 private:
  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override;

  llvm::IntrusiveRefCntPtr<llvm::vfs::InMemoryFileSystem> in_memory_;
  llvm::IntrusiveRefCntPtr<clang::FileManager> files_;
  llvm::IntrusiveRefCntPtr<clang::DiagnosticsEngine> diagnostics_;
  std::vector<Problem> problems_;
};

// Thrown for a program that cannot be checked; what() says why.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The -D, -U and -I options among a build's, each as one word without quotes.
std::vector<std::string> preprocessor_options(std::string_view options);

}  // namespace bulkhead::frontend
