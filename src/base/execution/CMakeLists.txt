bulkhead_part(execution SOURCES launch.cpp objects.cpp USES bulkhead_state)
