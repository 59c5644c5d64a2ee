#include "recovery/guardian.h"

#include "model/compartment.h"
#include "recovery/inquest.h"
#include "recovery/overflow.h"

namespace bulkhead::recovery {
namespace {

class JournallingGuardian : public model::Guardian {
 public:
  explicit JournallingGuardian(model::Compartment& home) : home_(home), journal_(home) {}

  bool admits(std::size_t bytes, bool to_host) override { return journal_.admits(bytes, to_host); }
  std::shared_ptr<model::Blob> new_blob(std::size_t bytes) override { return journal_.new_blob(bytes); }
  void record(model::Step&& step) override { journal_.record(std::move(step)); }
  Urgency wants_checkpoint(bool quiet) override { return journal_.wants_checkpoint(quiet); }
  void checkpoint() override { journal_.checkpoint(); }
  void expect_danger() override { journal_.expect_danger(); }
  void start_over(std::shared_ptr<const model::Script> script) override {
    journal_.start_over(std::move(script));
  }
  void note_overflow(const wire::Overflowed& overflow) override {
    report_overflow(home_, journal_, overflow);
  }
  void note_output(const wire::Printed& printed) override { journal_.print(printed); }
  void recover(const supervisor::Fault& fault) override { Inquest(home_, journal_, strikes_, fault).hold(); }

 private:
  model::Compartment& home_;
  Journal journal_;
  Strikes strikes_;
};

}  // namespace

std::unique_ptr<model::Guardian> make_guardian(model::Compartment& home) {
  return std::make_unique<JournallingGuardian>(home);
}

}  // namespace bulkhead::recovery
