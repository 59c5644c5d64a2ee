bulkhead_part(lease
  SOURCES abandoned_locks.cpp demand.cpp device.cpp driver_lock.cpp failed_devices.cpp folder.cpp holder.cpp job.cpp lease.cpp policy.cpp table.cpp
  USES bulkhead_os bulkhead_settings)

add_executable(bulkhead-nvml nvml/main.cpp)
target_link_libraries(bulkhead-nvml PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(bulkhead-nvml PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-nvml)
