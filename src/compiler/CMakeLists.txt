bulkhead_part(compiler
  SOURCES binaries.cpp driver_variables.cpp files.cpp options.cpp
  USES bulkhead_os bulkhead_settings)
