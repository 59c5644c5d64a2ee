bulkhead_part(supervisor
  SOURCES admission.cpp catalog.cpp discovery.cpp fault.cpp gpu_modes.cpp held_leases.cpp link.cpp pool.cpp
          region_pool.cpp staging.cpp tenants.cpp worker.cpp
  USES bulkhead_wire bulkhead_drivers bulkhead_lease bulkhead_settings bulkhead_report ${CMAKE_DL_LIBS})
