bulkhead_part(execution SOURCES launch.cpp objects.cpp programs.cpp USES bulkhead_state)
