bulkhead_part(drivers SOURCES profile.cpp)
