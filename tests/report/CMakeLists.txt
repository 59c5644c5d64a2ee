# Stands where libbulkhead.so does: in a shared library that the program calls.
add_library(host_stack_library SHARED host_stack_library.cpp)
target_link_libraries(host_stack_library PRIVATE bulkhead_report)

bulkhead_test(report SOURCES host_stack_test.cpp report_test.cpp USES bulkhead_report host_stack_library)
target_compile_options(report_test PRIVATE -g1)
set_target_properties(report_test PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
