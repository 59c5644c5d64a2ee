#include "support/sandbox.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/sanitizers.h"

namespace bulkhead::test {
namespace {

constexpr const char* kTogglesVariable = "BULKHEAD_TOGGLES_OFF";

Environment inherited_environment() {
  Environment environment = own_environment();
  std::erase_if(environment, [](const auto& variable) {
    return variable.first.starts_with("BULKHEAD_") || variable.first.starts_with("OCL_ICD_");
  });
  return environment;
}

}  // namespace

std::string variable_or(const char* name, const std::string& otherwise) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string pose() { return variable_or("TEST_DRIVER_POSE", ""); }

std::string real_driver() {
  if (!pose().empty()) return built("tests/libtest-driver.so");
  return variable_or("TEST_OPENCL_DRIVER", "libpocl.so.2");
}

bool on_pocl() { return !pose().empty() || real_driver().find("libpocl") != std::string::npos; }

Report Report::parse(const std::string& json) {
  Report report;
  const nlohmann::json flat = nlohmann::json::parse(json).flatten();
  for (const auto& field : flat.items()) {
    const nlohmann::json& value = field.value();
    report.fields[field.key().substr(1)] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return report;
}

std::string Report::operator[](const std::string& key) const {
  const auto found = fields.find(key);
  return found == fields.end() ? std::string() : found->second;
}

std::ostream& operator<<(std::ostream& stream, const Report& report) {
  for (const auto& [key, value] : report.fields) stream << "\n  " << key << ": " << value;
  return stream;
}

Command bulkhead_command(const Command& arguments) { return joined({built("bin/bulkhead")}, arguments); }

Command under_bulkhead(const Command& command, const Command& flags) {
  return joined(joined(bulkhead_command({"run"}), flags), joined({"--"}, command));
}

Sandbox::Sandbox() : environment_(inherited_environment()) {
  for (const auto& [variable, folder] : Environment{{"TMPDIR", "tmp"},
                                                    {"XDG_CACHE_HOME", "cache"},
                                                    {"XDG_STATE_HOME", "state"},
                                                    {"XDG_RUNTIME_DIR", "runtime"},
                                                    {"BULKHEAD_LEASE_DIR", "leases"}}) {
    std::filesystem::create_directory(path(folder));
    environment_[variable] = path(folder);
  }
  environment_["BULKHEAD_REPORT"] = path("reports.jsonl");
  if (const std::string off = variable_or("TEST_TOGGLES_OFF", ""); !off.empty())
    environment_[kTogglesVariable] = off;
  environment_["POCL_CACHE_DIR"] = built("../build-pocl-cache");  // Beside the tree, so all presets share it.
  std::filesystem::create_directory(path("findings"));
  environment_.merge(sanitizer_environment(path("findings/log")));
  use_drivers({real_driver()});
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  for (const auto& log : std::filesystem::directory_iterator(path("findings"), ignored)) {
    // Sanitizers also log warnings, such as about threads that a fork left behind.
    const std::string text = read_file(log.path());
    if (text.find("SUMMARY:") != std::string::npos || text.find("runtime error:") != std::string::npos) {
      ADD_FAILURE() << text;
    }
  }
  for (int process = 1; process <= started_; ++process) {
    const std::string errors = read_file(output_of(process) += ".err");
    if (errors.find("broken invariant") != std::string::npos) ADD_FAILURE() << errors;
  }
}

void Sandbox::use_drivers(const std::vector<std::string>& libraries) {
  const Path vendors = path("vendors/");  // Some loaders need the slash.
  std::filesystem::remove_all(vendors);
  std::filesystem::create_directory(vendors);
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    write_file(vendors / (std::to_string(i) + ".icd"), libraries[i] + '\n');
  }
  environment_["OCL_ICD_VENDORS"] = vendors;
  if (std::ranges::count(libraries, built("tests/libtest-driver.so").string()) != 0)
    environment_["LD_PRELOAD"] = built("tests/libmade_up_node.so");
}

void Sandbox::use_test_driver(const Environment& misbehaviour) {
  use_drivers({built("tests/libtest-driver.so")});
  std::filesystem::remove_all(path("driver"));
  std::filesystem::create_directory(path("driver"));
  environment_["TEST_DRIVER_STATE"] = path("driver");
  for (const auto& [variable, value] : misbehaviour) environment_[variable] = value;
}

void Sandbox::keep_on(const std::vector<std::string>& toggles) {
  if (!environment_.contains(kTogglesVariable)) return;
  for (const std::string& toggle : toggles) environment_[kTogglesVariable] += ",+" + toggle;
}

Process Sandbox::start(const Command& command) {
  return {command, environment_, path(), output_of(++started_)};
}

Outcome Sandbox::run(const Command& command, Deadline deadline) { return start(command).wait(deadline); }

std::vector<Report> Sandbox::read_reports(const Path& file, bool wants_unchecked) const {
  std::vector<Report> found;
  std::istringstream lines(read_file(path(file)));
  for (std::string line; std::getline(lines, line);) found.push_back(Report::parse(line));
  std::erase_if(found,
                [&](const Report& report) { return (report["kind"] == "unchecked") != wants_unchecked; });
  return found;
}

std::vector<Report> Sandbox::reports(const Path& file) const { return read_reports(file, false); }

std::vector<Report> Sandbox::unchecked_kernels() const { return read_reports("reports.jsonl", true); }

std::vector<std::string> Sandbox::report_kinds() const {
  std::vector<std::string> kinds;
  for (const Report& report : reports()) kinds.push_back(report["kind"]);
  return kinds;
}

}  // namespace bulkhead::test
