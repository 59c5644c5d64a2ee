bulkhead_part(model
  SOURCES byte_ranges.cpp callbacks.cpp host_pointers.cpp command.cpp command_trace.cpp compartment.cpp context.cpp device.cpp dispatch.cpp
          event.cpp executable.cpp
          features.cpp handle.cpp transfer_box.cpp kernel.cpp leaks.cpp memory.cpp object.cpp program.cpp queue.cpp
          worker_lifecycle.cpp live_contexts.cpp scheduler.cpp script.cpp svm.cpp transfer.cpp watchdog.cpp
  USES bulkhead_supervisor)

# With one TLS descriptor in it, the library's thread-local data is set aside when it is loaded. Otherwise a thread's
# first exception allocates that, and glibc ends the program if memory has run out. Other CPUs do so by default.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(bulkhead_model PRIVATE $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-mtls-dialect=gnu2>)
endif()
