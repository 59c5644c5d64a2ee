bulkhead_test(live
  SOURCES failover_test.cpp live_node.cpp preemption_test.cpp status_test.cpp stop_test.cpp summary_test.cpp
          suspend_test.cpp ../sharing/shared_node.cpp
  THREADED "Suspend.AProgramOfManyThreads*:Preemption.AJobStepsAside*")
