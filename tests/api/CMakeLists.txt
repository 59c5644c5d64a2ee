bulkhead_test(api THREADED "Threads.*:Callbacks.*" SOURCES
  buffer_test.cpp callback_test.cpp context_test.cpp device_test.cpp event_test.cpp image_test.cpp judge_test.cpp
  kernel_test.cpp link_test.cpp misuse_test.cpp optional_feature_test.cpp program_test.cpp rig.cpp spec_test.cpp
  svm_test.cpp thread_test.cpp transfer_test.cpp)
