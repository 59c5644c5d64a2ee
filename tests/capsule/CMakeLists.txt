add_library(capsule_samples STATIC samples.cpp)
target_include_directories(capsule_samples PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(capsule_samples PUBLIC bulkhead_capsule PRIVATE bulkhead_wire)

bulkhead_test(capsule SOURCES format_test.cpp headers_test.cpp repacking_test.cpp store_test.cpp USES capsule_samples bulkhead_checks)
