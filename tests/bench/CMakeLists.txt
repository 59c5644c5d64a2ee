bulkhead_test(bench UNSANITIZED SOURCES flags_test.cpp protection_test.cpp)
