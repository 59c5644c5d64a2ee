bulkhead_part(recovery
  SOURCES capture.cpp journalling_policy.cpp fault_handler.cpp journal.cpp kernel_output.cpp overflow.cpp
  USES bulkhead_capsule bulkhead_model)
