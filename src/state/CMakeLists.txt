bulkhead_part(state SOURCES context.cpp)
