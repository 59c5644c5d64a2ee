bulkhead_part(compiler
  SOURCES binaries.cpp driver_variables.cpp files.cpp options.cpp pocl_cache.cpp
  USES bulkhead_os bulkhead_settings)
