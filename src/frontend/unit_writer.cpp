#include "frontend/unit_writer.h"

#include <clang/AST/Attr.h>
#include <clang/AST/TypeLoc.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <utility>

#include "frontend/arithmetic.h"
#include "frontend/body_writer.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/invocation.h"
#include "frontend/lockstep.h"
#include "frontend/parsed_unit.h"
#include "frontend/prelude.h"
#include "frontend/program_facts.h"
#include "frontend/provenance.h"
#include "frontend/survey.h"
#include "frontend/syntax.h"
#include "frontend/tables.h"
#include "frontend/unset_writer.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

constexpr const char* kEndOfKernel = "__bh_end";

// Writes one unit again, with checks in every function that a kernel may call.
class UnitWriter {
 public:
  UnitWriter(const ParsedUnit& unit, const Provenance& provenance, const ProgramFacts& program,
             Tables& tables)
      : unit_(unit), provenance_(provenance), program_(program), tables_(tables) {}

  std::string write(const Survey& survey) {
    Edits edits;
    for (const clang::Decl* declaration : unit_.declarations()) {
      const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
      if (!provenance_.is_own(function)) continue;
      // Programs include whole libraries, whose checks would take minutes to compile.
      if (!survey.used_functions().contains(function->getNameAsString())) {
        if (function->doesThisDeclarationHaveABody())
          edits.replace(unit_.extent_of(function->getBody()->getSourceRange()), ";");
        continue;
      }
      const unsigned begin = start_of(*function);
      if (is_kernel(*function) && survey.called_kernels().contains(function->getNameAsString()))
        edits.insert(begin, as_function(*function));
      if (must_be_inlined(*function)) edits.insert(begin, "__attribute__((always_inline)) ");
      add_hidden_parameters(*function, is_kernel(*function), unit_, tables_, edits);
      if (function->doesThisDeclarationHaveABody())
        edits.replace(unit_.extent_of(function->getBody()->getSourceRange()),
                      if_selected(*function, body(*function, is_kernel(*function))));
    }
    return std::move(edits).applied_to(unit_, {0, static_cast<unsigned>(unit_.preprocessed().text.size())});
  }

 private:
  // Checks make a function look large. But bounds of private arrays fold away only once it is inlined, and an
  // `inline` one has no other definition.
  bool must_be_inlined(const clang::FunctionDecl& function) const {
    return function.doesThisDeclarationHaveABody() && !is_kernel(function) &&
           !function.hasAttr<clang::NoInlineAttr>() &&
           (function.isInlineSpecified() ||
            (!tables_.is_thorough() &&
             llvm::any_of(function.parameters(), [](const clang::ParmVarDecl* parameter) {
               return parameter->getType()->isPointerType();
             })));
  }

  // With the attributes and the word `kernel`, which its own range may leave out.
  unsigned start_of(const clang::FunctionDecl& function) const {
    const std::string& text = unit_.preprocessed().text;
    std::size_t start = unit_.offset_of(function.getBeginLoc());
    while (start > 0 && text[start - 1] != ';' && text[start - 1] != '}') {
      if (text[start - 1] == '\n' && start > 1 && text[text.rfind('\n', start - 2) + 1] == '#') break;
      --start;
    }
    return start;
  }

  // A build for one kernel leaves out the bodies that it does not need.
  std::string if_selected(const clang::FunctionDecl& function, const std::string& body) const {
    std::string condition = fmt::format("!defined {}", checks::kSelectedKernel);
    const auto [first, last] = program_.kernels_reaching.equal_range(&function);
    for (const auto& [same, kernel] : std::ranges::subrange(first, last))
      condition += fmt::format(" || {} == {}", checks::kSelectedKernel, kernel);
    return fmt::format("\n#if {}\n{}\n#else\n;\n#endif\n", condition, body);
  }

  std::string as_function(const clang::FunctionDecl& kernel) {
    const clang::FunctionTypeLoc type = kernel.getFunctionTypeLoc();
    Edits edits;
    add_hidden_parameters(kernel, false, unit_, tables_, edits);
    const std::string head = "void " + name_as_function(kernel) +
                             std::move(edits).applied_to(unit_, unit_.extent_of(type.getParensRange()));
    return ' ' + head +
           (kernel.doesThisDeclarationHaveABody() ? if_selected(kernel, body(kernel, false)) : ";") + '\n';
  }

  std::string begin_kernel(const clang::FunctionDecl& kernel, const FunctionScope& scope) {
    const checks::Observed& observed = tables_.observed();
    const std::size_t first_object = tables_.begin_kernel(kernel);
    std::string steps =
        "__bh_context __bh_state = {__bh_log, __bh_launch, {__bh_unreadable, __bh_unwritable}}; "
        "__bh_context* __bh = &__bh_state; ";
    unsigned pointers = 0;
    for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
      const unsigned index = parameter->getFunctionScopeIndex();
      if (parameter->getType()->isImageType())
        steps += fmt::format("uint {} = {}; ", HiddenVariables::of_parameter(index, false).object,
                             tables_.object(*parameter));
      steps += note_if_nan(parameter->getNameAsString(), parameter->getType(), scope);
      if (!parameter->getType()->isPointerType()) continue;
      if (observed.init)
        steps += fmt::format("__bh->shadow[{0}] = __bh_shadow{1}, __bh->shadow_at[{0}] = __bh_shadow_at{1}; ",
                             pointers, index);
      ++pointers;
    }
    tables_.needs().pointers = std::max(tables_.needs().pointers, pointers);
    steps += fmt::format("__bh_begin({}, {}); ", first_object, pointers);
    if (tables_.is_thorough())
      steps += fmt::format("__bh_begin_history(__bh_plan, __bh_history); __bh->keeps_warps = {:d}; ",
                           tables_.facts_of(kernel).warps == checks::Kernel::Warps::kKeptTogether);
    if (observed.race && program_.collectives.has_meetings(kernel)) steps += "__bh_begin_meetings(); ";
    return steps;
  }

  std::string end_kernel(const clang::FunctionDecl& kernel, const FunctionScope& scope) {
    std::string steps = fmt::format("{}: __bh_end_permits(); ", kEndOfKernel);
    if (tables_.observed().race) steps += "__bh_end_copies(); ";
    if (tables_.is_thorough())
      steps +=
          fmt::format("__bh_end_history({}); ", site_at(*kernel.getBody(), checks::Site::Role::kGap, scope));
    return steps;
  }

  // Gives the parameters their bounds. `counts` gets the number of a kernel's objects in each memory.
  std::string take_parameters(bool as_kernel, const FunctionScope& scope,
                              std::map<std::string, unsigned>& counts) {
    std::string steps;
    for (const clang::ParmVarDecl* parameter : scope.function.parameters()) {
      if (parameter->getName().empty()) continue;
      steps += declare_unset(*parameter, scope) + keep_private(*parameter, scope);
      if (!parameter->getType()->isPointerType()) continue;
      const clang::QualType pointee = parameter->getType()->getPointeeType();
      const std::string memory = memory_of(pointee);
      Bounds bounds =
          HiddenVariables::of_parameter(parameter->getFunctionScopeIndex(), tables_.follows_unset());
      if (as_kernel) {
        bounds.start = fmt::format("({}){}", byte_pointer_to(pointee), parameter->getNameAsString());
        if (memory == "global")
          bounds.start += fmt::format(" - __bh_before{}", parameter->getFunctionScopeIndex());
        bounds.object = std::to_string(tables_.object(*parameter, true));
        if (memory == "global" || memory == "local")
          steps += fmt::format("__bh_keep_{}({}, {}, {}, {}); ", memory, counts[memory]++, bounds.start,
                               bounds.size, bounds.object);
      }
      if (provenance_.is_tracked(parameter))
        steps += scope.hidden.of_tracked(*parameter).assigned(parameter->getType(), bounds) + ' ';
    }
    return steps;
  }

  std::string body(const clang::FunctionDecl& function, bool as_kernel) {
    HiddenVariables hidden(provenance_, program_.unset, tables_);
    const FunctionScope scope{unit_,
                              provenance_,
                              tables_,
                              hidden,
                              program_,
                              function,
                              tables_.observed().race && program_.collectives.runs_in_lockstep(function)};
    std::string entry = as_kernel ? begin_kernel(function, scope) : "";
    std::map<std::string, unsigned> counts;
    entry += take_parameters(as_kernel, scope, counts);
    BodyWriter writer(scope, counts["local"]);
    const auto& block = *llvm::cast<clang::CompoundStmt>(function.getBody());
    walk(&block, [&](const clang::Stmt& statement) {
      if (as_kernel && llvm::isa<clang::ReturnStmt>(statement))
        writer.redirect(&statement, fmt::format("goto {};", kEndOfKernel));
    });
    const Extent inside{unit_.start_of_statements(block), unit_.offset_of(block.getRBracLoc())};
    std::string statements = scope.is_in_lockstep
                                 ? in_lockstep(writer)
                                 : writer.text_of_run({block.body_begin(), block.body_end()}, inside);
    if (as_kernel) statements += end_kernel(function, scope);
    if (tables_.needs().joins_after_barriers && program_.collectives.are_in(&block)) statements += kJoin;
    if (!as_kernel && writer.local_objects() != 0)
      throw Unsupported("'" + function.getNameAsString() +
                        "' has local variables, and is called as a function");
    PreludeNeeds& needs = tables_.needs();
    needs.global_objects = std::max(needs.global_objects, counts["global"]);
    needs.local_objects = std::max(needs.local_objects, writer.local_objects());
    return fmt::format("{} {}{}{}}}", unit_.text_of({unit_.offset_of(block.getLBracLoc()), inside.begin}),
                       hidden.declarations(), entry, statements);
  }

  const ParsedUnit& unit_;
  const Provenance& provenance_;
  const ProgramFacts& program_;
  Tables& tables_;
};

}  // namespace

std::string write_with_checks(const ParsedUnit& unit, const Provenance& provenance, const Survey& survey,
                              const ProgramFacts& program, Tables& tables) {
  return UnitWriter(unit, provenance, program, tables).write(survey);
}

}  // namespace bulkhead::frontend
