bulkhead_test(core
  SOURCES binaries_test.cpp byte_ranges_test.cpp core_use_test.cpp parallel_copy_test.cpp transfer_box_test.cpp kernel_output_test.cpp
    own_memory_test.cpp read_test.cpp ring_test.cpp
  USES bulkhead_recovery)
