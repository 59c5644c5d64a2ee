bulkhead_part(checks
  SOURCES fault_log.cpp front_end.cpp hints.cpp
  USES bulkhead_report bulkhead_wire)
