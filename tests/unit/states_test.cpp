#include <cstdlib>

#include "base/os/invariant.h"
#include "rig.h"

namespace bulkhead::test {
namespace {

using States = Rig;
using StatesDeathTest = Rig;

TEST_F(StatesDeathTest, AnIllegalMoveOfACommandAborts) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto command = launch("increment");
  finish();
  EXPECT_DEATH(scheduler().dispatcher().move(*command, model::CommandState::kSending),
               "a command that was finished cannot become sending");
}

TEST_F(StatesDeathTest, ALostContextCannotBecomeLive) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  runtime->lifecycle().lose({});
  EXPECT_DEATH(runtime->lifecycle().resume(workers.acquire({}, {})),
               "a context that was lost cannot become live");
}

TEST_F(States, InAReleaseAnIllegalMoveLosesTheContextWithAReport) {
  unsetenv("TEST_INVARIANTS");
  if (os::invariants_abort()) GTEST_SKIP() << "sanitizer builds always abort";
  const auto gate = scheduler().new_user_event();
  const auto command = launch("increment", {gate});
  EXPECT_FALSE(scheduler().dispatcher().move(*command, model::CommandState::kDone));
  EXPECT_EQ(finish(), CL_OUT_OF_RESOURCES);
  EXPECT_THAT(last_report().what, HasSubstr("a command that was held cannot become done"));
}

}  // namespace
}  // namespace bulkhead::test
