add_library(bulkhead_icd MODULE
  buffer_commands.cpp contexts.cpp entry.cpp events.cpp image_commands.cpp images.cpp kernels.cpp library.cpp
  memory_objects.cpp own_loader.cpp platforms.cpp programs.cpp queues.cpp reserve.cpp samplers.cpp submission.cpp svm.cpp usm.cpp)
target_include_directories(bulkhead_icd PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bulkhead_icd PRIVATE bulkhead_agent bulkhead_inspection bulkhead_recovery bulkhead_verification)
add_dependencies(bulkhead_icd bulkhead-worker)
set_target_properties(bulkhead_icd PROPERTIES
  OUTPUT_NAME bulkhead
  LIBRARY_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Our threads outlive any dlclose, and the monitor process must never enter the dynamic linker.
target_link_options(bulkhead_icd PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:-z,now LINKER:-Bsymbolic)
bulkhead_self_contained(bulkhead_icd)
