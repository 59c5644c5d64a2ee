add_executable(bulkhead-worker
  driver/coverage_notes.cpp driver/crash_note.cpp driver/driver_context.cpp driver/driver_files.cpp
    driver/notice_sender.cpp driver/output_relay.cpp driver/real_context.cpp driver/vendor.cpp
  build/binary_sources.cpp build/build_environment.cpp build/build_inputs.cpp build/builder.cpp
    build/checked_program.cpp build/judge.cpp build/launch_choices.cpp build/macro_probe.cpp build/program_cache.cpp build/program_maker.cpp
    build/program_variables.cpp build/readings.cpp build/real_program.cpp build/source_analyser.cpp
  objects/buffers.cpp objects/checksums.cpp objects/copy_locks.cpp objects/device_copy.cpp objects/guarded_buffer.cpp objects/issue.cpp
    objects/objects.cpp objects/pinned_blocks.cpp objects/real_kernel.cpp objects/spare_buffers.cpp
    objects/svm_block.cpp objects/wipes.cpp
  checks/checked_queue.cpp checks/guard_kernel.cpp checks/guard_queue.cpp checks/guards.cpp checks/history.cpp
    checks/readbacks.cpp checks/shadow_scan.cpp checks/shadow_steps.cpp
  run/blocking_wait.cpp run/buffer_locator.cpp run/queries.cpp run/session.cpp run/tracker.cpp run/waiting.cpp
  main.cpp)
target_link_libraries(bulkhead-worker PRIVATE bulkhead_execution bulkhead_wire bulkhead_cache bulkhead_checks bulkhead_drivers bulkhead_lease ${CMAKE_DL_LIBS})
set_target_properties(bulkhead-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-worker)
add_dependencies(bulkhead-worker bulkhead-frontend)
