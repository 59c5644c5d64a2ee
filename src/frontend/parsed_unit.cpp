#include "frontend/parsed_unit.h"

#include <clang/Lex/Lexer.h>
#include <clang/Serialization/PCHContainerOperations.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "base/compiler/options.h"
#include "frontend/invocation.h"
#include "frontend/preprocess.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

constexpr std::string_view kBaseHeader =
#include "opencl_c_base.inc"
    ;

// Clang's neutral target refuses the registers of a vendor's assembly, as in "=l" (x). It only needs the
// operands.
std::string with_plain_constraints(std::string text) {
  for (std::size_t end = 0; (end = text.find('"', end + 1)) != std::string::npos && end + 2 < text.size();) {
    if (end < 2 || text[end + 2] != '(' || std::isalpha(text[end - 1]) == 0) continue;
    const std::size_t start = text.find_last_not_of("=+&", end - 2);
    if (start != std::string::npos && text[start] == '"' && std::isspace(text[end + 1]) != 0)
      text[end - 1] = 'r';
  }
  return text;
}

using Language = std::vector<std::string>;

// The driver's own comes first. Drivers accept more than their version has, so the others may fit better.
std::vector<Language> languages_for(const checks::Unit& unit) {
  const auto answer = [&](const char* name) {
    const auto found = unit.macros.find(name);
    return found != unit.macros.end() ? found->second : std::nullopt;
  };
  const Language one{"-cl-std=CL1.2"};
  const Language two{"-cl-std=CL2.0"};
  const Language three{
      "-cl-std=CL3.0",
      "-cl-ext=-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue"};
  const std::string version = answer("__OPENCL_C_VERSION__").value_or("");
  if (version.starts_with('2') || answer("__opencl_c_generic_address_space")) return {two, three, one};
  return version.starts_with('3') ? std::vector{three, one, two} : std::vector{one, three, two};
}

}  // namespace

ParsedUnit::ParsedUnit(const checks::Unit& unit, Preprocessed preprocessed, unsigned address_bits)
    : preprocessed_(std::move(preprocessed)) {
  for (const std::string& option : compiler::split_options(unit.options + ' ' + unit.driver_options)) {
    if (option == "-cl-fast-relaxed-math" || option == "-cl-finite-math-only") finite_math_option_ = option;
  }
  std::string first_error;
  for (Language arguments : languages_for(unit)) {
    arguments.insert(arguments.end(),
                     {"-triple", address_bits == 32 ? "spir" : "spir64", "-x", "cl",
                      "-fdeclare-opencl-builtins", "-fgnu-keywords", "-fbracket-depth", "4096",
                      "-Wno-everything", "-include", "/bulkhead/prelude.h", "/bulkhead/unit.cl"});
    std::ranges::copy_if(preprocessor_options(unit.driver_options), std::back_inserter(arguments),
                         [](const std::string& option) { return option.starts_with("-D"); });
    unknown_functions_.clear();
    if (parse(arguments, unit.directory) || (declare_unknown_functions() && parse(arguments, unit.directory)))
      return;
    const Invocation::Problem* error = invocation_->first_error();
    if (!first_error.empty() || error == nullptr) continue;
    first_error = (tree_ ? preprocessed_.place_of(offset_of(error->location)) + ": " : "") + error->text;
  }
  throw Unsupported("Clang cannot parse it (" + first_error + ")");
}

bool ParsedUnit::parse(const std::vector<std::string>& arguments, const std::string& directory) {
  std::string prelude(kBaseHeader);
  for (const char* extension : {"cl_khr_fp16", "cl_khr_fp64", "__cl_clang_variadic_functions"})
    prelude += fmt::format("#pragma OPENCL EXTENSION {} : enable\n", extension);
  for (const std::string& name : unknown_functions_)
    prelude += fmt::format("int __attribute__((overloadable)) {}(...);\n", name);
  tree_.reset();
  invocation_ = std::make_unique<Invocation>(directory);
  invocation_->add_file("/bulkhead/prelude.h", prelude);
  invocation_->add_file("/bulkhead/unit.cl", with_plain_constraints(preprocessed_.text));
  tree_ = clang::ASTUnit::LoadFromCompilerInvocation(invocation_->with(arguments),
                                                     std::make_shared<clang::PCHContainerOperations>(),
                                                     invocation_->diagnostics(), invocation_->files());
  return tree_ && invocation_->first_error() == nullptr;
}

// They are taken for the vendor's own built-in functions.
bool ParsedUnit::declare_unknown_functions() {
  if (!tree_) return false;
  const std::string& text = preprocessed_.text;
  for (const Invocation::Problem& problem : invocation_->problems()) {
    if (!problem.is_error || (problem.text.find("undeclared") == std::string::npos &&
                              problem.text.find("unknown builtin") == std::string::npos))
      continue;
    const std::size_t start = offset_of(problem.location);
    const std::size_t end = text.find_first_of(" \n", start);
    if (text.compare(end + 1, 1, "(") == 0) unknown_functions_.insert(text.substr(start, end - start));
  }
  return !unknown_functions_.empty();
}

std::vector<const clang::Decl*> ParsedUnit::declarations() const {
  const clang::SourceManager& sources = context().getSourceManager();
  std::vector<const clang::Decl*> own;
  for (const clang::Decl* declaration : context().getTranslationUnitDecl()->decls()) {
    if (!declaration->isImplicit() && sources.isInMainFile(declaration->getLocation()))
      own.push_back(declaration);
  }
  return own;
}

std::vector<const clang::FunctionDecl*> ParsedUnit::definitions() const {
  std::vector<const clang::FunctionDecl*> defined;
  for (const clang::Decl* declaration : declarations()) {
    const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
    if (function != nullptr && function->doesThisDeclarationHaveABody()) defined.push_back(function);
  }
  return defined;
}

unsigned ParsedUnit::offset_of(clang::SourceLocation location) const {
  const clang::SourceManager& sources = tree_->getSourceManager();
  const clang::SourceLocation in_file = sources.getFileLoc(location);
  return in_file.isValid() && sources.isWrittenInMainFile(in_file) ? sources.getFileOffset(in_file) : 0;
}

Extent ParsedUnit::extent_of(clang::SourceRange range) const {
  const clang::CharSourceRange in_file = clang::Lexer::makeFileCharRange(
      clang::CharSourceRange::getTokenRange(range), context().getSourceManager(), context().getLangOpts());
  if (in_file.isInvalid())
    throw Unsupported("an expression at " + preprocessed_.place_of(offset_of(range.getBegin())) +
                      " cannot be rewritten");
  return balanced({offset_of(in_file.getBegin()), offset_of(in_file.getEnd())});
}

unsigned ParsedUnit::end_of_statement(const clang::Stmt& statement) const {
  const clang::Stmt* last = &statement;
  while (llvm::isa<clang::ForStmt, clang::WhileStmt, clang::IfStmt, clang::AttributedStmt, clang::SwitchStmt,
                   clang::SwitchCase, clang::LabelStmt>(last)) {
    const clang::Stmt* child = nullptr;
    for (const clang::Stmt* each : last->children()) child = each != nullptr ? each : child;
    last = child;
  }
  const unsigned end = extent_of(last->getSourceRange()).end;
  return llvm::isa<clang::CompoundStmt, clang::NullStmt, clang::DeclStmt>(last)
             ? end
             : preprocessed_.text.find(';', end) + 1;
}

unsigned ParsedUnit::start_of_statements(const clang::CompoundStmt& block) const {
  const std::string_view text = preprocessed_.text;
  for (std::size_t start = offset_of(block.getLBracLoc()) + 1;;) {
    const std::size_t next = text.find_first_not_of(" \n", start);
    if (std::ranges::none_of(
            std::array{"#pragma OPENCL", "#pragma STDC", "#pragma clang fp", "#pragma float_control"},
            [&](const char* pragma) { return text.substr(next).starts_with(pragma); }))
      return start;
    start = text.find('\n', next) + 1;
  }
}

// Clang ends a vector literal of one value, as in (float4)(0), before its last parenthesis.
Extent ParsedUnit::balanced(Extent extent) const {
  const char* const text = preprocessed_.text.c_str();
  clang::Lexer lexer({}, context().getLangOpts(), text, text + extent.begin,
                     text + preprocessed_.text.size());
  int open = 0;
  for (clang::Token token{}; open > 0 || lexer.getCurrentBufferOffset() < extent.end;) {
    const bool is_last = lexer.LexFromRawLexer(token);
    open += static_cast<int>(token.is(clang::tok::l_paren)) - static_cast<int>(token.is(clang::tok::r_paren));
    if (is_last) break;
  }
  return {extent.begin, std::max(extent.end, lexer.getCurrentBufferOffset())};
}

}  // namespace bulkhead::frontend
