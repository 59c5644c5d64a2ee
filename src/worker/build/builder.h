#pragma once

#include <condition_variable>
#include <cstddef>
#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cache/key.h"
#include "base/os/mutex.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/build/checked_program.h"
#include "worker/build/judge.h"
#include "worker/build/program_cache.h"
#include "worker/build/program_maker.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Builds and keeps a session's programs. Each is built on a thread of its own, unless the cache has it, and
// is recorded so that another worker can make it again.
class Builder {
 public:
  Builder(const RealContext& context, NoticeSender& notices, wire::CrashNote& crash);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  // Replies to `call` when it is done.
  void start(wire::CallId call, state::Recipe recipe);
  // For the requests of those names.
  wire::Verdict judge(const state::Recipe& recipe, bool wants_binary);
  std::vector<state::Inputs> find_inputs(const state::Recipe& recipe);

  std::shared_ptr<CheckedProgram> with_checks(const state::Recipe& recipe);
  // What the front end finds in its source, without checks.
  checks::Analysis facts_of(const state::Recipe& recipe);
  // The program's binary for one device. Its source is remembered.
  state::Bytes binary(state::Id id, std::size_t device);

  // Where there is none, the first gives null and the second throws.
  std::shared_ptr<RealProgram> find(state::Id id);
  std::shared_ptr<RealProgram> program(state::Id id);
  void release(state::Id id);
  void release_all();
  // Whether a caller waits for a build.
  bool is_busy();
  // Waits for its builds, and gives no more verdicts.
  void join();
  ProgramCache& cache() { return cache_; }

 private:
  std::optional<std::vector<state::Inputs>> recall_inputs(const state::Recipe& recipe);
  std::vector<state::Inputs> find_inputs(const state::Recipe& recipe, const timespec& build_start);
  std::optional<cache::Key> key_for(const state::Recipe& recipe) const;
  void run(wire::CallId call, state::Recipe recipe);
  MadeProgram load_or_make(const state::Recipe& recipe);
  MadeProgram build_first(state::Recipe& recipe);
  void complete_record(state::Recipe& recipe, MadeProgram& made);
  void add_checks(const state::Recipe& recipe, MadeProgram& made);
  void finish(wire::CallId call, const state::Recipe& recipe, const MadeProgram& made);

  const RealContext& context_;
  NoticeSender& notices_;
  wire::CrashNote& crash_;
  std::vector<std::string> identity_;
  ProgramCache cache_;
  SourceAnalyser analyser_;
  const ProgramMaker maker_;
  Judge judge_;

  os::Mutex mutex_;
  std::condition_variable thread_ended_;
  int threads_ GUARDED_BY(mutex_) = 0;
  int unanswered_ GUARDED_BY(mutex_) = 0;
  std::map<state::Id, std::shared_ptr<RealProgram>> programs_ GUARDED_BY(mutex_);
  std::map<state::Id, state::Recipe> recipes_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::worker
