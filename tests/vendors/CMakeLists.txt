bulkhead_test(vendors
  SOURCES cache_test.cpp extensions_test.cpp failures_test.cpp identity_test.cpp loaders_test.cpp queries_test.cpp
          self_test_test.cpp usm_test.cpp
  USES bulkhead_model
  THREADED "*AHangThatOnly*")
target_compile_definitions(vendors_test PRIVATE OPENCL_HEADERS="${OpenCL_INCLUDE_DIR}/CL")
