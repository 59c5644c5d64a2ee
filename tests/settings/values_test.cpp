#include "base/settings/values.h"

#include "base/settings/table.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;

TEST(SettingValues, DurationsReadAsTheyAreWritten) {
  for (const char* const text : {"0s", "250us", "500ms", "1.5s", "90s", "10m", "2h", "10000h"}) {
    EXPECT_EQ(settings::to_text(settings::parse_duration(text)), text);
  }
  EXPECT_EQ(settings::parse_duration("1.5m"), 90s);
  EXPECT_EQ(settings::parse_duration("0"), 0s);
}

TEST(SettingValues, DurationsTakeAnyCaseSpellingAndSpacing) {
  const std::map<std::string, settings::Duration> durations{
      {"30S", 30s},          {"5min", 5min},     {"5M", 5min},     {"5 Minutes", 5min}, {"250MS", 250ms},
      {".5s", 500ms},        {"5.s", 5s},        {"030 sec", 30s}, {" 2hr\r", 2h},      {"1h30m", 90min},
      {"1 h 30 min", 90min}, {"1m.5s", 60500ms}, {"1d12h", 36h},   {"3 days", 72h},     {"20\u00b5s", 20us},
      {"7ns", 7ns},          {"0.0", 0s}};
  for (const auto& [text, duration] : durations) EXPECT_EQ(settings::parse_duration(text), duration) << text;
  EXPECT_EQ(settings::to_text(48h), "48h");
}

template <typename Parser>
void expect_cure(Parser parse, const std::string& cure, const std::vector<std::string>& texts) {
  for (const std::string& text : texts)
    EXPECT_THAT([&] { parse(text); }, ::testing::ThrowsMessage<std::invalid_argument>(HasSubstr(cure)))
        << text;
}

TEST(SettingValues, BadDurationsAreRefused) {
  expect_cure(settings::parse_duration, "with its units",
              {"", " ", "30", "s", ".s", "-1s", "1e3s", "infs", "nans", "1h30", "1:30", "30m1h", "1s1s",
               "1h-5m", "1 000s", "1.2.3s", "1month", "5 m s"});
  expect_cure(settings::parse_duration, "without commas", {"1,5s", "1,500ms"});
  expect_cure(settings::parse_duration, "at most 10000h",
              {"10001h", "10000h1s", std::string(400, '9') + "s"});
  expect_cure(settings::parse_deadline, "above zero", {"0s", "0.1ns"});
  expect_cure(settings::parse_deadline_or_off, "for no limit, give off", {"0", "never"});
}

TEST(SettingValues, EverySizeUnitIsAPowerOf1024) {
  for (const char* const text : {"1G", "1g", "1GB", "1gb", "1Gi", "1GiB", " 1 GIB\r", "1024M", "1048576k"})
    EXPECT_EQ(settings::parse_size(text), 1U << 30U) << text;
  EXPECT_EQ(settings::parse_size("1.5KiB"), 1536U);
  EXPECT_EQ(settings::parse_size(".5T"), std::size_t{1} << 39U);
  EXPECT_EQ(settings::parse_size("512 bytes"), 512U);
  EXPECT_EQ(settings::parse_size("0"), 0U);
  EXPECT_EQ(settings::size_text(4000000), "3.8 MiB");
}

TEST(SettingValues, BadSizesAreRefused) {
  expect_cure(settings::parse_size, "with its unit", {"256", "-1B", "G", "1Gbit", "1e9B", "50%"});
  expect_cure(settings::parse_size, "without commas", {"1,024M"});
  expect_cure(settings::parse_size, "at most 1024TiB", {"1025T", "99999999999999999999TiB"});
}

TEST(SettingValues, WordsAndCountsIgnoreCaseAndBlanks) {
  EXPECT_EQ(settings::parse_on_fault("SKIP"), settings::OnFault::kSkip);
  EXPECT_EQ(settings::parse_on_fault("Retry\r"), settings::OnFault::kRetry);
  EXPECT_EQ(settings::parse_recover(" Always "), settings::Recover::kAlways);
  EXPECT_EQ(settings::parse_deadline_or_off("OFF"), std::nullopt);
  for (const char* const text : {"1", "True", "ON", "yes\r"})
    EXPECT_TRUE(settings::parse_switch(text)) << text;
  for (const char* const text : {" 0", "FALSE", "Off", "No"})
    EXPECT_FALSE(settings::parse_switch(text)) << text;
  expect_cure(settings::parse_switch, "1 or 0", {"", "2", "on off"});

  const auto parse_count = [](std::string_view text) { return settings::parse_count(text, 1, 9); };
  EXPECT_EQ(parse_count("  8\r"), 8U);
  expect_cure(parse_count, "from 1 to 9", {"", "0", "10", "-1", "1.5", "1 2", "18446744073709551617"});
}

PROGRAM(check_settings) {
  const settings::Settings& current = settings::current();
  EXPECT_EQ(current.probe_timeout, 10s);
  EXPECT_EQ(current.max_live_contexts, 8U);
  EXPECT_EQ(current.journal_budget, std::nullopt);
  EXPECT_EQ(current.timeout, std::nullopt);
  EXPECT_EQ(current.build_timeout, 2min);
  EXPECT_EQ(current.on_fault, settings::OnFault::kSkip);
  EXPECT_THAT(current.drivers, ElementsAre("a.so", "/b.so"));
  EXPECT_TRUE(current.turns);
}

using SettingVariables = BlackBox;

TEST_F(SettingVariables, OverrideTheDefaults) {
  environment().merge(Environment{{"BULKHEAD_BUILD_TIMEOUT", "1min 60S"},
                                  {"BULKHEAD_ON_FAULT", "SKIP"},
                                  {"BULKHEAD_TIMEOUT", ""},
                                  {"BULKHEAD_DRIVER", "a.so:/b.so"},
                                  {"BULKHEAD_TURNS", "1"}});
  EXPECT_TRUE(succeeded(run(check_settings())));
}

TEST_F(SettingVariables, ABadOneIsNamedWithItsCure) {
  environment()["BULKHEAD_RECOVER"] = "sometimes";
  const Outcome outcome = run(check_settings());
  EXPECT_THAT(outcome.out + outcome.err,
              HasSubstr("BULKHEAD_RECOVER cannot be 'sometimes'; give auto, always or off"));
}

TEST_F(SettingVariables, AnIndexSelectsNoDevice) {
  environment()["BULKHEAD_SELECT"] = "1";
  const Outcome outcome = run(check_settings());
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("BULKHEAD_SELECT cannot be '1'; devices have no index"));
}

TEST_F(SettingVariables, OneThatNeedsTheWrapperIsNotIgnored) {
  environment()["BULKHEAD_DEVICES"] = "1";
  const Outcome outcome = run(check_settings());
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("BULKHEAD_DEVICES needs the wrapper"));
}

}  // namespace
}  // namespace bulkhead::test
