// Programs that move much data stay protected, with default flags and on every route that a transfer can
// take.

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <random>
#include <span>

#include "support/large_state.h"

namespace bulkhead::test {
namespace {

class Streaming : public BlackBox {
 protected:
  void use_a_gpu() {
    if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  }
  // The number of stretches without protection.
  std::size_t gaps_in(const Command& program, const Command& flags = {}) {
    std::filesystem::remove(path("trace.json"));
    EXPECT_TRUE(succeeded(run_protected(program, joined({"--trace", "trace.json"}, flags))));
    return slices_named("unprotected", path("trace.json"));
  }
};

// Moves random pieces of one buffer to and from the heap and pinned memory, and keeps what the buffer should
// hold.
class RandomTransfers : Workload {
 public:
  explicit RandomTransfers(unsigned seed) : random_(seed) {
    std::iota(noise_.begin(), noise_.end(), seed << 24);
    // Only half is written, so that some reads have bytes that a replay need not repeat.
    cl::check(clEnqueueWriteBuffer(queue, data_, CL_TRUE, 0, kBytes / 2, model_.data(), 0, nullptr, nullptr),
              "writing");
  }

  void act() {
    const std::size_t size = 1 + random_() % (kBytes >> (random_() % 2 == 0 ? 0 : random_() % 16));
    const std::size_t offset = random_() % 2 == 0 ? 0 : random_() % (std::min(written_, kBytes - size) + 1);
    char* const host = (random_() % 2 == 0 ? heap_.data() : pinned_) + random_() % 40;
    const std::array kActions{&RandomTransfers::write, &RandomTransfers::write_and_overwrite_source,
                              &RandomTransfers::read, &RandomTransfers::map, &RandomTransfers::move_rows};
    (this->*kActions.at(random_() % kActions.size()))(offset, {host, size});
    cl::check(cl::set_arguments(bump_, data_), "setting");
    if (written_ < kBytes && random_() % 8 != 0) return;
    if (written_ < kBytes) write(written_, {heap_.data(), kBytes - written_});
    cl::check(cl::launch(queue, bump_, kBytes / kStride), "launching");
    for (std::size_t at = 0; at < kBytes; at += kStride) ++model_[at];
  }

  void check_all() { read(0, {heap_.data(), kBytes}); }

 private:
  static constexpr std::size_t kBytes = 40 * kMiB;
  static constexpr std::size_t kStride = 65536;

  void change(std::size_t offset, std::span<char> host) {
    std::memcpy(host.data(), &noise_[random_() % 1024], host.size());
    std::memcpy(&model_[offset], host.data(), host.size());
    written_ = std::max(written_, offset + host.size());
  }

  void expect_model(std::size_t offset, std::span<const char> host) const {
    const std::size_t known = std::min(host.size(), written_ - offset);
    ASSERT_EQ(std::memcmp(host.data(), &model_[offset], known), 0) << host.size() << " bytes at " << offset;
  }

  void write(std::size_t offset, std::span<char> host) {
    change(offset, host);
    cl::check(
        clEnqueueWriteBuffer(queue, data_, CL_TRUE, offset, host.size(), host.data(), 0, nullptr, nullptr),
        "writing");
  }

  // The journal must have the write's data before the read that follows replaces it.
  void write_and_overwrite_source(std::size_t offset, std::span<char> host) {
    change(offset, host);
    cl::check(
        clEnqueueWriteBuffer(queue, data_, CL_FALSE, offset, host.size(), host.data(), 0, nullptr, nullptr),
        "writing");
    read(offset / 2, host);
  }

  void read(std::size_t offset, std::span<char> host) {
    cl::check(
        clEnqueueReadBuffer(queue, data_, CL_FALSE, offset, host.size(), host.data(), 0, nullptr, nullptr),
        "reading");
    cl::check(clFinish(queue), "waiting");
    expect_model(offset, host);
  }

  void map(std::size_t offset, std::span<char> like) {
    auto* const window =
        static_cast<char*>(cl::create(clEnqueueMapBuffer, queue, data_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                      offset, like.size(), 0, nullptr, nullptr));
    expect_model(offset, {window, like.size()});
    change(offset, {window, like.size()});
    cl::check(clEnqueueUnmapMemObject(queue, data_, window, 0, nullptr, nullptr), "unmapping");
  }

  // The rows are adjacent on the device and apart on the host.
  void move_rows(std::size_t /*offset*/, std::span<char> host) {
    const std::size_t row = 3000 + random_() % 3000;
    const std::size_t pitch = row + 7;
    const std::size_t rows = std::min(host.size(), written_) / pitch;
    if (rows == 0) return;
    const std::array<std::size_t, 3> corner{};
    const std::array<std::size_t, 3> extent{row, rows, 1};
    cl::check(clEnqueueReadBufferRect(queue, data_, CL_TRUE, corner.data(), corner.data(), extent.data(), row,
                                      0, pitch, 0, host.data(), 0, nullptr, nullptr),
              "reading rows");
    for (std::size_t y = 0; y < rows; ++y) {
      expect_model(y * row, host.subspan(y * pitch, row));
      change(y * row, host.subspan(y * pitch, row));
    }
    cl::check(clEnqueueWriteBufferRect(queue, data_, CL_TRUE, corner.data(), corner.data(), extent.data(),
                                       row, 0, pitch, 0, host.data(), 0, nullptr, nullptr),
              "writing rows");
  }

  std::mt19937 random_;
  std::vector<cl_uint> noise_ = std::vector<cl_uint>(kBytes / 4 + 1024);
  std::string model_ = std::string(kBytes, 'm');
  std::size_t written_ = kBytes / 2;
  std::string heap_ = std::string(kBytes + 40, 'h');
  cl::Memory data_ = cl::make_buffer(context, kBytes);
  cl::Memory pin_ = cl::make_buffer(context, kBytes + 40, CL_MEM_ALLOC_HOST_PTR);
  char* pinned_ = reinterpret_cast<char*>(cl::map(queue, pin_, CL_MAP_WRITE, kBytes + 40));
  cl::Kernel bump_ = cl::make_kernel(
      cl::build(context, "kernel void bump(global uchar* all) { ++all[get_global_id(0) << 16]; }"), "bump");
};

// A recovery ends the pinning, so each context is killed once. Its replay compares every read since the
// checkpoint.
PROGRAM(moves_data_at_random) {
  for (unsigned seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    RandomTransfers transfers(std::stoul(arguments.at(0)) + seed);
    for (unsigned action = 0; action < 4 * seed; ++action) transfers.act();
    kill_workers();
    transfers.act();
    transfers.check_all();
  }
}

TEST_F(Streaming, EveryRouteIsReplayedExactly) {
  EXPECT_EQ(gaps_in(moves_data_at_random({"0"})), 0);
  use_a_gpu();
  EXPECT_EQ(gaps_in(moves_data_at_random({"10"})), 0);
  EXPECT_THAT(report_kinds(), AllOf(SizeIs(8), Each("recovered")));
  EXPECT_THAT(read_file(path("reports.jsonl")), Not(HasSubstr("vary")));
}

void map_often(const LargeState& state) {
  const auto& [part, items] = state.parts[0];
  for (int round = 0; round < 12; ++round) {
    cl_uint* const window = cl::map(state.queue, part, CL_MAP_READ | CL_MAP_WRITE, items * sizeof(cl_uint));
    cl::check(clEnqueueUnmapMemObject(state.queue, part, window, 0, nullptr, nullptr), "unmapping");
  }
  cl::check(clFinish(state.queue), "waiting");
}

PROGRAM(does_nothing_but_move_data) {
  const LargeState state({32 * kMiB});
  std::vector<cl_uint> frame(state.parts[0].second);
  for (int round = 0; round < 16; ++round) {
    ASSERT_EQ(cl::read(state.queue, state.parts[0].first, frame), CL_SUCCESS);
    ASSERT_EQ(cl::write(state.queue, state.parts[0].first, frame), CL_SUCCESS);
  }
  if (arguments.at(0) == "maps") map_often(state);
  kill_workers();
  state.expect_intact();
}

TEST_F(Streaming, ReadsAndWritesNeverEndProtection) {
  EXPECT_EQ(gaps_in(does_nothing_but_move_data({"copies"})), 0);
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

TEST_F(Streaming, MapsNeverEndItOnAGpu) {
  use_a_gpu();
  EXPECT_EQ(gaps_in(does_nothing_but_move_data({"maps"})), 0);
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

TEST_F(Streaming, MapsNeverEndItUnderAFlagThatNeedsIt) {
  EXPECT_EQ(gaps_in(does_nothing_but_move_data({"maps"}), {"--on-fault", "skip"}), 0);
}

PROGRAM(maps_and_then_computes) {
  LargeState state({32 * kMiB});
  map_often(state);
  pause_at("mapped");
  const std::size_t before = slices_named("checkpoint");
  ASSERT_TRUE(eventually([&] {
    state.advance_for(std::chrono::milliseconds(1));
    return slices_named("checkpoint") > before;
  }));
  kill_workers();
  state.expect_intact();
}

TEST_F(Streaming, MapsAloneEndItOnACpuUntilKernelsRunAgain) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  keep_on({"shared-buffers"});
  Process program = start(under_bulkhead(maps_and_then_computes(), {"--trace", "trace.json"}));
  program.await("is not protected");
  const Outcome outcome = program.wait();
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("maps far more data"), HasSubstr("--recover always")));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

}  // namespace
}  // namespace bulkhead::test
