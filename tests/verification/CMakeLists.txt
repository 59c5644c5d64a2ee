bulkhead_test(verification
  SOURCES agreement_test.cpp audit_test.cpp reference_test.cpp repair_test.cpp rig.cpp
  THREADED "Audit.ReportsAWrongResultAndRepairsNothing:Audit.TakesItsShare")
target_compile_options(verification_test PRIVATE -g1)
bulkhead_test(checksum SOURCES checksum_test.cpp USES bulkhead_wire)
