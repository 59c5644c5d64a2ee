// Bounds checks: the host and a kernel disagree on a type.

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "rig.h"

namespace bulkhead::test {
namespace {

using Types = ChecksFixture;

constexpr std::size_t kValues = 64;

const std::vector<KernelCase> kTypeCases{
    {"int_for_float", "out[g] = gain * 2;",
     "'gain' of kernel 'int_for_float' is a float, and was given the bits of the integer 3"},
    {"float_for_int", "if (g < n) out[g] = 1;",
     "is an int, and was given the bits of the float 64.0, which mean 1115684864"},
    {"noisy_doubles", "out[g] = in[g] * 2;",
     "'in' of kernel 'noisy_doubles' is a float*, and its buffer holds what look like 64 doubles"},
    {"round_doubles", "out[g] = in[g] * 2;", "64 doubles (float64)"},
    {"longs", "out[g] = keys[g];", "is an int*, and its buffer holds what look like 64 longs"},
    {"padded", "if (g < 8) out[g] = bodies[g].mass;",
     "which is 64 structures of 20 bytes, but the kernel's Body has 32, with 12 of padding"},
    {"triples", "if (g < n) out[g] = points[g / 2].x;",
     "which is 63 vectors of 12 bytes, but the kernel's float3 has 16, with 4 of padding"},
    {"fills_with_bits", "((global int*)out)[g] = n;"},
    {"reinterprets", "out[g] = as_float(n) + as_int(gain);"},
    {"copies_doubles", "out[g] = in[g];"},
    {"imaginary", "out[g] = in[2 * g] + in[2 * g + 1];"},
    {"overwritten", "out[g] = in[g] * 2;"},
    {"seeded", "out[g] = n * 3 + g;"},
    {"dwindling", "out[g] = gain * 2;"},
    {"right", "out[g] = in[g] * gain + keys[g] + n + bodies[g].mass + points[g].z;"},
};

struct Typed : KernelRig {
  Typed()
      : KernelRig("typedef struct { float3 place; float mass; } Body;\n" +
                  source_of(kTypeCases,
                            "global float* out, global float* in, global int* keys, global Body* bodies, "
                            "global float3* points, int n, float gain")) {}

  // Arguments of the right types, less those that the caller then replaces.
  cl::Kernel right(const std::string& name) const { return kernel(name, out, out, out, out, out, 63, 1.5F); }
  template <typename Value>
  void run_with(const std::string& name, cl_uint index, const Value& value) const {
    const cl::Kernel made = right(name);
    cl::set_argument(made, index, value);
    run(made, kValues);
  }

  cl::Memory out = zeros(kValues * 8);
};

template <typename Value>
std::vector<Value> generated(std::size_t count, const std::function<Value(std::size_t)>& make) {
  std::vector<Value> values(count);
  for (std::size_t index = 0; index < count; ++index) values[index] = make(index);
  return values;
}

PROGRAM(mixes_types) {
  const Typed rig;
  const auto noisy = generated<double>(kValues, [](std::size_t index) { return std::sin(index); });
  rig.run_with("int_for_float", 6, 3);
  rig.run_with("float_for_int", 5, 64.0F);
  rig.run_with("noisy_doubles", 1, rig.buffer_of(noisy));
  const cl::Memory written = cl::make_buffer(rig.context, kValues * sizeof(double));
  const std::vector<double> ones(kValues, 1);
  clEnqueueWriteBuffer(rig.queue, written, CL_TRUE, 0, kValues * sizeof(double), ones.data(), 0, nullptr,
                       nullptr);
  rig.run_with("round_doubles", 1, written);
  rig.run_with("longs", 2,
               rig.buffer_of(generated<cl_long>(kValues, [](std::size_t index) { return index; })));
  using HostBody = std::array<float, 5>;
  rig.run_with("padded", 3, rig.buffer_of(std::vector<HostBody>(kValues, {1, 20, 300, 0, 5e6})));
  rig.run_with("triples", 4, rig.zeros(63 * 3));

  rig.run_with("fills_with_bits", 5, 100.0F);
  rig.run(rig.kernel("reinterprets", rig.out, rig.out, rig.out, rig.out, rig.out, 100.0F, 3), kValues);
  rig.run_with("copies_doubles", 1, rig.buffer_of(noisy));
  rig.run_with(
      "imaginary", 1,
      rig.buffer_of(generated<float>(2 * kValues, [](std::size_t index) { return index % 2 * 2.0F; })));
  const cl::Memory reused = rig.buffer_of(noisy);
  clEnqueueCopyBuffer(rig.queue, rig.out, reused, 0, 0, kValues * sizeof(float), 0, nullptr, nullptr);
  rig.run_with("overwritten", 1, reused);
  for (const int seed : {0x2545F491, std::bit_cast<int>(100.0F)}) rig.run_with("seeded", 5, seed);
  for (int exponent = 0; exponent > -150; exponent -= 10)
    rig.run_with("dwindling", 6, std::ldexp(1.0F, exponent));
}

// Data of the right types, in the shapes that programs give it.
PROGRAM(gives_right_types) {
  const Typed rig;
  std::mt19937 random(7);
  const std::vector<std::function<float(std::size_t)>> shapes{
      [&](std::size_t) { return std::uniform_real_distribution<float>(-1, 1)(random); },
      [&](std::size_t) { return std::lognormal_distribution<float>(0, 8)(random); },
      [&](std::size_t) { return random() % 4 == 0 ? random() % 256 : 0.0F; },
      [&](std::size_t) { return random() % 2 == 0 ? 1e30F : 3.0F; },
      [](std::size_t index) { return static_cast<float>(index); },
      [](std::size_t index) { return std::exp(-0.1F * index); },
      [](std::size_t index) { return index % 4 == 3 ? 0 : std::sin(0.01F * index); }};
  for (int round = 0; round < 400; ++round) {
    const auto& shape = shapes[random() % shapes.size()];
    const std::size_t count = kValues + random() % 3 * (random() % 200);
    const auto keys = generated<cl_int>(count, [&](std::size_t) { return random() % (1U << round % 20); });
    rig.run(rig.kernel("right", rig.out, rig.buffer_of(generated(count, shape)), rig.buffer_of(keys),
                       rig.buffer_of(generated(count * 8, shape)), rig.buffer_of(generated(count * 4, shape)),
                       static_cast<cl_int>(count), shape(round)),
            kValues);
  }
}

TEST_F(Types, AreJudgedByTheirNumbers) {
  ASSERT_TRUE(succeeded(run_protected(mixes_types(), {"--check=bounds"})));
  ASSERT_TRUE(succeeded(run_protected(gives_right_types(), {"--check=bounds"})));
  expect_reports(kTypeCases, {"misuse"});
  expect_fields(report_on("padded"), {{"argument", "bodies"}, {"arguments/3/size", "1280"}});
}

PROGRAM(gives_a_double_for_a_float) { Typed().run_with("right", 6, 3.0); }

TEST_F(Types, AValueOfTheWrongSizeIsNamed) {
  run_protected(gives_a_double_for_a_float(), {"--check=bounds"});
  ASSERT_THAT(report_kinds(), ElementsAre("misuse"));
  EXPECT_EQ(reports()[0]["what"], "argument 'gain' of kernel 'right' is a float of 4 bytes, and was given 8");
}

}  // namespace
}  // namespace bulkhead::test
