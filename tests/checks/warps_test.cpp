// Which kernels the front end keeps the warps of. No CPU's driver asks for that.

#include <chrono>

#include "protocol/checks/front_end.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

using Warps = checks::Kernel::Warps;

checks::Analysis for_nvidia(const std::string& source, checks::Wanted wanted) {
  return checks::run_front_end(built("lib/bulkhead"),
                               {.units = {{.name = "kernel.cl", .source = source}},
                                .splits_warps = true,
                                .can_ask = false,
                                .wanted = wanted,
                                .observed = {.init = true, .race = true}},
                               std::chrono::seconds(60));
}

TEST(Warps, AreKeptOnlyInSimpleKernelsThatCountOnThem) {
  const checks::Analysis analysis = for_nvidia(R"(
    #define KERNEL(name, T) kernel void name(global int* x, local T* t, int n)
    #define L get_local_id(0)
    void halve(local volatile int* t) { for (int s = 16; s > 0; s /= 2) if (L < s) t[L] += t[L + s]; }
    KERNEL(barriers, int) { for (int i = L; i < n; i += get_local_size(0)) if (i) barrier(CLK_LOCAL_MEM_FENCE); else x[L] = abs(n); }
    KERNEL(global_fence, int) { x[L] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); atomic_inc(t); }
    KERNEL(local_fence, int) { t[L] = 1; mem_fence(CLK_LOCAL_MEM_FENCE); x[L] = t[0]; }
    KERNEL(reduces, volatile int) { halve(t); }
    KERNEL(nested, volatile int) { while (n--) halve(t); }
    KERNEL(diverges, volatile int) { if (L < n) barrier(CLK_LOCAL_MEM_FENCE); t[L] = 1; })",
                                               checks::Wanted::kChecks);
  ASSERT_EQ(analysis.error, "");
  std::vector<Warps> found;
  for (const char* name : {"barriers", "global_fence", "local_fence", "reduces", "nested", "diverges"})
    found.push_back(analysis.kernel(name)->warps);
  EXPECT_THAT(found,
              ElementsAre(Warps::kMaySplit, Warps::kMaySplit, Warps::kKeptTogether, Warps::kKeptTogether,
                          Warps::kRuleOutThoroughForm, Warps::kRuleOutThoroughForm));
  EXPECT_EQ(for_nvidia(analysis.thorough_sources.at(0), checks::Wanted::kKernels).error, "");
}

}  // namespace
}  // namespace bulkhead::test
