#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "os/mutex.h"
#include "state/recipe.h"
#include "state/fields.h"
#include "wire/channel.h"
#include "wire/fields.h"
#include "wire/notices.h"
#include "worker/build_inputs.h"
#include "worker/notice_sender.h"
#include "worker/program_cache.h"
#include "worker/program_maker.h"
#include "worker/real_context.h"
#include "worker/real_program.h"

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
  void judge_first_build(const state::Recipe& recipe, BuildInputs& inputs, MadeProgram& made) const;
  void judge_repeat(const state::Recipe& recipe, MadeProgram& made) const;
  void record_binary(const RealProgram& program, wire::ProgramFacts& facts) const;
  void finish(wire::CallId call, state::Id id, const MadeProgram& made);

  const RealContext& context_;
  NoticeSender& notices_;
  wire::CrashNote& crash_;
  std::vector<std::string> identity_;
  ProgramCache cache_;
  const ProgramMaker maker_;

  os::Mutex mutex_;
  std::condition_variable thread_ended_;
  int threads_ GUARDED_BY(mutex_) = 0;
  int unanswered_ GUARDED_BY(mutex_) = 0;
  std::map<state::Id, std::shared_ptr<RealProgram>> programs_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::worker
