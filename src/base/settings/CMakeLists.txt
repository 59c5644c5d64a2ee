bulkhead_part(settings
  SOURCES drivers.cpp loader.cpp table.cpp values.cpp
  USES bulkhead_os bulkhead_fmt)
