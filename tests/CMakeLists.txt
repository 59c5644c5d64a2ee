find_package(GTest CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenCL REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Tests spend their time in other processes, and compile several times faster this way.
add_compile_options(-O0)
# Sanitizers watch the product. With the same flags as in a release, the tests' own code comes from the compiler's cache.
if(BULKHEAD_SANITIZE AND NOT CMAKE_CXX_FLAGS_DEBUG MATCHES fuzzer)
  set(CMAKE_CXX_FLAGS_DEBUG "")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "")

# Builds tests/NAME_test from GoogleTest sources, with the harness of support/ and its main().
#   USES         further libraries
#   SERIAL       runs its tests one at a time, and not beside those of another such suite: for Maven
#   THREADED     a GoogleTest filter for the tests that also run under ThreadSanitizer
#   UNSANITIZED  keeps it out of sanitizer builds: for Java, Python and long tests
function(bulkhead_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "SERIAL;UNSANITIZED" "THREADED" "SOURCES;USES")
  set(filter "*")
  if(BULKHEAD_SANITIZE STREQUAL "thread")
    set(filter "${test_THREADED}")
  endif()
  add_executable(${name}_test ${test_SOURCES})
  target_link_libraries(${name}_test PRIVATE test_support ${test_USES})
  add_dependencies(${name}_test test-driver)
  if(NOT filter OR (BULKHEAD_SANITIZE AND test_UNSANITIZED))
    set_target_properties(${name}_test PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  set(properties LABELS ${name} TIMEOUT 600)
  if(test_SERIAL)
    list(APPEND properties RESOURCE_LOCK serial)
  endif()
  gtest_discover_tests(${name}_test
    TEST_FILTER "${filter}" DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES ${properties})
endfunction()

add_subdirectory(support)
add_subdirectory(driver)
add_subdirectory(core)
add_subdirectory(unit)
add_subdirectory(containment)
add_subdirectory(lifecycle)
add_subdirectory(recovery)
add_subdirectory(examples)
add_subdirectory(stacks)
add_subdirectory(settings)
add_subdirectory(report)
add_subdirectory(cache)
add_subdirectory(lease)
add_subdirectory(cli)
add_subdirectory(capsule)
add_subdirectory(compatibility)
add_subdirectory(differential)
add_subdirectory(api)
add_subdirectory(diagnosis)
add_subdirectory(checks)
add_subdirectory(sharing)
add_subdirectory(doctor)
add_subdirectory(install)
add_subdirectory(soak)
add_subdirectory(bench)
add_subdirectory(fuzz)
