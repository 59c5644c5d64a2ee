# The targets of ./dev fuzz.

bulkhead_instrument()

add_executable(frontend_fuzzer EXCLUDE_FROM_ALL frontend.cpp)
target_link_libraries(frontend_fuzzer PRIVATE bulkhead_checks generated_kernels test_process)
add_dependencies(frontend_fuzzer bulkhead-frontend)

# For libFuzzer. Each leaves its seeds in the working folder, which is the corpus.
function(bulkhead_fuzzer name uses)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${uses})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

bulkhead_fuzzer(capsule capsule_samples)
bulkhead_fuzzer(messages bulkhead_model)
