add_executable(bulkhead-worker
  builder.cpp crash_note.cpp guard_kernel.cpp guard_lane.cpp guarded_buffer.cpp guards.cpp
  issue.cpp main.cpp objects.cpp postbox.cpp program_scope.cpp program_traits.cpp queries.cpp
  real_context.cpp real_kernel.cpp real_program.cpp session.cpp spare_buffers.cpp tracker.cpp vendor.cpp
  working_directory.cpp)
target_link_libraries(bulkhead-worker PRIVATE bulkhead_wire bulkhead_cache ${CMAKE_DL_LIBS})
set_target_properties(bulkhead-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-worker)
