bulkhead_part(os
  SOURCES available_memory.cpp child_process.cpp core_use.cpp decoy_library.cpp doorbell.cpp atomic_file.cpp environment.cpp fd.cpp forked_view.cpp heap_block.cpp hidden_child.cpp inherited_state.cpp
          invariant.cpp lent_child.cpp lent_pages.cpp libraries.cpp lock.cpp mapping.cpp monitor.cpp own_memory.cpp parallel_copy.cpp pointer_scan.cpp privilege.cpp processes.cpp read.cpp socket.cpp text.cpp thread.cpp thread_team.cpp toggles.cpp
  USES Threads::Threads ${CMAKE_DL_LIBS})
