bulkhead_part(recovery
  SOURCES background_checkpoint.cpp blob_memory.cpp blob_store.cpp checkpoint_policy.cpp checkpointer.cpp data_flow.cpp
          fault_handler.cpp history.cpp journal.cpp kernel_output.cpp log_arena.cpp memory_limit.cpp protection_gaps.cpp replay.cpp
          spill_file.cpp spill_slabs.cpp step_log.cpp
  USES bulkhead_model)
