bulkhead_part(verification
  SOURCES audit_thread.cpp auditor.cpp comparison.cpp gatekeeper.cpp ledger.cpp mismatch.cpp taping.cpp twin.cpp verification.cpp vote.cpp
  USES bulkhead_inspection)
