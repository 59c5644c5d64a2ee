#include "client/recovery/journalling_policy.h"
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/recovery_policy.h"
#include "client/model/runtime/runtime.h"

#include "base/state/blob.h"
#include "base/state/context.h"
#include "client/recovery/fault_handler.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {
namespace {

class JournallingPolicy : public model::RecoveryPolicy {
 public:
  explicit JournallingPolicy(model::Runtime& runtime) : runtime_(runtime), journal_(runtime) {}

  bool admits(std::size_t bytes) override { return journal_.admits(bytes); }
  std::shared_ptr<state::Blob> blob_for_write(std::size_t bytes) override {
    return journal_.blob_for_write(bytes);
  }
  std::shared_ptr<state::Blob> blob_for_read(std::size_t bytes) override {
    return journal_.blob_for_read(bytes);
  }
  std::shared_ptr<state::Blob> blob_for_parking(std::size_t bytes) override {
    return journal_.blob_for_parking(bytes);
  }
  std::shared_ptr<state::Blob> blob_for_suspension(std::size_t bytes) override {
    return journal_.blob_for_suspension(bytes);
  }
  std::string obstacle_to_saving() const override { return journal_.obstacle_to_saving(); }
  std::string obstacle_to_replay() const override { return journal_.obstacle(); }
  void begin_lapse() override { journal_.begin_lapse(); }
  void end_lapse() override { journal_.end_lapse(); }
  void charge(std::size_t bytes, os::Clock::duration time) override { journal_.charge(bytes, time); }
  void charge_staged(std::size_t bytes, os::Clock::duration time) override {
    journal_.charge_staged(bytes, time);
  }
  bool needs_timer(bool worker_has_work) const override { return journal_.needs_timer(worker_has_work); }
  void leave_worker() override { journal_.leave_worker(); }
  void record(model::Step&& step) override { journal_.record(std::move(step)); }
  Urgency wants_checkpoint(bool quiet) override { return journal_.wants_checkpoint(quiet); }
  void checkpoint() override { journal_.checkpoint(); }
  void expect_build() override { journal_.expect_build(); }
  void start_over(std::shared_ptr<const state::Context> context) override {
    journal_.start_over(std::move(context));
  }
  std::shared_ptr<supervisor::Connection> replay_beside() override { return journal_.replay_beside(); }
  void note_output(const wire::Printed& printed) override { journal_.print(printed); }
  void recover(const supervisor::Fault& fault) override {
    journal_.leave_worker();
    journal_.search_checkpoint();
    FaultHandler(runtime_, journal_, retries_, fault).run();
  }

 private:
  model::Runtime& runtime_;
  Journal journal_;
  RetryLimit retries_;
};

}  // namespace

std::unique_ptr<model::RecoveryPolicy> make_policy(model::Runtime& runtime) {
  return std::make_unique<JournallingPolicy>(runtime);
}

}  // namespace bulkhead::recovery
