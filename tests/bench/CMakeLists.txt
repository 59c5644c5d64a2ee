bulkhead_test(bench UNSANITIZED SOURCES protection_test.cpp)
