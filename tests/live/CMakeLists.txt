bulkhead_test(live
  SOURCES cancel_test.cpp failover_test.cpp live_node.cpp live_objects_test.cpp preemption_test.cpp status_test.cpp
          stop_test.cpp summary_test.cpp suspend_test.cpp ../sharing/shared_node.cpp
  THREADED "Stuck.*:LiveObjects.*:Suspend.AProgramOfManyThreads*:Preemption.AJobStepsAside*")
