bulkhead_part(inspection
  SOURCES access_history.cpp capture.cpp command_footprint.cpp explanations.cpp fault_trace.cpp finding_reporter.cpp
          footprint.cpp happens_before.cpp hazards.cpp inspector.cpp launch_counts.cpp launch_facts.cpp launch_habits.cpp leaks.cpp
          buffer_writers.cpp flushes.cpp host_sizes.cpp kernel_parameters.cpp overflow.cpp shared_kernels.cpp
          sync_check.cpp type_check.cpp type_evidence.cpp write_sources.cpp
  USES bulkhead_capsule bulkhead_checks bulkhead_model)
