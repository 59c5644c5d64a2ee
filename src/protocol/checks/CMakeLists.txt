bulkhead_part(checks
  SOURCES fault_log.cpp front_end.cpp hints.cpp races.cpp shadow.cpp
  USES bulkhead_report bulkhead_wire)
