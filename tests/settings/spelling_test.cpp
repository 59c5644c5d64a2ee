#include "base/settings/spelling.h"

#include "base/settings/table.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

std::string setting_nearest_to(std::string_view typed) {
  return settings::nearest_name(typed,
                                settings::names_in({settings::Scope::kLibrary, settings::Scope::kWrapper}))
      .value_or("");
}

TEST(Spelling, FindsTheNameBehindASlipOrAnAbbreviation) {
  for (const char* const typed : {"timout", "timeuot", "timeoutt", "time-out", "-timeout", "TIMEOUT", "time"})
    EXPECT_EQ(setting_nearest_to(typed), "timeout") << typed;
  EXPECT_EQ(setting_nearest_to("BILD_TIMOUT"), "build-timeout");
  EXPECT_EQ(setting_nearest_to("device"), "devices");
}

TEST(Spelling, MakesNoGuessThatIsFarOrAmbiguous) {
  for (const char* const typed :
       {"", "--", "t", "cache", "verbose", "home", "no-leaks", "early-start", "debug"})
    EXPECT_EQ(setting_nearest_to(typed), "") << typed;
  EXPECT_EQ(settings::nearest_name("xpu", std::vector<std::string>{"cpu", "gpu"}), std::nullopt);
}

}  // namespace
}  // namespace bulkhead::test
