bulkhead_part(compiler
  SOURCES binaries.cpp driver_variables.cpp headers.cpp includes.cpp inputs.cpp options.cpp
  USES bulkhead_os bulkhead_settings)
