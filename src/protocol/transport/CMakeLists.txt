bulkhead_part(transport SOURCES link.cpp USES bulkhead_wire)
