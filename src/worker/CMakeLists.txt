add_executable(bulkhead-worker
  build_environment.cpp build_inputs.cpp builder.cpp copy_locks.cpp crash_note.cpp device_copy.cpp guard_kernel.cpp guard_queue.cpp guarded_buffer.cpp
  guards.cpp issue.cpp main.cpp objects.cpp output_relay.cpp notice_sender.cpp program_cache.cpp program_maker.cpp
  program_variables.cpp queries.cpp real_context.cpp real_kernel.cpp real_program.cpp session.cpp spare_buffers.cpp
  tracker.cpp vendor.cpp)
target_link_libraries(bulkhead-worker PRIVATE bulkhead_execution bulkhead_wire bulkhead_cache bulkhead_drivers ${CMAKE_DL_LIBS})
set_target_properties(bulkhead-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-worker)
