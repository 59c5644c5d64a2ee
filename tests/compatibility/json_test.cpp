// A script that reads a release's reports and traces can read today's.

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "compatibility/scenes.h"
#include "support/common_programs.h"

namespace bulkhead::test {
namespace {

using nlohmann::json;

// One line for each key at any depth, with its type: "leak.leaks[].count: integer".
using Shape = std::set<std::string>;

void add_to_shape(Shape& shape, const std::string& where, const json& value) {
  shape.insert(where + ": " + (value.is_number_integer() ? "integer" : value.type_name()));
  if (!value.is_structured()) return;
  for (const auto& member : value.items())
    add_to_shape(shape, where + (value.is_array() ? "[]" : '.' + member.key()), member.value());
}

Shape shape_of_reports(const Path& file) {
  Shape shape;
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) {
    const json report = json::parse(line);
    EXPECT_EQ(report.at("format"), 1);
    add_to_shape(shape, report.at("kind"), report);
  }
  return shape;
}

Shape shape_of_trace(const Path& file) {
  Shape shape;
  json trace = json::parse(read_file(file));
  EXPECT_EQ(trace.at("format"), 1);
  for (const json& event : trace.at("traceEvents")) {
    const std::string category = event.value("cat", "");
    // The names of Bulkhead's own work may change, and which calls the program makes is no part of the
    // format.
    const std::string name = category == "bulkhead" || category == "call" ? "" : event.value("name", "");
    add_to_shape(shape, fmt::format("{} {} {}", event.value("ph", ""), category, name), event);
  }
  trace["traceEvents"].clear();
  add_to_shape(shape, "trace", trace);
  return shape;
}

Shape missing_from(const Shape& today, Shape released) {
  std::erase_if(released, [&](const std::string& key) { return today.contains(key); });
  return released;
}

using ReleasedJson = PoclBlackBox;

TEST_F(ReleasedJson, EveryKeyIsStillWrittenWithItsType) {
  const Shape reports = shape_of_reports(fixture("reports.jsonl"));
  const Shape trace = shape_of_trace(fixture("trace.json"));
  ASSERT_THAT(reports, Contains("leak.leaks[].count: integer"));
  ASSERT_THAT(trace, Contains("X transfer read.args.bytes: integer"));

  run_into_every_trouble(*this);
  EXPECT_THAT(missing_from(shape_of_reports(path("reports.jsonl")), reports), IsEmpty());
  EXPECT_THAT(missing_from(shape_of_trace(path("trace.json")), trace), IsEmpty());
}

TEST_F(ReleasedJson, ItsFilesCanBeUsedAgain) {
  const std::string earlier = read_file(fixture("reports.jsonl"));
  write_file(path("reports.jsonl"), earlier);
  write_file(path("trace.json"), read_file(fixture("trace.json")));
  EXPECT_TRUE(succeeded(run_protected(faults_and_recreates(), {"--trace", "trace.json"})));
  EXPECT_THAT(read_file(path("reports.jsonl")),
              ::testing::StartsWith(earlier + R"({"format":1,"kind":"fault")"));
  EXPECT_THAT(shape_of_trace(path("trace.json")), Contains("X kernel mix_in: object"));
}

}  // namespace
}  // namespace bulkhead::test
