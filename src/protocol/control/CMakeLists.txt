bulkhead_part(control
  SOURCES channel.cpp endpoint.cpp messages.cpp peers.cpp suspension.cpp
  USES bulkhead_lease bulkhead_report nlohmann_json::nlohmann_json)
