bulkhead_part(settings
  SOURCES drivers.cpp loader.cpp spelling.cpp table.cpp unknown_variables.cpp values.cpp
  USES bulkhead_os bulkhead_fmt)
