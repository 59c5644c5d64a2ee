bulkhead_part(checks
  SOURCES excerpt.cpp extents.cpp fault_log.cpp findings.cpp front_end.cpp hints.cpp interval.cpp prover.cpp shadow.cpp
  USES bulkhead_report bulkhead_wire)
