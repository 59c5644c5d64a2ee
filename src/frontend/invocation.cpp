#include "frontend/invocation.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "base/compiler/options.h"
#include "base/state/recipe.h"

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

// The file system that Clang sees: the disk, from a build's directory even if that has gone. It hides the
// files that were not there for the build, and pipes and devices, whose bytes are the driver's to read.
class Disk : public llvm::vfs::ProxyFileSystem {
 public:
  Disk(std::filesystem::path directory, const std::vector<state::IncludedFile>& saved)
      : ProxyFileSystem(llvm::vfs::createPhysicalFileSystem().release()), directory_(std::move(directory)) {
    for (const state::IncludedFile& file : saved) {
      if (!file.text) hidden_.insert((directory_ / file.name).lexically_normal());
    }
  }

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& name) override {
    const std::filesystem::path path = directory_ / name.str();
    llvm::ErrorOr<llvm::vfs::Status> found = ProxyFileSystem::status(path.native());
    if (!found) return found;
    if (!found->isDirectory() && (!found->isRegularFile() || hidden_.contains(path.lexically_normal())))
      return std::make_error_code(std::errc::no_such_file_or_directory);
    return llvm::vfs::Status::copyWithNewName(*found, name);
  }
  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(const llvm::Twine& name) override {
    if (const llvm::ErrorOr<llvm::vfs::Status> found = status(name); !found) return found.getError();
    return llvm::vfs::File::getWithPath(ProxyFileSystem::openFileForRead((directory_ / name.str()).native()),
                                        name);
  }
  llvm::ErrorOr<std::string> getCurrentWorkingDirectory() const override { return directory_.native(); }
  std::error_code setCurrentWorkingDirectory(const llvm::Twine& /*name*/) override { return {}; }

 private:
  const std::filesystem::path directory_;
  std::set<std::filesystem::path> hidden_;
};

}  // namespace

Invocation::Invocation(const std::string& directory, const std::vector<state::IncludedFile>& saved)
    : in_memory_(new llvm::vfs::InMemoryFileSystem),
      diagnostics_(
          new clang::DiagnosticsEngine(new clang::DiagnosticIDs, new clang::DiagnosticOptions, this, false)) {
  const std::filesystem::path root = directory.empty() ? "/" : directory;
  const llvm::IntrusiveRefCntPtr<llvm::vfs::OverlayFileSystem> all(
      new llvm::vfs::OverlayFileSystem(new Disk(root, saved)));
  all->pushOverlay(in_memory_);
  for (const state::IncludedFile& file : saved) {
    if (file.text) add_file((root / file.name).lexically_normal(), *file.text);
  }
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
