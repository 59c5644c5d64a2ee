bulkhead_part(drivers SOURCES failures.cpp profile.cpp)
