#include "client/recovery/data_flow.h"

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <vector>

namespace bulkhead::test {
namespace {

using recovery::Differences;
using state::Id;

// Writes a history, and says how its replay went.
class DataFlowUnit : public ::testing::Test {
 protected:
  enum class Kernel : std::uint8_t { kSteady, kVarying, kVaryingAndPrinting, kUnknown };
  enum class Read : std::uint8_t { kMatched, kPutBack, kLeft };
  static constexpr std::size_t kSize = 64;

  template <typename Record>
  Id create(Record record) {
    record.id = Id{++ids_};
    steps_.emplace_back(model::Created{std::make_shared<const state::Record>(record)});
    return record.id;
  }
  Id new_buffer() { return create(state::BufferRecord{.size = kSize}); }
  Id written_buffer() {
    const Id id = new_buffer();
    write(id);
    return id;
  }
  void release(Id id) { steps_.emplace_back(model::Released{id}); }

  void launch(Kernel kind, const std::vector<Id>& inputs, const std::vector<Id>& outputs) {
    state::KernelBehaviour kernel{.may_vary = kind != Kernel::kSteady,
                                  .may_print = kind == Kernel::kVaryingAndPrinting};
    state::Launch launch;
    for (const std::vector<Id>* list : {&inputs, &outputs}) {
      for (const Id id : *list) {
        kernel.parameters.push_back({.may_be_written = list == &outputs});
        launch.arguments.push_back({state::Argument::Form::kMemory, id});
      }
    }
    state::KernelRecord record;
    if (kind != Kernel::kUnknown)
      record.program_behaviour = std::make_shared<state::Behaviour>(state::Behaviour{{kernel}});
    launch.kernel = create(record);
    steps_.emplace_back(model::Executed{.operation = launch});
  }
  void copy(Id from, Id to, std::size_t size = kSize) {
    steps_.emplace_back(
        model::Executed{.operation = wire::Copy{CL_COMMAND_COPY_BUFFER, {from}, {to}, {size, 1, 1}}});
  }
  void write(Id id, std::size_t size = kSize) {
    steps_.emplace_back(model::RecordedTransfer{.box = model::TransferBox::of_buffer(false, id, 0, size)});
  }
  void read(const model::TransferBox& box, Read how) {
    if (how != Read::kMatched)
      differences.reads[steps_.size()] =
          how == Read::kPutBack ? Differences::Read::kPutBack : Differences::Read::kLeft;
    steps_.emplace_back(model::RecordedTransfer{.box = box, .digest = model::Digest{{{0, box.bytes()}}}});
  }
  void read(Id id, Read how, std::size_t start = 0, std::size_t size = kSize) {
    read(model::TransferBox::of_buffer(true, id, start, size), how);
  }

  // The memory that keeps the proof from holding.
  std::optional<Id> doubt() const {
    const recovery::History history{checkpoint_, steps_};
    const recovery::HistoryIndex index(history);
    const auto found = recovery::DataFlow(history, index, differences).find_doubt();
    return found ? std::optional(found->root) : std::nullopt;
  }

 private:
  state::Context checkpoint_;
  model::Steps steps_;
  std::uint64_t ids_ = 0;

 protected:
  Differences differences;
  const Id a = written_buffer();
  const Id b = written_buffer();
  const Id c = written_buffer();
};

TEST_F(DataFlowUnit, SumsOfASteadyStateAreProvedIfTheyAreReadWhole) {
  for (int step = 0; step < 3; ++step) {
    launch(Kernel::kSteady, {}, {a});
    write(b);
    launch(Kernel::kVarying, {a}, {b});
    read(b, Read::kPutBack);
    read(a, Read::kMatched, 8, 4);
  }
  launch(Kernel::kVarying, {a}, {b});
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(DataFlowUnit, AnotherOutputIsInDoubtUntilItIsReadWhole) {
  launch(Kernel::kVarying, {}, {a, b});
  read(a, Read::kPutBack);
  EXPECT_EQ(doubt(), b);
  read(b, Read::kMatched, 0, 32);
  EXPECT_EQ(doubt(), b);
  read(b, Read::kPutBack, 32, 32);
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(DataFlowUnit, TaintFollowsCopiesAndLaunchesUntilItIsOverwrittenOrReleased) {
  launch(Kernel::kVarying, {}, {a});
  copy(a, b, 4);
  read(a, Read::kPutBack);
  EXPECT_EQ(doubt(), b);
  launch(Kernel::kSteady, {b}, {c});
  release(b);
  EXPECT_EQ(doubt(), c);
  write(c, kSize - 1);
  EXPECT_EQ(doubt(), c);
  copy(a, c);
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(DataFlowUnit, AnOriginIsFoundBehindSteadyLaunches) {
  launch(Kernel::kVarying, {}, {a});
  launch(Kernel::kSteady, {a}, {b});
  read(b, Read::kPutBack);
  EXPECT_EQ(doubt(), a);
}

TEST_F(DataFlowUnit, AVaryingLaunchWhoseReadsMatchContradictsNothing) {
  launch(Kernel::kVarying, {}, {a});
  read(a, Read::kMatched, 0, 4);
  launch(Kernel::kVarying, {}, {b});
  read(b, Read::kPutBack);
  EXPECT_EQ(doubt(), std::nullopt);
}

// Two runs can agree on a sum of terms that both differ, and a mix of those runs does not.
TEST_F(DataFlowUnit, AMatchingReadOfTaintedBytesBindsAllThatLeadsToIt) {
  launch(Kernel::kVarying, {}, {a});
  launch(Kernel::kVarying, {}, {b});
  launch(Kernel::kSteady, {a, b}, {c});
  read(c, Read::kMatched);
  read(a, Read::kPutBack);
  EXPECT_EQ(doubt(), b);
}

TEST_F(DataFlowUnit, AReadThatCannotBePutBackStaysInDoubt) {
  launch(Kernel::kVarying, {}, {a});
  read(a, Read::kLeft);
  EXPECT_EQ(doubt(), a);
  write(a);
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(DataFlowUnit, WithNoKnownOriginEveryLaunchOnTheWayIsSuspect) {
  launch(Kernel::kSteady, {}, {a});
  launch(Kernel::kSteady, {a}, {b});
  launch(Kernel::kSteady, {}, {c});
  read(b, Read::kPutBack);
  EXPECT_EQ(doubt(), a);
  release(a);
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(DataFlowUnit, WithNoKnownOriginUninitialisedMemoryIsSuspect) {
  const Id unset = new_buffer();
  launch(Kernel::kSteady, {unset}, {a});
  read(a, Read::kPutBack);
  EXPECT_EQ(doubt(), unset);
}

TEST_F(DataFlowUnit, AReadThatNothingLeadsToIsNeverProved) {
  read(a, Read::kPutBack);
  EXPECT_EQ(doubt(), Id::kNone);
}

TEST_F(DataFlowUnit, AnUnknownKernelMayWriteAllOfItsArguments) {
  launch(Kernel::kUnknown, {a}, {b});
  read(b, Read::kPutBack);
  EXPECT_EQ(doubt(), a);
}

TEST_F(DataFlowUnit, ALaunchReachesOnlyItsSubBuffer) {
  const Id part = create(state::SubBufferRecord{.parent = a, .origin = 32, .size = 16});
  launch(Kernel::kVarying, {}, {part});
  read(a, Read::kPutBack, 0, 40);
  EXPECT_EQ(doubt(), a);
  read(part, Read::kMatched, 8, 8);
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(DataFlowUnit, ARectangleWithGapsCleansNothing) {
  launch(Kernel::kVarying, {}, {a});
  read({CL_COMMAND_READ_BUFFER_RECT, true, {a, {}, 48}, {16, 2, 1}}, Read::kPutBack);
  EXPECT_EQ(doubt(), a);
}

TEST_F(DataFlowUnit, AnImageIsCleanOnlyOnceItIsReadWhole) {
  const Id image = create(state::ImageRecord{.type = CL_MEM_OBJECT_IMAGE2D, .size = {8, 4, 0}});
  launch(Kernel::kVarying, {}, {image});
  read(model::TransferBox::of_image(true, image, {}, {8, 3, 1}, 4), Read::kPutBack);
  EXPECT_EQ(doubt(), image);
  read(model::TransferBox::of_image(true, image, {}, {8, 4, 1}, 4), Read::kMatched);
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(DataFlowUnit, PrintedOutputCountsAsARead) {
  launch(Kernel::kVaryingAndPrinting, {}, {a});
  EXPECT_EQ(doubt(), std::nullopt);
  differences.output = true;
  EXPECT_EQ(doubt(), a);
}

}  // namespace
}  // namespace bulkhead::test
