#include "frontend/unit_writer.h"

#include <clang/AST/Attr.h>
#include <clang/AST/TypeLoc.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "frontend/body_writer.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/invocation.h"
#include "frontend/observers.h"
#include "frontend/parsed_unit.h"
#include "frontend/prelude.h"
#include "frontend/provenance.h"
#include "frontend/survey.h"
#include "frontend/syntax.h"
#include "frontend/tables.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

// Writes one unit again, with checks in every function that a kernel may call.
class UnitWriter {
 public:
  UnitWriter(const ParsedUnit& unit, const Provenance& provenance, Tables& tables)
      : unit_(unit), provenance_(provenance), tables_(tables) {}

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
      add_hidden_parameters(*function, is_kernel(*function), unit_, tables_.observed(), edits);
      if (function->doesThisDeclarationHaveABody())
        edits.replace(unit_.extent_of(function->getBody()->getSourceRange()),
                      body(*function, is_kernel(*function)));
    }
    return std::move(edits).applied_to(unit_, {0, static_cast<unsigned>(unit_.preprocessed().text.size())});
  }

 private:
  // Checks make a function look large. But bounds of private arrays fold away only once it is inlined, and an
  // `inline` one has no other definition.
  static bool must_be_inlined(const clang::FunctionDecl& function) {
    return function.doesThisDeclarationHaveABody() && !is_kernel(function) &&
           !function.hasAttr<clang::NoInlineAttr>() &&
           (function.isInlineSpecified() ||
            llvm::any_of(function.parameters(), [](const clang::ParmVarDecl* parameter) {
              return parameter->getType()->isPointerType();
            }));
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

  std::string as_function(const clang::FunctionDecl& kernel) {
    const clang::FunctionTypeLoc type = kernel.getFunctionTypeLoc();
    Edits edits;
    add_hidden_parameters(kernel, false, unit_, {}, edits);
    const std::string head = "void " + name_as_function(kernel) +
                             std::move(edits).applied_to(unit_, unit_.extent_of(type.getParensRange()));
    return ' ' + head + (kernel.doesThisDeclarationHaveABody() ? body(kernel, false) : ";") + '\n';
  }

  std::string start_observers(const clang::FunctionDecl& kernel, const FunctionScope& scope) {
    const checks::Observed& observed = tables_.observed();
    const std::size_t first_object = tables_.begin_kernel(kernel.getNameAsString());
    if (!observed.any()) return "";
    std::string steps;
    unsigned pointers = 0;
    for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
      if (parameter->getName().empty()) continue;
      steps += note_if_nan(parameter->getNameAsString(), parameter->getType(), scope);
      if (!parameter->getType()->isPointerType()) continue;
      if (observed.init)
        steps += fmt::format("__bh->shadow[{0}] = __bh_shadow{1}, __bh->shadow_at[{0}] = __bh_shadow_at{1}; ",
                             pointers, parameter->getFunctionScopeIndex());
      ++pointers;
    }
    tables_.needs().pointers = std::max(tables_.needs().pointers, pointers);
    return fmt::format("__bh->first_object = {}, __bh->objects = {}; {}{}", first_object, pointers, steps,
                       observed.race ? "__bh_begin_trace(__bh_trace, __bh_untraced); " : "");
  }

  std::string body(const clang::FunctionDecl& function, bool as_kernel) {
    HiddenVariables hidden(provenance_, tables_);
    const FunctionScope scope{unit_, provenance_, tables_, hidden};
    std::string entry =
        as_kernel ? "__bh_context __bh_own = {__bh_log, __bh_launch}; __bh_context* __bh = &__bh_own; " : "";
    if (as_kernel) entry += start_observers(function, scope);
    std::map<std::string, unsigned> counts;
    for (const clang::ParmVarDecl* parameter : function.parameters()) {
      if (!parameter->getType()->isPointerType() || parameter->getName().empty()) continue;
      const clang::QualType pointee = parameter->getType()->getPointeeType();
      const std::string memory = memory_of(pointee);
      Bounds bounds = HiddenVariables::of_parameter(parameter->getFunctionScopeIndex());
      if (as_kernel) {
        bounds.start = fmt::format("({}){}", byte_pointer_to(pointee), parameter->getNameAsString());
        if (memory == "global")
          bounds.start += fmt::format(" - __bh_before{}", parameter->getFunctionScopeIndex());
        bounds.object = std::to_string(tables_.object(*parameter, true));
        if (memory == "global" || memory == "local")
          entry +=
              fmt::format("__bh_keep_{}({}, {}, {}); ", memory, counts[memory]++, bounds.start, bounds.size);
      }
      if (provenance_.is_tracked(parameter))
        entry += hidden.of_tracked(*parameter).assigned(parameter->getType(), bounds) + ' ';
    }
    BodyWriter writer(scope, counts["local"], as_kernel ? function.getBody() : nullptr);
    const std::string statements = writer.text(function.getBody());
    if (!as_kernel && writer.local_objects() != 0)
      throw Unsupported("'" + function.getNameAsString() +
                        "' has local variables, and is called as a function");
    PreludeNeeds& needs = tables_.needs();
    needs.global_objects = std::max(needs.global_objects, counts["global"]);
    needs.local_objects = std::max(needs.local_objects, writer.local_objects());
    return "{ " + hidden.declarations() + entry + statements.substr(1);
  }

  const ParsedUnit& unit_;
  const Provenance& provenance_;
  Tables& tables_;
};

}  // namespace

std::string write_with_checks(const ParsedUnit& unit, const Provenance& provenance, const Survey& survey,
                              Tables& tables) {
  return UnitWriter(unit, provenance, tables).write(survey);
}

}  // namespace bulkhead::frontend
