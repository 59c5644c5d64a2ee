#include "support/program.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <cstdlib>
#include <iostream>
#include <map>

#include "base/os/invariant.h"
#include "support/sanitizers.h"

namespace bulkhead::test {
namespace {

constexpr std::string_view kProgramFlag = "--program";

std::map<std::string, Program::Body>& programs() {
  static std::map<std::string, Program::Body> by_name;
  return by_name;
}

}  // namespace

Program::Program(const char* name, Body body) noexcept : name_(name) {
  if (programs().emplace(name, body).second) return;
  std::cerr << "two programs are called " << name << '\n';
  std::abort();
}

Command Program::operator()(const Command& arguments) const {
  return joined({this_executable(), std::string(kProgramFlag), name_}, arguments);
}

int exit_status_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  return ::testing::Test::HasFailure() ? 1 : 0;
}

void pause_at(const std::string& label) {
  std::cout << label << std::endl;
  std::string line;
  std::getline(std::cin, line);
}

}  // namespace bulkhead::test

// For tests that link the runtime. Sandbox looks after the other processes.
bool bulkhead::os::invariants_abort() {
  return test::sanitized() || std::getenv("TEST_INVARIANTS") != nullptr;
}

int main(int argc, char** argv) {
  using namespace bulkhead::test;
  const rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  if (argc > 2 && argv[1] == kProgramFlag) {
    return exit_status_of([&] { programs().at(argv[2])(Command(argv + 3, argv + argc)); });
  }
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
