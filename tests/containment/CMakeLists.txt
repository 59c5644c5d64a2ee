bulkhead_test(containment
  SOURCES deadlines_test.cpp descriptors_test.cpp discovery_test.cpp faults_test.cpp guest_calls_test.cpp
          guest_memory_test.cpp guest_process_test.cpp in_place_beside_test.cpp in_place_test.cpp reports_test.cpp
          scribbling_test.cpp tools_test.cpp
  POSED "By/Faults.Other*/RealKernel:By/Faults.Pending*/RealKernel:By/Faults.NoThread*/RealKernelWithNoJournal"
  THREADED "*Thread*:*CallbacksFire*")

if(NOT BULKHEAD_SANITIZE)
  add_executable(race-detected-client race_detected_client.cpp)
  target_compile_options(race-detected-client PRIVATE -fsanitize=thread -g1)
  target_link_options(race-detected-client PRIVATE -fsanitize=thread)
  target_link_libraries(race-detected-client PRIVATE OpenCL::OpenCL)
  add_dependencies(containment_test race-detected-client)
endif()

add_library(full_cores MODULE full_cores.cpp)
target_link_options(full_cores PRIVATE -fno-sanitize=all)
add_dependencies(containment_test full_cores)
