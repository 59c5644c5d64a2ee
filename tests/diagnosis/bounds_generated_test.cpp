// The proofs that let --check=bounds drop a check change neither its reports nor a kernel's results.
//   TEST_SEEDS=N   runs that many generated programs
//   TEST_SEED=N    starts from another seed

#include <array>
#include <iostream>
#include <map>
#include <set>
#include <sstream>

#include "bounds_rig.h"
#include "generated_kernels.h"

namespace bulkhead::test {
namespace {

constexpr std::size_t kCases = 32;
// Each case runs on ever shorter buffers. So an access first fails when it is barely out of bounds, which is
// where a range that is too narrow shows.
constexpr std::array<std::size_t, 14> kLengths{96, 48, 32, 24, 18, 15, 12, 10, 8, 6, 5, 4, 3, 2};

std::string run_case(const BoundsRig& rig, cl_kernel kernel, std::size_t which, std::size_t length) {
  std::vector<cl_uint> values(length);
  std::iota(values.begin(), values.end(), 1);
  std::vector<cl_uint> sums(GeneratedKernels::kItems);
  const auto buffer_of = [&](std::vector<cl_uint>& contents) {
    return cl::make_buffer(rig.context, contents.size() * 4, CL_MEM_COPY_HOST_PTR, contents.data());
  };
  const std::array buffers{buffer_of(values), buffer_of(values), buffer_of(sums)};
  cl::check(cl::set_arguments(kernel, buffers[0], buffers[1], buffers[2], static_cast<cl_int>(which), 1),
            "setting arguments");
  cl::check(clEnqueueNDRangeKernel(rig.queue, kernel, 1, nullptr, &GeneratedKernels::kItems,
                                   &GeneratedKernels::kGroupSize, 0, nullptr, nullptr),
            "launching");
  cl::check(cl::read(rig.queue, buffers[0], values) | cl::read(rig.queue, buffers[2], sums), "reading");
  values.insert(values.end(), sums.begin(), sums.end());
  std::ostringstream text;
  for (const cl_uint value : values) text << ' ' << value;
  return text.str();
}

// Takes a seed, and then for each case the length at which to stop. Prints a line for each launch.
PROGRAM(runs_generated_cases) {
  const BoundsRig rig;
  const cl::Program program =
      cl::build(rig.context, GeneratedKernels(std::stoull(arguments.at(0)), kCases).source, "-w");
  for (std::size_t which = 0; which < kCases; ++which) {
    const cl::Kernel kernel = cl::make_kernel(program, GeneratedKernels::kernel_of(which).c_str());
    for (const std::size_t length : kLengths) {
      if (length > std::stoul(arguments.at(1 + which)))
        std::cout << which << " on " << length << ':' << run_case(rig, kernel, which, length) << '\n';
    }
  }
}

// What one run showed of one case.
struct Seen {
  std::vector<std::string> results;  // For each length.
  std::set<std::string> places;      // Each with the length at which it first failed.
  std::size_t longest_failure = 0;
};

class BoundsProofs : public BoundsFixture {
 protected:
  std::vector<Seen> run_cases(std::uint64_t seed, const std::vector<Seen>& stop_at, bool is_checked) {
    Command arguments{std::to_string(seed)};
    for (const Seen& each : stop_at) arguments.push_back(std::to_string(each.longest_failure));
    std::filesystem::remove(path("reports.jsonl"));
    const Command program = runs_generated_cases(arguments);
    const Outcome outcome = is_checked ? run_checked(program) : run(program);
    EXPECT_TRUE(succeeded(outcome));
    std::vector<Seen> seen(kCases);
    std::istringstream lines(outcome.out);
    for (std::string line; std::getline(lines, line);) seen.at(std::stoul(line)).results.push_back(line);
    for (const Report& report : reports()) {
      EXPECT_EQ(report["kind"], "bad-access") << report;
      if (report["kind"] != "bad-access") continue;
      Seen& of_case = seen.at(std::stoul(report["arguments/3/value"]));
      const std::size_t length = std::stoul(report["arguments/0/size"]) / 4;
      of_case.places.insert(report["line"] + ':' + report["column"] + " on " + std::to_string(length));
      of_case.longest_failure = std::max(of_case.longest_failure, length);
    }
    return seen;
  }

  void compare(std::uint64_t seed) {
    const std::vector<Seen> no_stops(kCases);
    environment()["BULKHEAD_TOGGLES_OFF"] = "hoisted-checks";
    const std::vector<Seen> unproved = run_cases(seed, no_stops, true);
    environment()["BULKHEAD_TOGGLES_OFF"] = "";
    const std::vector<Seen> proved = run_cases(seed, no_stops, true);
    const std::vector<Seen> direct = run_cases(seed, unproved, false);
    const GeneratedKernels generated(seed, kCases);
    for (std::size_t which = 0; which < kCases; ++which) {
      SCOPED_TRACE(generated.cases[which]);
      EXPECT_EQ(proved[which].places, unproved[which].places);
      EXPECT_EQ(proved[which].results, unproved[which].results);
      std::vector<std::string> while_good = unproved[which].results;
      while_good.resize(direct[which].results.size());
      EXPECT_EQ(while_good, direct[which].results);
    }
    // Most cases must cross from good to bad, or they would test little.
    const auto crosses = [](const Seen& each) {
      return each.longest_failure != 0 && each.longest_failure != kLengths.front();
    };
    EXPECT_GT(std::ranges::count_if(unproved, crosses), kCases / 5);
  }
};

TEST_F(BoundsProofs, ChangeNothingInGeneratedKernels) {
  const std::uint64_t first = std::stoull(variable_or("TEST_SEED", "4"));
  const std::uint64_t end = first + std::stoull(variable_or("TEST_SEEDS", "1"));
  for (std::uint64_t seed = first; seed < end && !HasFailure(); ++seed) {
    SCOPED_TRACE("TEST_SEED=" + std::to_string(seed));
    compare(seed);
  }
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long ones are wrapped.
// Each has one bad read of `in`, in a loop that tempts a wrong proof.
const std::vector<std::string> kTraps{
    // An initialiser has the value that a counter had then.
    "int j = 16 * one; for (int i = 0; i < 2; i++) { int end = j; for (j = 0; j < 4; j++) s += in[end]; }",
    "int j = 16 * one; for (int i = 0; i < 2; i++) { global int* p = in + j; for (j = 0; j < 4; j++) s += "
    "*p; }",
    // Following these initialisers would never end.
    "for (int i = 0; i < 2; i++) { int v = v; global int* p = p; s += one ? in[16] : in[v] + *p; }",
    // A jump skips the start of the loop.
    "int j = 16; for (int i = 0; i < 2; i++) switch (one) { case 0: for (j = 0; j < 4; j++) { case 1: s += "
    "in[j]; } }",
    // The pointer changes a variable whose address no `&` takes.
    "union { int all[1]; int n; } u = {{0}}; int* p = u.all; for (int i = 0; i < 2; i++) { *p = 16; s += "
    "in[u.n]; }",
    // Names mean other things before the loop.
    "typedef uchar T; int n = 256 * one; for (int i = 0; i < 2; i++) { typedef int T; s += in[(T)n | 1]; }",
    "int max = 16 * one; for (int i = 0; i <= max; i++) s += in[i];",
    // The distance to the end of the access overflows a long.
    "global int* p = in + (((long)one << 61) - 1); for (int i = 0; i < 2; i++) s += p[i];",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

PROGRAM(runs_traps) {
  std::string body = "int s = 0;";
  for (const std::string& trap : kTraps) body += "\n{ " + trap + " }";
  const BoundsRig rig;
  rig.run(cl::build(rig.context, kernel_with("traps", body + " out[g] = s;")), "traps");
}

TEST_F(BoundsProofs, KeepTheChecksThatOnlySeemNeedless) {
  keep_on({"hoisted-checks"});
  EXPECT_TRUE(succeeded(run_checked(runs_traps())));
  std::map<std::string, std::string> found;
  for (const Report& report : reports()) found[report["line"]] = report["argument"];
  for (std::size_t i = 0; i < kTraps.size(); ++i) EXPECT_EQ(found[std::to_string(i + 2)], "in") << kTraps[i];
}

}  // namespace
}  // namespace bulkhead::test
