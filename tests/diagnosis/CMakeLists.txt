foreach(file buggy.cl correct.cl)
  configure_file(corpus/${file} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/corpus/${file} COPYONLY)
endforeach()

add_library(diagnosis_support STATIC corpus.cpp)
target_link_libraries(diagnosis_support PUBLIC test_support capsule_samples)

add_library(generated_kernels STATIC generated_kernels.cpp)
target_link_libraries(generated_kernels PRIVATE bulkhead_fmt)

bulkhead_test(diagnosis
  SOURCES capture_test.cpp explain_test.cpp omission_test.cpp replay_test.cpp verdict_test.cpp
  USES diagnosis_support bulkhead_diagnosis)
bulkhead_test(check SOURCES check_allocations_test.cpp check_test.cpp shared_checks_test.cpp)
bulkhead_test(bounds SOURCES bounds_builds_test.cpp bounds_language_test.cpp bounds_reports_test.cpp)
bulkhead_test(proofs UNSANITIZED SOURCES bounds_generated_test.cpp USES generated_kernels)
bulkhead_test(corpus UNSANITIZED SOURCES corpus_test.cpp USES diagnosis_support)
