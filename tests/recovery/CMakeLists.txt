bulkhead_test(recovery
  SOURCES arguments_test.cpp blame_test.cpp builds_test.cpp checkpoints_test.cpp divergence_test.cpp guilty_launch_test.cpp
          invisible_test.cpp journal_memory_test.cpp last_report_test.cpp loud_test.cpp new_memory_test.cpp
          replay_checks_test.cpp streaming_test.cpp
  POSED "GuiltyLaunch.IsFound*:GuiltyLaunch.SkipFailsIt*"
  THREADED "*Threads*:*CallbacksFire*")
target_include_directories(recovery_test PRIVATE ${PROJECT_SOURCE_DIR}/include)
