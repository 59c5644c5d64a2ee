#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/binding/binding.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"

namespace bulkhead::model {

class Executable;

// Collects the worker's *verdicts*, which say what each program's kernels may do, and ties the context to its
// worker if a move would break one of them.
//
// A verdict may come well after its build, and even after the program's release. All must be in before the
// context moves, since a kernel that has run may have left something that a move would break.
class Verdicts {
 public:
  explicit Verdicts(Binding& binding) : binding_(binding) {}

  // For a program that has just been built. `verdict` is null if it is still to come.
  void add(Executable& program, std::optional<wire::Verdict> verdict);
  void remove(state::Id program);
  // Returns the program's behaviour, which is filled in when its verdict comes.
  std::shared_ptr<const state::Behaviour> behaviour_of(state::Id program) const;
  void note_kernel(state::Id program, const std::string& name);

  // Takes those that have come on the connection. One can overtake the thread that waits for its build, so
  // while a call is open, those of unknown programs must be kept.
  void take_in(supervisor::Connection& connection, bool keeps_others);
  void accept(wire::Verdict verdict);
  // Gets those that are missing for its kernels, from any worker of the same driver. Throws WorkerFailed or
  // Error.
  void settle(supervisor::Connection& connection);
  // The same on the context's own worker, with the binaries of unsaved programs.
  void settle_and_save(supervisor::Connection& connection);

  bool is_awaited(state::Id program) const { return awaited_.contains(program); }
  bool has_unjudged_kernel() const { return has_unjudged_kernel_; }
  // Whether the context has had a kernel that has no source, or one that Clang cannot parse.
  bool has_unread_kernel() const { return has_unread_kernel_; }
  // Whether a program can be made again only from a binary that the client does not have.
  bool has_unsaved_program() const { return !unsaved_.empty(); }
  // Whether the context has had a kernel whose results may differ between runs, for all that is known.
  bool may_vary() const { return has_varying_kernel_ || has_unjudged_kernel_; }

 private:
  // What is known of one program, and what waits for its verdict.
  struct Case {
    Executable* program = nullptr;  // Null once it has been released.
    std::shared_ptr<const state::Record> record;
    std::shared_ptr<state::Behaviour> behaviour = std::make_shared<state::Behaviour>();
    bool may_have_variables = false;
    std::set<std::string> kernels;  // That were made while the verdict was awaited.
  };

  void ask(supervisor::Connection& connection, state::Id program, bool wants_binary);
  void apply(const Case& judged, const std::string& kernel);

  Binding& binding_;
  std::map<state::Id, Case> cases_;
  std::set<state::Id> awaited_;
  std::set<state::Id> unsaved_;
  bool has_varying_kernel_ = false;
  bool has_unread_kernel_ = false;
  bool has_unjudged_kernel_ = false;
};

inline constexpr const char* kHasUnsavedProgram =
    "a program's build read something that may change, such as __TIME__, and its binary has not been saved";

}  // namespace bulkhead::model
