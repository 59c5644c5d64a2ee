add_library(test_opencl STATIC opencl.cpp workload.cpp)
target_include_directories(test_opencl PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_opencl PUBLIC OpenCL::OpenCL)

add_library(test_process STATIC paths.cpp process.cpp workers.cpp)
target_include_directories(test_process PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_process PUBLIC bulkhead_os)

add_library(made_up_node MODULE made_up_node.cpp)
target_link_libraries(made_up_node PRIVATE ${CMAKE_DL_LIBS})
# Any program can load it, and it brings no C++ runtime into one.
target_compile_options(made_up_node PRIVATE -fno-exceptions -fno-threadsafe-statics)
target_link_options(made_up_node PRIVATE -fno-sanitize=all LINKER:--as-needed)
add_dependencies(test_process made_up_node)

# Holds main().
add_library(test_support STATIC common_programs.cpp every_object.cpp hosts.cpp program.cpp sandbox.cpp sanitizers.cpp)
target_link_libraries(test_support
  PUBLIC test_opencl test_process GTest::gmock GTest::gtest
  PRIVATE nlohmann_json::nlohmann_json)

set(runtime "")
if(BULKHEAD_SANITIZE MATCHES "(a)ddress|(t)hread")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib${CMAKE_MATCH_1}${CMAKE_MATCH_2}san.so
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
set_source_files_properties(sanitizers.cpp PROPERTIES COMPILE_DEFINITIONS SANITIZER_RUNTIME="${runtime}")
configure_file(leak.supp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} COPYONLY)
configure_file(thread.supp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} COPYONLY)

bulkhead_test(harness SOURCES harness_test.cpp)
