#include "frontend/preprocess.h"

#include <clang/Basic/DiagnosticLex.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Lex/Pragma.h>
#include <clang/Lex/Preprocessor.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/state/recipe.h"
#include "frontend/assembly.h"
#include "frontend/compiler_tests.h"
#include "frontend/included_files.h"
#include "frontend/invocation.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

constexpr std::string_view kEmbeddedFolder = "/bulkhead-embedded/";

// Writes the preprocessor's tokens into a Preprocessed, and notes which macros and files it meets on the way.
class TokenWriter : public clang::PPCallbacks {
 public:
  TokenWriter(clang::Preprocessor& preprocessor, const checks::Unit& unit, Preprocessed& result)
      : preprocessor_(preprocessor),
        sources_(preprocessor.getSourceManager()),
        unit_(unit),
        result_(result),
        tests_(preprocessor, unit, [this](const std::string& question) { note_test(question); }) {}

  const std::string& predefines() const { return tests_.predefines(); }

  void write(const clang::Token& token) {
    const clang::SourceLocation location = sources_.getFileLoc(token.getLocation());
    const auto [file, offset] = sources_.getDecomposedLoc(location);
    const unsigned column = sources_.getColumnNumber(file, offset);
    const auto [line, is_new] = lines_.try_emplace({file, offset - (column - 1)}, result_.lines.size());
    if (is_new) {
      const llvm::StringRef rest = sources_.getBufferData(file).substr(line->first.second);
      const clang::PresumedLoc presumed = sources_.getPresumedLoc(location);
      result_.lines.push_back({shown_name(presumed.getFilename()), presumed.getLine(),
                               rest.substr(0, rest.find_first_of("\r\n")).str()});
    }
    result_.text += is_new ? '\n' : ' ';
    result_.tokens.push_back({static_cast<unsigned>(result_.text.size()), line->second, column});
    const std::string spelling = preprocessor_.getSpelling(token);
    result_.text += spelling;
    result_.has_unknown_input |= token.is(clang::tok::string_literal) && may_read_file(spelling);
  }
  void write_directive(const std::string& directive) { result_.text += '\n' + directive + '\n'; }

  void note_test(const std::string& name) {
    if (!unit_.macros.contains(name) && !settled_.contains(name) && asked_.insert(name).second)
      result_.questions.push_back(name);
  }

 private:
  static std::string shown_name(std::string_view name) {
    if (name.starts_with(kEmbeddedFolder)) name.remove_prefix(kEmbeddedFolder.size());
    return std::filesystem::path(name).lexically_normal();
  }
  static std::string name_of(const clang::Token& token) { return token.getIdentifierInfo()->getName().str(); }
  void note_test(const clang::Token& name, const clang::MacroDefinition& definition) {
    definition ? tests_.note_defined(name_of(name)) : note_test(name_of(name));
  }

  void Defined(const clang::Token& name, const clang::MacroDefinition& definition,
               clang::SourceRange /*range*/) override {
    note_test(name, definition);
  }
  void Ifdef(clang::SourceLocation /*at*/, const clang::Token& name,
             const clang::MacroDefinition& definition) override {
    note_test(name, definition);
  }
  void Ifndef(clang::SourceLocation /*at*/, const clang::Token& name,
              const clang::MacroDefinition& definition) override {
    note_test(name, definition);
  }

  void Elifdef(clang::SourceLocation /*at*/, const clang::Token& name,
               const clang::MacroDefinition& definition) override {
    note_test(name, definition);
  }
  void Elifndef(clang::SourceLocation /*at*/, const clang::Token& name,
                const clang::MacroDefinition& definition) override {
    note_test(name, definition);
  }
  using PPCallbacks::Elifdef;
  using PPCallbacks::Elifndef;

  Inclusion inclusion_at(clang::SourceLocation at, llvm::StringRef name, bool is_angled) const {
    const clang::OptionalFileEntryRef file =
        sources_.getFileEntryRefForID(sources_.getFileID(sources_.getExpansionLoc(at)));
    const bool is_on_disk = file && !file->getName().starts_with(kEmbeddedFolder);
    return {name.str(), !is_angled,
            is_on_disk ? std::filesystem::path(file->getName().str()).parent_path() : ""};
  }
  // It may be the driver's own, so the rest is read all the same.
  bool FileNotFound(llvm::StringRef /*name*/) override { return true; }
  void InclusionDirective(clang::SourceLocation at, const clang::Token& /*keyword*/, llvm::StringRef name,
                          bool is_angled, clang::CharSourceRange /*range*/, clang::OptionalFileEntryRef file,
                          llvm::StringRef /*folder*/, llvm::StringRef /*relative*/,
                          const clang::Module* /*module*/, bool /*is_imported*/,
                          clang::SrcMgr::CharacteristicKind /*kind*/) override {
    if (!file || !file->getName().starts_with(kEmbeddedFolder))
      result_.inclusions.push_back(inclusion_at(at, name, is_angled));
    if (file) return;
    if (result_.missing_file.empty()) result_.missing_file = name;
    write_directive("#include <" + name.str() + '>');
  }
  void HasInclude(clang::SourceLocation at, llvm::StringRef name, bool is_angled,
                  clang::OptionalFileEntryRef file, clang::SrcMgr::CharacteristicKind /*kind*/) override {
    result_.tested_inclusions.push_back(inclusion_at(at, name, is_angled));
    // The driver may have headers of its own on its search path.
    if (file || name.starts_with('/')) return;
    const std::string question =
        checks::kWhetherFound + (is_angled ? '<' + name.str() + ">)" : '"' + name.str() + "\")");
    note_test(question);
    const auto answer = unit_.macros.find(question);
    if (answer == unit_.macros.end() || !answer->second) return;
    result_.misses_drivers_file = true;
    result_.error = fmt::format("only the driver has the file '{}'", name.str());
  }
  void EmbedDirective(clang::SourceLocation /*at*/, llvm::StringRef /*name*/, bool /*is_angled*/,
                      clang::OptionalFileEntryRef /*file*/,
                      const clang::LexEmbedParametersResult& /*parameters*/) override {
    result_.has_unknown_input = true;
  }

  // The driver may have a macro of that name, as PoCL has for each built-in function.
  void MacroUndefined(const clang::Token& name, const clang::MacroDefinition& definition,
                      const clang::MacroDirective* /*undo*/) override {
    if (settled_.insert(name_of(name)).second && (!definition || unit_.macros.contains(name_of(name))))
      write_directive("#undef " + name_of(name));
  }
  void MacroExpands(const clang::Token& token, const clang::MacroDefinition& definition,
                    clang::SourceRange /*range*/, const clang::MacroArgs* arguments) override {
    if (arguments != nullptr) tests_.answer(token, *definition.getMacroInfo(), *arguments);
    const llvm::StringRef name = token.getIdentifierInfo()->getName();
    result_.reads_the_date |= name == "__DATE__";
    result_.has_unknown_input |= name == "__TIME__" || name == "__TIMESTAMP__" || name == "__has_embed";
  }

  clang::Preprocessor& preprocessor_;
  const clang::SourceManager& sources_;
  const checks::Unit& unit_;
  Preprocessed& result_;
  CompilerTests tests_;
  std::map<std::pair<clang::FileID, unsigned>, unsigned> lines_;  // By where they start.
  std::set<std::string> asked_;
  std::set<std::string> settled_;  // By an #undef.
};

// Passes on the pragmas that are for the compiler.
class PragmaWriter : public clang::PragmaHandler {
 public:
  PragmaWriter(TokenWriter& writer, std::string prefix) : writer_(writer), prefix_(std::move(prefix)) {}

 private:
  void HandlePragma(clang::Preprocessor& preprocessor, clang::PragmaIntroducer /*introducer*/,
                    clang::Token& token) override {
    std::string directive = prefix_;
    // An extension's name is a macro too.
    const bool expands = token.isNot(clang::tok::eod) && preprocessor.getSpelling(token) != "OPENCL";
    while (token.isNot(clang::tok::eod)) {
      directive += ' ' + preprocessor.getSpelling(token);
      expands ? preprocessor.Lex(token) : preprocessor.LexUnexpandedToken(token);
    }
    writer_.write_directive(directive);
  }

  TokenWriter& writer_;
  std::string prefix_;
};

// A macro of the driver's keeps its name unless it is arithmetic on integers, which #if may need.
std::string predefines_for(const checks::Unit& unit) {
  std::string text = unit.saved.date.empty() ? "" : fmt::format("#define __DATE__ \"{}\"\n", unit.saved.date);
  for (const auto& [name, value] : unit.macros) {
    if (!value || name.ends_with(')') || name.starts_with(checks::kWhetherDefined)) continue;
    const std::size_t first = value->find_first_not_of("(-+~! ");
    const bool is_integer =
        first != std::string::npos && std::isdigit((*value)[first]) != 0 &&
        value->find_first_not_of("0123456789abcdefABCDEFxXuUlL()-+<>|&^~!*/%?:= ") == std::string::npos;
    text += fmt::format("#define {} {}\n", name, is_integer ? *value : name);
  }
  for (const std::string& option : preprocessor_options(unit.options)) {
    const std::size_t equals = option.find('=');
    if (option.starts_with("-U")) text += "#undef " + option.substr(2) + '\n';
    if (option.starts_with("-D"))
      text += fmt::format("#define {} {}\n", option.substr(2, equals - 2),
                          equals == std::string::npos ? "1" : option.substr(equals + 1));
  }
  return text;
}

std::vector<std::string> include_folders_of(const checks::Unit& unit) {
  std::vector<std::string> folders;
  for (const std::string& option : preprocessor_options(unit.options + ' ' + unit.driver_options)) {
    if (option.starts_with("-I") && option.size() > 2) folders.push_back(option.substr(2));
  }
  return folders;
}

std::vector<std::string> preprocessor_arguments(const checks::Unit& unit) {
  std::vector<std::string> arguments{"-triple",
                                     "spir64",
                                     "-x",
                                     "cl",
                                     "-cl-std=CL1.2",
                                     "-nostdsysteminc",
                                     "-nobuiltininc",
                                     "-Wno-everything",
                                     "-Wundef",
                                     "-disable-pragma-debug-crash",
                                     "-I" + std::string(kEmbeddedFolder),
                                     "-I."};
  for (const std::string& folder : include_folders_of(unit)) arguments.push_back("-I" + folder);
  return arguments;
}

}  // namespace

report::Place Preprocessed::place_at(unsigned offset) const {
  if (tokens.empty()) return {};
  const auto after = std::ranges::upper_bound(tokens, offset, {}, &Token::offset);
  const Token& token = after == tokens.begin() ? *after : *(after - 1);
  const Line& line = lines[token.line];
  const std::size_t start = token.column < kLongestLine
                                ? 0
                                : std::min<std::size_t>(token.column - kLongestLine / 2, line.text.size());
  return {line.file, line.number, token.column, line.text.substr(start, kLongestLine)};
}

std::string Preprocessed::place_of(unsigned offset) const {
  const report::Place place = place_at(offset);
  return fmt::format("{}:{}", place.file, place.line);
}

Preprocessed preprocess(const checks::Unit& unit) {
  Invocation invocation(unit.directory, unit.saved.files);
  for (const state::Header& header : unit.embedded_headers)
    invocation.add_file(std::string(kEmbeddedFolder) + header.name, header.source);

  clang::CompilerInstance instance;
  instance.setInvocation(invocation.with(preprocessor_arguments(unit)));
  instance.setDiagnostics(invocation.diagnostics().get());
  instance.setFileManager(invocation.files());
  instance.createSourceManager(*invocation.files());
  instance.createTarget();
  instance.createPreprocessor(clang::TU_Complete);
  clang::SourceManager& sources = instance.getSourceManager();
  // Drivers take the source up to its first zero byte.
  sources.setMainFileID(sources.createFileID(
      llvm::MemoryBuffer::getMemBufferCopy(unit.source.substr(0, unit.source.find('\0')), unit.name)));

  Preprocessed result;
  clang::Preprocessor& preprocessor = instance.getPreprocessor();
  auto owned_writer = std::make_unique<TokenWriter>(preprocessor, unit, result);
  TokenWriter& writer = *owned_writer;
  preprocessor.setPredefines(writer.predefines() + predefines_for(unit));
  preprocessor.addPPCallbacks(std::move(owned_writer));
  for (const std::string space : {"", "clang", "GCC"})
    preprocessor.AddPragmaHandler(space,
                                  new PragmaWriter(writer, space.empty() ? "#pragma" : "#pragma " + space));
  preprocessor.EnterMainSourceFile();
  clang::Token token;
  for (preprocessor.Lex(token); token.isNot(clang::tok::eof); preprocessor.Lex(token)) {
    if (!token.isAnnotation()) writer.write(token);
  }
  result.text += '\n';

  for (const Invocation::Problem& problem : invocation.problems()) {
    // "'NAME' is not defined, evaluates to 0".
    if (problem.id == clang::diag::warn_pp_undef_identifier)
      writer.note_test(problem.text.substr(1, problem.text.find('\'', 1) - 1));
  }
  if (const Invocation::Problem* error = invocation.first_error()) {
    const clang::PresumedLoc place = sources.getPresumedLoc(error->location);
    result.error = place.isValid()
                       ? fmt::format("{}:{}: {}", place.getFilename(), place.getLine(), error->text)
                       : error->text;
  }
  return result;
}

std::optional<state::Inputs> inputs_of(const checks::Unit& unit, const Preprocessed& preprocessed) {
  std::set<std::string> embedded;
  std::vector<std::string> texts{unit.source};
  for (const std::string& option : preprocessor_options(unit.options + ' ' + unit.driver_options)) {
    if (option.starts_with("-D")) texts.push_back("#define " + option.substr(2));
  }
  for (const state::Header& header : unit.embedded_headers) {
    embedded.insert(header.name);
    texts.push_back(header.source);
  }
  FileSearch search(unit.directory, include_folders_of(unit), std::move(embedded));
  bool all_are_found = preprocessed.missing_file.empty();
  for (const Inclusion& inclusion : preprocessed.inclusions) all_are_found &= search.look_for(inclusion);
  for (const Inclusion& inclusion : preprocessed.tested_inclusions) search.look_for(inclusion);
  // After an error, too, the driver may have gone another way.
  const bool is_exact = preprocessed.questions.empty() && preprocessed.error.empty();
  const bool is_enough =
      is_exact ||
      search.follow_every_branch(texts, Invocation("").with(preprocessor_arguments(unit))->getLangOpts());
  if (!is_enough && !preprocessed.questions.empty()) return std::nullopt;

  const bool reads_the_date = preprocessed.reads_the_date || search.has_seen_date();
  state::Inputs inputs = std::move(search).take();
  if (reads_the_date) inputs.date = unit.saved.date;
  inputs.is_complete &= is_enough && !preprocessed.has_unknown_input;
  inputs.all_are_found &= all_are_found;
  inputs.can_be_expanded &= preprocessed.error.empty() || !preprocessed.questions.empty();
  inputs.tested_macros = preprocessed.questions;
  return inputs;
}

}  // namespace bulkhead::frontend
