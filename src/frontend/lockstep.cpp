#include "frontend/lockstep.h"

#include <fmt/format.h>
#include <llvm/Support/SaveAndRestore.h>

#include <string>
#include <vector>

#include "frontend/body_writer.h"
#include "frontend/conditions.h"
#include "frontend/parsed_unit.h"
#include "frontend/program_facts.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

const clang::Stmt* without_attributes(const clang::Stmt* statement) {
  while (const auto* attributed = llvm::dyn_cast_or_null<clang::AttributedStmt>(statement))
    statement = attributed->getSubStmt();
  return statement;
}

// `__bh->idle` is zero, or else the number of the place where the work-item joins the others again.
class LockstepWriter {
 public:
  explicit LockstepWriter(BodyWriter& writer) : writer_(writer), scope_(writer.scope()) {}

  std::string write() {
    const clang::QualType type = scope_.function.getReturnType();
    std::string statements =
        contents(*llvm::cast<clang::CompoundStmt>(scope_.function.getBody())) + rejoin(returned_);
    if (type->isVoidType()) return statements;
    return fmt::format("{} __bh_result = {}; {}return __bh_result; ",
                       type.getUnqualifiedType().getAsString(scope_.unit.context().getPrintingPolicy()),
                       type->isRecordType() ? "{}" : "1", statements);
  }

 private:
  bool has_collective(const clang::Stmt* code) const { return scope_.program.collectives.are_in(code); }
  static std::string rejoin(unsigned place) {
    return fmt::format("__bh->idle = __bh->idle == {} ? 0 : __bh->idle; ", place);
  }

  // Has the jumps that leave the code make the work-item idle, and go to the label.
  void redirect(const clang::Stmt* code, const std::string& label, bool leaves_by_break,
                bool leaves_by_continue) {
    if (code == nullptr) return;
    const unsigned place = llvm::isa<clang::ReturnStmt>(code)                           ? returned_
                           : llvm::isa<clang::BreakStmt>(code) && leaves_by_break       ? broken_
                           : llvm::isa<clang::ContinueStmt>(code) && leaves_by_continue ? continued_
                                                                                        : 0;
    if (place != 0) writer_.redirect(code, fmt::format("__bh->idle = {}; goto {};", place, label));
    for (const clang::Stmt* child : code->children())
      redirect(child, label, leaves_by_break && !is_loop(*code) && !llvm::isa<clang::SwitchStmt>(code),
               leaves_by_continue && !is_loop(*code));
  }

  // For statements with no collective. A jump leaves their variables in scope, which a block would not.
  std::string skipped_if_idle(const std::vector<const clang::Stmt*>& statements, Extent extent) {
    if (statements.empty()) return "";
    const std::string label = writer_.new_name();
    for (const clang::Stmt* each : statements) redirect(each, label, true, true);
    return fmt::format("if (__bh->idle) goto {0}; {1}; {0}: ; ", label,
                       writer_.text_of_run(statements, extent));
  }

  std::string contents(const clang::CompoundStmt& block) {
    std::string text;
    std::vector<const clang::Stmt*> run;
    const unsigned start = scope_.unit.start_of_statements(block);
    Extent extent{start, start};
    for (const clang::Stmt* each : block.body()) {
      const unsigned end = scope_.unit.end_of_statement(*each);
      if (has_collective(each)) {
        text += skipped_if_idle(run, extent);
        text += statement(each);
        run.clear();
        extent.begin = end;
      } else {
        run.push_back(each);
      }
      extent.end = end;
    }
    return text + skipped_if_idle(run, extent);
  }

  // Makes those idle for whom the condition is false.
  std::string idle_unless(const clang::Expr* condition, unsigned place) {
    if (condition == nullptr) return "";
    const std::string holds = has_collective(condition) ? writer_.text_for_all(condition)
                                                        : "__bh->idle || (" + writer_.text(condition) + ')';
    return fmt::format(
        "{{ int __bh_holds = !!({}); __bh->idle = __bh->idle || __bh_holds ? __bh->idle : {}; }} ", holds,
        place);
  }

  std::string choice(const clang::IfStmt& choice) {
    const unsigned place = scope_.tables.new_place();
    std::string text = idle_unless(choice.getCond(), place);
    text += '{' + statement(choice.getThen()) + "} ";
    if (choice.getElse() != nullptr)
      text +=
          fmt::format("__bh->idle = __bh->idle == {0} ? 0 : __bh->idle == 0 ? {0} : __bh->idle; {{ {1}}} ",
                      place, statement(choice.getElse()));
    return text + rejoin(place);
  }

  std::string loop(const clang::Stmt& loop, const clang::Stmt* start, const clang::Stmt* body,
                   const clang::Stmt* step) {
    const llvm::SaveAndRestore broken(broken_, scope_.tables.new_place());
    const llvm::SaveAndRestore continued(continued_, scope_.tables.new_place());
    const std::string before = statement(start);
    const std::string test = idle_unless(condition_of(loop), broken_) + "if (!__bh_vote(0)) break; ";
    std::string turn = '{' + statement(body) + "} " + rejoin(continued_);
    turn += statement(step);
    return fmt::format("{{ {}for (;;) {{ {}}} {}}} ", before,
                       llvm::isa<clang::DoStmt>(loop) ? turn + test : test + turn, rejoin(broken_));
  }

  std::string statement(const clang::Stmt* code) {
    code = without_attributes(code);
    if (code == nullptr) return "";
    if (!has_collective(code)) return skipped_if_idle({code}, scope_.unit.extent_of(code->getSourceRange()));
    if (const auto* block = llvm::dyn_cast<clang::CompoundStmt>(code))
      return fmt::format("{}{}}} ",
                         scope_.unit.text_of({scope_.unit.offset_of(block->getLBracLoc()),
                                              scope_.unit.start_of_statements(*block)}),
                         contents(*block));
    if (llvm::isa<clang::ReturnStmt>(code))
      writer_.redirect(code, fmt::format("__bh->idle = __bh->idle ? __bh->idle : {};", returned_));
    if (condition_of(*code) == nullptr && !is_loop(*code)) return writer_.text_for_all(code) + "; ";
    writer_.add_taps(*code);
    if (const auto* each = llvm::dyn_cast<clang::ForStmt>(code))
      return loop(*each, each->getInit(), each->getBody(), each->getInc());
    if (const auto* each = llvm::dyn_cast<clang::WhileStmt>(code))
      return loop(*each, nullptr, each->getBody(), nullptr);
    if (const auto* each = llvm::dyn_cast<clang::DoStmt>(code))
      return loop(*each, nullptr, each->getBody(), nullptr);
    return choice(*llvm::cast<clang::IfStmt>(code));
  }

  BodyWriter& writer_;
  const FunctionScope& scope_;
  const unsigned returned_ = scope_.tables.new_place();
  unsigned broken_ = 0;
  unsigned continued_ = 0;
};

}  // namespace

std::string in_lockstep(BodyWriter& writer) { return LockstepWriter(writer).write(); }

}  // namespace bulkhead::frontend
