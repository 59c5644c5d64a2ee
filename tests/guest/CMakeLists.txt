add_library(poor_file_system MODULE poor_file_system.cpp)

bulkhead_test(guest
  SOURCES growth_test.cpp hosts_test.cpp job_test.cpp privilege_test.cpp waiting_test.cpp
  THREADED "Waiting.*")
add_dependencies(guest_test poor_file_system)
