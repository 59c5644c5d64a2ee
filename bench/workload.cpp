// Checked work at the sizes of real jobs, for `./dev bench protection`. It prints what the applications of
// conformance/ print, so that both are judged alike.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/opencl.h"

namespace {

namespace cl = bulkhead::test::cl;

constexpr std::size_t kWordsInMiB = (1 << 20) / sizeof(cl_uint);
constexpr std::size_t kMostWordsInBuffer = 256 * kWordsInMiB;
constexpr cl_uint kFactor = 0x2c9277b5;  // Odd, so that no later step erases a wrong bit.
constexpr std::size_t kBins = 64;
constexpr std::size_t kTermsInBin = 256;
constexpr std::size_t kWordsInFold = 64;

constexpr const char* kSource = R"(
kernel void evolve(global uint* words, uint first, uint step) {
  uint i = get_global_id(0);
  words[i] = words[i] * FACTOR + (first + i) + step;
}
kernel void accumulate(global const uint* words, volatile global uint* bins) {
  uint i = get_global_id(0), before;
  float term = sqrt((float)words[i]);
  do before = bins[i % BINS];
  while (atomic_cmpxchg(&bins[i % BINS], before, as_uint(as_float(before) + term)) != before);
}
kernel void fold(global const uint* words, global uint* sums) {
  uint i = get_global_id(0), sum = sums[i];
  for (uint k = 0; k < FOLD; ++k) sum = rotate(sum, 7u) * FACTOR + words[i + k * get_global_size(0)];
  sums[i] = sum;
}
)";

void expect(bool right, cl_uint step) {
  if (!right) throw std::runtime_error(fmt::format("wrong answer in step {}", step));
}

// Successive values of `n` land far apart.
std::size_t scatter(std::size_t n, std::size_t limit) { return n * 0x9e3779b1 % limit; }

std::vector<cl_uint> initial_words(std::size_t count) {
  std::vector<cl_uint> words(count);
  for (std::size_t i = 0; i < count; ++i) words[i] = static_cast<cl_uint>(i * 0x85ebca6b);
  return words;
}

std::uint64_t digest_of(const std::vector<cl_uint>& words) {
  std::uint64_t digest = 0;
  for (const cl_uint word : words) digest = digest * kFactor + word;
  return digest;
}

// Any number of runs of `evolve` are one affine map, so the host predicts a word in constant time.
struct Evolution {
  cl_uint of_word = 1;
  cl_uint of_index = 0;
  cl_uint constant = 0;

  Evolution then(cl_uint step) const {
    return {of_word * kFactor, of_index * kFactor + 1, constant * kFactor + step};
  }
  cl_uint operator()(cl_uint word, std::size_t index) const {
    return of_word * word + of_index * static_cast<cl_uint>(index) + constant;
  }
};

struct Device {
  cl::Context context = cl::make_context();
  cl::Queue queue = cl::make_queue(context, cl::first_device());
  cl::Program program = cl::build(
      context, kSource, fmt::format("-DFACTOR={}u -DBINS={} -DFOLD={}", kFactor, kBins, kWordsInFold));
  cl::Kernel evolve = cl::make_kernel(program, "evolve");
  cl::Kernel accumulate = cl::make_kernel(program, "accumulate");
  cl::Kernel fold = cl::make_kernel(program, "fold");

  cl::Memory upload(const std::vector<cl_uint>& words) const {
    cl::Memory buffer = cl::make_buffer(context, words.size() * sizeof(cl_uint));
    cl::check(cl::write(queue, buffer, words), "uploading");
    return buffer;
  }

  template <typename... Arguments>
  void launch(cl_kernel kernel, std::size_t items, const Arguments&... arguments) const {
    cl::check(cl::set_arguments(kernel, arguments...), "clSetKernelArg");
    cl::check(cl::launch(queue, kernel, items), "launching");
  }
};

void print_time_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  fmt::print("seconds {:.6f}\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

// State that is uploaded once and then stays on the device, in buffers of one size.
class Simulation {
 public:
  Simulation(const Device& device, std::size_t words)
      : device_(device), initial_(initial_words(std::min(words, kMostWordsInBuffer))), words_(words) {
    if (words % initial_.size() != 0) throw std::runtime_error("above 256 MiB, give a multiple of 256");
  }

  void upload() {
    while (parts_.size() * initial_.size() < words_) parts_.push_back(device_.upload(initial_));
  }

  void advance(cl_uint step) {
    for (std::size_t part = 0; part < parts_.size(); ++part)
      device_.launch(device_.evolve, initial_.size(), parts_[part], first_index(part), step);
    evolution_ = evolution_.then(step);
  }

  void check_sample(cl_uint step) const {
    const std::size_t part = step % parts_.size();
    const std::size_t index = scatter(step, initial_.size());
    cl_uint word = 0;
    cl::check(clEnqueueReadBuffer(device_.queue, parts_[part], CL_TRUE, index * sizeof word, sizeof word,
                                  &word, 0, nullptr, nullptr),
              "reading a sample");
    expect(word == evolution_(initial_[index], first_index(part) + index), step);
  }

  // The order of the additions decides the last bits, so only the first ones are checked.
  void check_atomic_sum(cl_uint step) {
    std::vector<cl_uint> bins(kBins);
    if (bins_ == nullptr) bins_ = cl::make_buffer(device_.context, kBins * sizeof(cl_uint));
    cl::check(cl::write(device_.queue, bins_, bins), "zeroing the bins");
    device_.launch(device_.accumulate, kBins * kTermsInBin, parts_[0], bins_);
    cl::check(cl::read(device_.queue, bins_, bins), "reading the bins");
    double sum = 0;
    for (std::size_t i = step % kBins; i < kBins * kTermsInBin; i += kBins)
      sum += std::sqrt(evolution_(initial_[i], i));
    expect(std::abs(std::bit_cast<float>(bins[step % kBins]) - sum) <= sum * 1e-4, step);
  }

  // Samples would miss a page that was restored wrongly. This covers every word, and downloads few.
  std::uint64_t digest() const {
    std::vector<cl_uint> sums(initial_.size() / kWordsInFold);
    const cl::Memory buffer = device_.upload(sums);
    for (const cl::Memory& part : parts_) device_.launch(device_.fold, sums.size(), part, buffer);
    cl::check(cl::read(device_.queue, buffer, sums), "reading the digest");
    return digest_of(sums);
  }

 private:
  // Differs between all parts, also past 2^32 words, so that none can stand in for another.
  cl_uint first_index(std::size_t part) const { return static_cast<cl_uint>(part * (initial_.size() + 1)); }

  const Device& device_;
  std::vector<cl_uint> initial_;
  std::size_t words_;
  std::vector<cl::Memory> parts_;
  cl::Memory bins_;
  Evolution evolution_;
};

std::uint64_t simulate(const Device& device, std::size_t words, cl_uint steps, bool with_atomics) {
  Simulation simulation(device, words);
  print_time_of([&] {
    simulation.upload();
    for (cl_uint step = 0; step < steps; ++step) {
      simulation.advance(step);
      if (with_atomics) simulation.check_atomic_sum(step);
      simulation.check_sample(step);
    }
  });
  return simulation.digest();
}

std::uint64_t stream(const Device& device, std::size_t words, cl_uint steps) {
  constexpr std::size_t kSamples = 64;
  std::vector<cl_uint> frame = initial_words(words);
  std::vector<cl_uint> result(words);
  const cl::Memory buffer = cl::make_buffer(device.context, words * sizeof(cl_uint));
  print_time_of([&] {
    for (cl_uint step = 0; step < steps; ++step) {
      const auto sample = [&](std::size_t n) { return scatter(step * kSamples + n, words); };
      for (std::size_t n = 0; n < kSamples; ++n) ++frame[sample(n)];
      cl::check(cl::write(device.queue, buffer, frame), "uploading a frame");
      device.launch(device.evolve, words, buffer, cl_uint{0}, step);
      cl::check(cl::read(device.queue, buffer, result), "downloading a frame");
      for (std::size_t n = 0; n < kSamples; ++n)
        expect(result[sample(n)] == Evolution().then(step)(frame[sample(n)], sample(n)), step);
    }
  });
  return digest_of(result);
}

template <typename Value>
Value device_info(cl_device_info query) {
  return cl::info<Value>(clGetDeviceInfo, cl::first_device(), query);
}

void describe_device() {
  fmt::print("name {}, driver {}\ntype {}\nmemory {}\n", device_info<std::string>(CL_DEVICE_NAME),
             device_info<std::string>(CL_DRIVER_VERSION),
             (device_info<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0 ? "cpu" : "gpu",
             device_info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string name = argc > 1 ? argv[1] : "";
  if (name == "--device") {
    describe_device();
    return 0;
  }
  const long mebibytes = argc == 4 ? std::strtol(argv[2], nullptr, 10) : 0;
  const long steps = argc == 4 ? std::strtol(argv[3], nullptr, 10) : 0;
  if (mebibytes < 1 || steps < 1 || (name != "resident" && name != "stream" && name != "atomics")) {
    fmt::print(stderr, "usage: workload resident|stream|atomics MIB STEPS, or workload --device\n");
    return 2;
  }
  const Device device;
  const std::size_t words = mebibytes * kWordsInMiB;
  fmt::print("result digest {:016x}\n", name == "stream" ? stream(device, words, steps)
                                                         : simulate(device, words, steps, name == "atomics"));
  std::fflush(stdout);  // The time of the last output marks the end of the work.
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "failed: {}\n", error.what());
  return 1;
}
