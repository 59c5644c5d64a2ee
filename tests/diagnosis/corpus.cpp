#include "diagnosis/corpus.h"

#include <fcntl.h>

#include <cstring>
#include <iostream>
#include <sstream>

#include "capsule/format.h"
#include "support/opencl.h"

namespace bulkhead::test {
namespace {

std::vector<std::string> split_at(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

state::Range range_after(const std::string& ranges, char mark) {
  const std::size_t at = ranges.find(mark);
  if (at == std::string::npos) return {};
  const std::string rest = ranges.substr(at + 1);
  state::Range range;
  for (const std::string& extent : split_at(rest.substr(0, rest.find_first_of("/+")), 'x'))
    range.push_back(std::stoul(extent));
  return range;
}

std::string repeated_int(std::int32_t value, std::size_t bytes) {
  std::string contents(bytes, '\0');
  for (std::size_t at = 0; at + sizeof value <= bytes; at += sizeof value)
    std::memcpy(&contents[at], &value, sizeof value);
  return contents;
}

state::Argument parse_argument(const std::string& word, capsule::Capsule& capsule) {
  const std::vector<std::string> parts = split_at(word, ':');
  const std::string& kind = parts.at(0);
  if (kind == "null") return memory_argument();
  const std::int32_t number = std::stoi(parts.at(1));
  if (kind == "int") return value_argument(repeated_int(number, sizeof number));
  if (kind == "local") return local_argument(number);
  if (kind == "same") return capsule.launch->arguments.at(number);

  const std::vector<std::string> fill = split_at(parts[1], '=');
  const state::Id buffer = add_buffer(capsule, repeated_int(fill.size() > 1 ? std::stoi(fill[1]) : 0, number),
                                      kind == "read-only"    ? CL_MEM_READ_ONLY
                                      : kind == "write-only" ? CL_MEM_WRITE_ONLY
                                                             : CL_MEM_READ_WRITE);
  if (kind != "part") return memory_argument(buffer);
  return memory_argument(add_part(capsule, buffer, std::stoul(parts.at(2)), std::stoul(parts.at(3))));
}

PROGRAM(print_first_device) {
  cl_device_id device = cl::first_device();
  std::cout << cl::info<std::string>(clGetPlatformInfo, cl::platforms().at(0), CL_PLATFORM_NAME) << '\n'
            << cl::info<std::string>(clGetDeviceInfo, device, CL_DEVICE_NAME) << '\n'
            << cl::info<std::string>(clGetDeviceInfo, device, CL_DRIVER_VERSION) << std::endl;
}

}  // namespace

void parse_launch(capsule::Capsule& capsule, const std::string& kernel, const std::string& line) {
  const std::vector<std::string> words = split_at(line, ' ');
  capsule.kernel = kernel;
  capsule.launch = launch_over(range_after(":" + words.at(0), ':'), range_after(words[0], '/'),
                               range_after(words[0], '+'));
  for (std::size_t i = 1; i < words.size(); ++i)
    capsule.launch->arguments.push_back(parse_argument(words[i], capsule));
}

std::ostream& operator<<(std::ostream& stream, const Specimen& specimen) { return stream << specimen.kernel; }

std::vector<Specimen> read_corpus(const std::string& file) {
  const std::string source = read_file(built("tests/corpus") / file);
  // A blank line ends a kernel's part of the file, but not that of a helper before it.
  std::vector<Specimen> corpus;
  Specimen next;
  std::string launch;
  int number = 0;
  for (const std::string& line : split_at(source + '\n', '\n')) {
    ++number;
    const auto rest_after = [&](const std::string& start) {
      return line.starts_with(start) ? line.substr(start.size()) : "";
    };
    if (const std::string rest = rest_after("// launch: "); !rest.empty()) launch = rest;
    if (const std::string rest = rest_after("// expect: "); !rest.empty())
      next.expectations = split_at(rest, ' ');
    if (const std::string rest = rest_after("kernel void "); !rest.empty()) {
      next.kernel = rest.substr(0, rest.find('('));
      next.launch = launch;
    }
    if (line.ends_with("// BUG")) next.guilty_lines.insert(std::to_string(number));
    if (line.empty() && !next.kernel.empty()) {
      next.source = source;
      corpus.push_back(std::exchange(next, {}));
    }
  }
  return corpus;
}

capsule::Capsule Diagnosis::capsule_of(const std::string& source, const std::string& kernel,
                                       const std::string& launch) {
  const std::vector<std::string> device = split_at(run(under_bulkhead(print_first_device())).out, '\n');
  capsule::Capsule capsule{.what = "a test's fault", .device = {device.at(0), device.at(1), device.at(2)}};
  capsule.program = {source_unit(source)};
  if (!kernel.empty()) parse_launch(capsule, kernel, launch);
  return capsule;
}

std::string Diagnosis::save(const capsule::Capsule& capsule) {
  const Path file = path("a.capsule");
  capsule::write(capsule, os::Fd(open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)).get());
  return file;
}

Report Diagnosis::explain(const capsule::Capsule& capsule, const Command& flags) {
  Command command = bulkhead_command({"explain", "--json", save(capsule)});
  command.insert(command.end(), flags.begin(), flags.end());
  const Outcome outcome = run(command);
  EXPECT_TRUE(succeeded(outcome));
  return Report::parse(outcome.out);
}

void Diagnosis::use_both_drivers(const Environment& misbehaviour) {
  use_test_driver(misbehaviour);
  environment()["TEST_DRIVER_GPU"] = "1";
  use_drivers({built("tests/libtest-driver.so"), real_driver()});
}

}  // namespace bulkhead::test
