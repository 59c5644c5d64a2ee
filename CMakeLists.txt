cmake_minimum_required(VERSION 3.22)
project(Bulkhead VERSION 0.2.0 LANGUAGES CXX)

include(cmake/Conventions.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  if(NOT BULKHEAD_SANITIZE)
    add_subdirectory(bench)
    add_subdirectory(examples)
  endif()
endif()
