bulkhead_part(settings
  SOURCES drivers.cpp table.cpp values.cpp
  USES bulkhead_os bulkhead_fmt)
