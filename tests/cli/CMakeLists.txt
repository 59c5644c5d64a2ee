bulkhead_test(cli
  SOURCES bad_input_test.cpp env_test.cpp flags_test.cpp help_test.cpp run_test.cpp signals_test.cpp trace_test.cpp
          variables_test.cpp
  USES bulkhead_cli THREADED "Trace.CoversThreads*")
