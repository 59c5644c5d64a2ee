#include "frontend/invocation.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/options.h"

namespace bulkhead::frontend {
namespace {

// As PoCL reads them: quotes only group words, unless a backslash comes first.
std::string without_quotes(std::string_view word) {
  std::string plain;
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (word.substr(at).starts_with("\\\"")) {
      plain += word[++at];
    } else if (word[at] != '"') {
      plain += word[at];
    }
  }
  return plain;
}

}  // namespace

Invocation::Invocation(const std::string& directory)
    : in_memory_(new llvm::vfs::InMemoryFileSystem),
      diagnostics_(
          new clang::DiagnosticsEngine(new clang::DiagnosticIDs, new clang::DiagnosticOptions, this, false)) {
  const llvm::IntrusiveRefCntPtr<llvm::vfs::OverlayFileSystem> all(
      new llvm::vfs::OverlayFileSystem(llvm::vfs::createPhysicalFileSystem().release()));
  all->pushOverlay(in_memory_);
  // A folder that has gone may still have saved files.
  if (!directory.empty() && all->setCurrentWorkingDirectory(directory))
    static_cast<void>(in_memory_->setCurrentWorkingDirectory(directory));
  files_ = new clang::FileManager({}, all);
}

void Invocation::add_file(const std::string& path, std::string_view text) {
  in_memory_->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(text, path));
}

std::shared_ptr<clang::CompilerInvocation> Invocation::with(const std::vector<std::string>& arguments) {
  std::vector<const char*> words;
  words.reserve(arguments.size());
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  auto invocation = std::make_shared<clang::CompilerInvocation>();
  if (!clang::CompilerInvocation::CreateFromArgs(*invocation, words, *diagnostics_))
    throw Unsupported(problems_.empty() ? "Clang refused its options" : problems_.front().text);
  clang::ProcessWarningOptions(*diagnostics_, invocation->getDiagnosticOpts());
  return invocation;
}

void Invocation::HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                                  const clang::Diagnostic& diagnostic) {
  llvm::SmallString<128> text;
  diagnostic.FormatDiagnostic(text);
  problems_.push_back({diagnostic.getID(), level >= clang::DiagnosticsEngine::Error, diagnostic.getLocation(),
                       text.str().str()});
}

const Invocation::Problem* Invocation::first_error() const {
  const auto found = std::ranges::find_if(problems_, &Problem::is_error);
  return found != problems_.end() ? &*found : nullptr;
}

std::vector<std::string> preprocessor_options(std::string_view options) {
  const std::vector<std::string> words = compiler::split_options(options);
  std::vector<std::string> kept;
  for (auto word = words.begin(); word != words.end(); ++word) {
    std::string option = without_quotes(*word);
    if (!compiler::is_for_preprocessor(option)) continue;
    if (option.size() == 2 && word + 1 != words.end()) option += without_quotes(*++word);
    kept.push_back(std::move(option));
  }
  return kept;
}

}  // namespace bulkhead::frontend
