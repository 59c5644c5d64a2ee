add_library(stand_in_nvml SHARED stand_in_nvml.cpp)
set_target_properties(stand_in_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/nvml)

bulkhead_test(sharing
  SOURCES contexts_test.cpp early_start_test.cpp exclusive_mode_test.cpp jobs_test.cpp shared_node.cpp turns_test.cpp
  POSED "Jobs.EachSees*:SharedContexts.AHeldDevice*"
  THREADED "SharedContexts.AnIdle*:Turns.Programs*:EarlyStart.TheProgramSurvives*")
add_dependencies(sharing_test stand_in_nvml)

bulkhead_test(crowd SOURCES contention_test.cpp mpi_test.cpp shared_node.cpp UNSANITIZED)
target_compile_definitions(crowd_test PRIVATE MPI_EXAMPLE="${PROJECT_SOURCE_DIR}/examples/mpi/ranks.cpp")
