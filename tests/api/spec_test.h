#pragma once

#include "api/rig.h"
#include "support/black_box.h"

namespace bulkhead::test::api {

// Ends a test whose device lacks `feature`. It is then skipped, unless the device has it without Bulkhead.
void needs(bool present, const char* feature);

void run_unless_unsupported(void (*body)());

// Runs `program` through Bulkhead. Real drivers break the specification here and there, so a check may fail
// if it fails directly too. A crash of the bare driver excuses nothing.
void expect_no_worse_than_the_driver(const Command& program);

// For what only Bulkhead promises. `misuses` is the number of reports that the program must cause.
void expect_success_through_bulkhead(const Command& program, std::size_t misuses);

}  // namespace bulkhead::test::api

// The body that follows is a member of a Rig, in a process of its own.
#define API_TEST(Chapter, Name, judge, ...)                                     \
  struct Chapter##Name : Rig {                                                  \
    void run();                                                                 \
  };                                                                            \
  PROGRAM(Chapter##_##Name) {                                                   \
    run_unless_unsupported([] { Chapter##Name().run(); });                      \
  }                                                                             \
  TEST(Chapter, Name) { judge(Chapter##_##Name() __VA_OPT__(, ) __VA_ARGS__); } \
  void Chapter##Name::run()

#define SPEC_TEST(Chapter, Name) API_TEST(Chapter, Name, expect_no_worse_than_the_driver)
#define BULKHEAD_TEST(Chapter, Name, misuses) \
  API_TEST(Chapter, Name, expect_success_through_bulkhead, misuses)

#define EXPECT_OK(call) EXPECT_EQ(call, CL_SUCCESS)
#define ASSERT_OK(call) ASSERT_EQ(call, CL_SUCCESS)
