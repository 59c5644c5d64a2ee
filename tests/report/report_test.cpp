#include "base/report/report.h"

#include <list>

#include "base/report/listener.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

using report::Kind;

TEST(ReportText, SaysWhatKeepsWhatAlive) {
  EXPECT_EQ(
      report::to_text({.kind = Kind::kLeak,
                       .what = "objects were never released",
                       .leaks = {{"buffer", "mapper.cpp:41", 1000, 4000000, 1000}, {"event", "", 1, 0, 0}}}),
      "bulkhead: leak: objects were never released\n"
      "  1000 buffers (3.8 MiB) made at mapper.cpp:41 keep 1000 released contexts alive\n"
      "  1 event was not released\n");
}

TEST(ReportText, CannotSteerATerminal) {
  EXPECT_EQ(report::escaped("a\x1b[2J\n\x7f"), "a\\x1b[2J\\n\\x7f");
  EXPECT_EQ(report::escaped("caf\u00e9 \U0001F600"), "caf\u00e9 \U0001F600");
  EXPECT_EQ(report::escaped("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(report::escaped("\xc0\x80\xed\xa0\x80\xff\xe2\x82"), "\\xc0\\x80\\xed\\xa0\\x80\\xff\\xe2\\x82");
  EXPECT_EQ(report::escaped(std::string{'\xe2', '\x80', '\xae'}), "\\xe2\\x80\\xae");
  EXPECT_THAT(report::to_text({.device = "\x1b", .what = "\x1b", .kernel = "\x1b", .candidates = {"\x1b"}}),
              Not(HasSubstr("\x1b")));
}

TEST(ReportJson, IsOneValidLineWhateverTheText) {
  const std::string line = report::to_json({.kind = Kind::kTimeout, .kernel = "a\"\n\xff", .code = -36});
  EXPECT_THAT(line, Not(HasSubstr("\n")));
  const Report parsed = Report::parse(line);
  EXPECT_EQ(parsed["format"], "1");
  EXPECT_EQ(parsed["kind"], "timeout");
  EXPECT_EQ(parsed["kernel"], "a\"\n\uFFFD");
  EXPECT_EQ(parsed["code"], "-36");
  EXPECT_EQ(parsed["pid"], std::to_string(getpid()));
  EXPECT_FALSE(parsed.fields.contains("device"));
  EXPECT_EQ(report::timestamp(std::chrono::system_clock::time_point(std::chrono::milliseconds(86400007))),
            "1970-01-02T00:00:00.007Z");
}

TEST(ReportStatus, HasItsName) {
  EXPECT_EQ(report::status_name(-5), "CL_OUT_OF_RESOURCES");
  EXPECT_EQ(report::status_name(-9999), "");
}

TEST(ReportListener, HearsOnlyThoseWhoKnowItsWholeAddress) {
  report::Listener listener;
  std::string guessed = listener.address();
  guessed.back() = '?';
  report::tell_listener(guessed, {Kind::kFault});
  report::tell_listener(listener.address(), {Kind::kLeak, true});
  EXPECT_THAT(listener.take(), ElementsAre(::testing::FieldsAre(Kind::kLeak, true)));
}

PROGRAM(publish_long_reports) {
  for (int count = 0; count < 20; ++count) report::publish({.what = std::string(10000, 'x')});
}

using ReportFile = BlackBox;

TEST_F(ReportFile, TakesWholeLinesFromManyProcesses) {
  std::list<Process> writers;
  for (int writer = 0; writer < 8; ++writer) {
    writers.emplace_back(publish_long_reports(), environment(), path(),
                         path("writer-" + std::to_string(writer)));
  }
  for (Process& writer : writers) EXPECT_EQ(writer.wait().exit_code, 0);
  EXPECT_THAT(report_kinds(), AllOf(SizeIs(160), Each("fault")));
}

TEST_F(ReportFile, ThatIsFullCostsTheProgramNothing) {
  environment()["BULKHEAD_REPORT"] = "/dev/full";
  const Outcome outcome = run(publish_long_reports());
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("cannot append to /dev/full (No space left on device)"));
}

}  // namespace
}  // namespace bulkhead::test
