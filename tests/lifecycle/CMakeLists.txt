bulkhead_test(lifecycle
  SOURCES bounds_test.cpp large_temporaries_test.cpp leaks_test.cpp moves_test.cpp parking_test.cpp program_cache_test.cpp reuse_test.cpp
    temporaries_test.cpp toggles_test.cpp variables_test.cpp
  POSED "ProgramCache.ALaterProcess*"
  THREADED "*Threads*")
target_compile_options(lifecycle_test PRIVATE -g1)  # Leak reports name its lines.
