bulkhead_test(checks
  SOURCES access_test.cpp causes_test.cpp collective_test.cpp coverage_test.cpp errors_test.cpp fail_on_test.cpp forms_test.cpp
          host_calls_test.cpp init_test.cpp nan_test.cpp outputs_test.cpp race_test.cpp sync_test.cpp types_test.cpp
  THREADED "SyncCheck.*:HostCalls.*")
target_compile_options(checks_test PRIVATE -g1)
bulkhead_test(behaviour SOURCES behaviour_test.cpp warps_test.cpp USES bulkhead_checks)
