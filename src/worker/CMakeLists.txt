add_executable(bulkhead-worker
  binary_sources.cpp blocking_wait.cpp buffer_locator.cpp buffers.cpp build_environment.cpp build_inputs.cpp builder.cpp checked_program.cpp checked_queue.cpp
  copy_locks.cpp crash_note.cpp device_copy.cpp driver_context.cpp driver_files.cpp driver_threads.cpp guard_kernel.cpp guard_queue.cpp guarded_buffer.cpp guards.cpp issue.cpp judge.cpp
  macro_probe.cpp main.cpp notice_sender.cpp objects.cpp output_relay.cpp pinned_blocks.cpp program_cache.cpp
  program_maker.cpp program_variables.cpp queries.cpp race_sample.cpp readbacks.cpp readings.cpp real_context.cpp real_kernel.cpp real_program.cpp session.cpp
  shadow_steps.cpp source_analyser.cpp spare_buffers.cpp svm_block.cpp tracker.cpp vendor.cpp wipes.cpp)
target_link_libraries(bulkhead-worker PRIVATE bulkhead_execution bulkhead_wire bulkhead_cache bulkhead_checks bulkhead_drivers bulkhead_lease ${CMAKE_DL_LIBS})
set_target_properties(bulkhead-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-worker)
add_dependencies(bulkhead-worker bulkhead-frontend)
