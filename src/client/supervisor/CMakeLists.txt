bulkhead_part(supervisor
  SOURCES admission.cpp amd_gpus.cpp catalog.cpp command_history.cpp connection.cpp discovery.cpp early_start.cpp fault.cpp
    gpu_modes.cpp held_leases.cpp lender.cpp output.cpp
    placement.cpp pool.cpp references.cpp shared_memory.cpp staging.cpp tenants.cpp worker.cpp worker_exit.cpp worker_gate.cpp worker_process.cpp
  USES bulkhead_transport bulkhead_cache bulkhead_drivers bulkhead_lease bulkhead_settings bulkhead_report ${CMAKE_DL_LIBS})
