bulkhead_part(agent
  SOURCES agent.cpp context_list.cpp program_suspension.cpp summary_sender.cpp
  USES bulkhead_control bulkhead_model)
