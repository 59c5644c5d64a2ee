#include "recovery/journalling_policy.h"

#include "model/runtime/runtime.h"
#include "recovery/fault_handler.h"
#include "recovery/overflow.h"

namespace bulkhead::recovery {
namespace {

class JournallingPolicy : public model::RecoveryPolicy {
 public:
  explicit JournallingPolicy(model::Runtime& runtime) : runtime_(runtime), journal_(runtime) {}

  bool admits(std::size_t bytes, bool to_host) override { return journal_.admits(bytes, to_host); }
  std::shared_ptr<state::Blob> new_blob(std::size_t bytes) override { return journal_.new_blob(bytes); }
  void record(model::Step&& step) override { journal_.record(std::move(step)); }
  Urgency wants_checkpoint(bool quiet) override { return journal_.wants_checkpoint(quiet); }
  void checkpoint() override { journal_.checkpoint(); }
  void expect_build() override { journal_.expect_build(); }
  void start_over(std::shared_ptr<const state::Context> context) override {
    journal_.start_over(std::move(context));
  }
  void note_overflow(const wire::Overflowed& overflow) override {
    report_overflow(runtime_, journal_, overflow);
  }
  void note_output(const wire::Printed& printed) override { journal_.print(printed); }
  void recover(const supervisor::Fault& fault) override {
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
