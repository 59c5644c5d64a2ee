bulkhead_part(agent
  SOURCES agent.cpp check_switch.cpp context_list.cpp live_objects.cpp program_suspension.cpp summary_sender.cpp
  USES bulkhead_control bulkhead_inspection bulkhead_model)
