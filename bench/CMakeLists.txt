find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_cases STATIC
  builds.cpp busy_cores.cpp events.cpp host_memory.cpp launches.cpp leases.cpp lifecycle.cpp loops.cpp
  measure.cpp programs.cpp regions.cpp transfers.cpp)
target_link_libraries(bench_cases PUBLIC test_opencl test_process bulkhead_lease fmt::fmt-header-only)

foreach(script array_workload.py loop.py Loop.java)
  configure_file(${script} . COPYONLY)
endforeach()

add_executable(case case.cpp)
target_link_libraries(case PRIVATE bench_cases)

add_executable(bench main.cpp results.cpp)
target_link_libraries(bench PRIVATE bench_cases CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(bench PRIVATE -O0)  # Nothing in it is timed.
add_dependencies(bench case)

add_executable(workload workload.cpp)
target_link_libraries(workload PRIVATE test_opencl fmt::fmt-header-only)
add_dependencies(bench_test bench workload)
