# Inline functions are shared with the product, and ThreadSanitizer must see the atomics in them.
bulkhead_instrument()

bulkhead_test(unit
  SOURCES budgets_test.cpp data_flow_test.cpp fake_worker.cpp fault_handler_test.cpp journal_test.cpp rig.cpp scheduler_test.cpp states_test.cpp
  USES bulkhead_inspection bulkhead_recovery
  THREADED "-*Death*")
