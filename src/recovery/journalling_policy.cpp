#include "recovery/journalling_policy.h"

#include "model/compartment.h"
#include "recovery/fault_handler.h"
#include "recovery/overflow.h"

namespace bulkhead::recovery {
namespace {

class JournallingPolicy : public model::RecoveryPolicy {
 public:
  explicit JournallingPolicy(model::Compartment& compartment)
      : compartment_(compartment), journal_(compartment) {}

  bool admits(std::size_t bytes, bool to_host) override { return journal_.admits(bytes, to_host); }
  std::shared_ptr<model::Blob> new_blob(std::size_t bytes) override { return journal_.new_blob(bytes); }
  void record(model::Step&& step) override { journal_.record(std::move(step)); }
  Urgency wants_checkpoint(bool quiet) override { return journal_.wants_checkpoint(quiet); }
  void checkpoint() override { journal_.checkpoint(); }
  void expect_build() override { journal_.expect_build(); }
  void start_over(std::shared_ptr<const model::Script> script) override {
    journal_.start_over(std::move(script));
  }
  void note_overflow(const wire::Overflowed& overflow) override {
    report_overflow(compartment_, journal_, overflow);
  }
  void note_output(const wire::Printed& printed) override { journal_.print(printed); }
  void recover(const supervisor::Fault& fault) override {
    FaultHandler(compartment_, journal_, retries_, fault).run();
  }

 private:
  model::Compartment& compartment_;
  Journal journal_;
  RetryLimit retries_;
};

}  // namespace

std::unique_ptr<model::RecoveryPolicy> make_policy(model::Compartment& compartment) {
  return std::make_unique<JournallingPolicy>(compartment);
}

}  // namespace bulkhead::recovery
