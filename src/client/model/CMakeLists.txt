# Each folder uses only those before it.
bulkhead_part(model
  SOURCES
    base/blob_filler.cpp base/callbacks.cpp base/digest.cpp base/handle.cpp base/transfer_box.cpp
    replay/device_probe.cpp replay/replayer.cpp
    binding/context_mutex.cpp binding/event_loop.cpp binding/followers.cpp binding/pending_calls.cpp binding/watchdog.cpp
    objects/buffer_addresses.cpp objects/compartment.cpp objects/context.cpp objects/device.cpp objects/executable.cpp
      objects/extensions.cpp objects/features.cpp objects/kernel.cpp objects/memory.cpp objects/object.cpp objects/program.cpp
      objects/parameters.cpp objects/queue.cpp objects/snapshot.cpp objects/svm.cpp objects/verdicts.cpp
    scheduling/command.cpp scheduling/command_graph.cpp scheduling/command_trace.cpp
      scheduling/completion.cpp scheduling/dispatcher.cpp scheduling/event.cpp scheduling/host_hazards.cpp
      scheduling/host_pointers.cpp scheduling/in_place.cpp scheduling/in_place_limits.cpp
      scheduling/in_place_sync.cpp scheduling/loan.cpp
      scheduling/mirror.cpp scheduling/scheduler.cpp scheduling/transfer.cpp scheduling/user_events.cpp
    runtime/failover.cpp runtime/live_contexts.cpp runtime/rerun.cpp runtime/runtime.cpp
      runtime/worker_lifecycle.cpp
  USES bulkhead_supervisor)

# With one TLS descriptor in it, the library's thread-local data is set aside when it is loaded. Otherwise a thread's
# first exception allocates that, and glibc ends the program if memory has run out. Other CPUs do so by default.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(bulkhead_model PRIVATE $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-mtls-dialect=gnu2>)
endif()
