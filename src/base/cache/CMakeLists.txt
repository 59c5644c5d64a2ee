bulkhead_part(cache
  SOURCES key.cpp store.cpp
  USES bulkhead_compiler bulkhead_os bulkhead_settings)
