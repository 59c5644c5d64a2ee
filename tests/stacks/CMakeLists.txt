bulkhead_test(stacks SOURCES stacks_test.cpp UNSANITIZED SERIAL)
target_compile_options(stacks_test PRIVATE -g1)  # Reports name its lines.
