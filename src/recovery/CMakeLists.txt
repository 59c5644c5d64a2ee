bulkhead_part(recovery
  SOURCES capture.cpp guardian.cpp inquest.cpp journal.cpp kernel_output.cpp overflow.cpp
  USES bulkhead_capsule bulkhead_model)
