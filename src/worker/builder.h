#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "checks/analysis.h"
#include "os/mutex.h"
#include "state/fields.h"
#include "state/recipe.h"
#include "wire/channel.h"
#include "wire/fields.h"
#include "wire/notices.h"
#include "worker/build_inputs.h"
#include "worker/checked_program.h"
#include "worker/notice_sender.h"
#include "worker/program_cache.h"
#include "worker/program_maker.h"
#include "worker/real_context.h"
#include "worker/real_program.h"
#include "worker/source_analyser.h"

namespace bulkhead::worker {

// A session's programs. Each is built on a thread of its own, unless the cache has it, and is then judged on
// whether another worker could make it again.
class Builder {
 public:
  Builder(const RealContext& context, NoticeSender& notices, wire::CrashNote& crash);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  // Replies to `call` when it is done.
  void start(wire::CallId call, const state::Recipe& recipe);
  // For wire::SaveProgram.
  wire::ProgramFacts save(const state::Recipe& recipe);

  std::shared_ptr<const CheckedProgram> with_checks(const state::Recipe& recipe);
  // What the front end finds in its source, without checks.
  checks::Analysis facts_of(const state::Recipe& recipe, checks::Wanted wanted = checks::Wanted::kKernels);
  // The program's binary for one device. Its source is remembered.
  state::Bytes binary(state::Id id, std::size_t device);

  std::shared_ptr<RealProgram> program(state::Id id);
  void release(state::Id id);
  void release_all();
  // Whether a caller waits for a build.
  bool is_busy();
  // Waits for all that it has started.
  void join();
  ProgramCache& cache() { return cache_; }

 private:
  std::shared_ptr<RealProgram> find(state::Id id);
  void run(wire::CallId call, const state::Recipe& recipe, BuildInputs inputs);
  MadeProgram build(const state::Recipe& recipe, BuildInputs& inputs);
  void judge_first_build(const state::Recipe& recipe, BuildInputs& inputs, MadeProgram& made);
  void judge_repeat(const state::Recipe& recipe, MadeProgram& made);
  void ask_clang_for_inputs(const state::Recipe& recipe, BuildInputs& inputs);
  bool has_no_variables(const state::Recipe& recipe, const RealProgram& program);
  void record_binary(const RealProgram& program, wire::ProgramFacts& facts) const;
  void add_checks(const state::Recipe& recipe, MadeProgram& made);
  void finish(wire::CallId call, const state::Recipe& recipe, const MadeProgram& made);

  const RealContext& context_;
  NoticeSender& notices_;
  wire::CrashNote& crash_;
  std::vector<std::string> identity_;
  ProgramCache cache_;
  const ProgramMaker maker_;
  SourceAnalyser analyser_;

  os::Mutex mutex_;
  std::condition_variable thread_ended_;
  int threads_ GUARDED_BY(mutex_) = 0;
  int unanswered_ GUARDED_BY(mutex_) = 0;
  std::map<state::Id, std::shared_ptr<RealProgram>> programs_ GUARDED_BY(mutex_);
  std::map<state::Id, state::Recipe> recipes_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::worker
