# Any change to a header of the wire makes a new protocol, so mismatched ends can never misread each other.
set(protocol_headers channel.h checksum.h drain_ring.h fields.h notices.h operations.h requests.h ring.h spare_offers.h
  ../../base/report/finding.h ../../base/settings/settings.h ../../base/state/behaviour.h ../../base/state/fields.h ../../base/state/launch.h ../../base/state/recipe.h ../../base/state/records.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${protocol_headers})
set(digests "")
foreach(header IN LISTS protocol_headers)
  file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/${header} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING ${digest} 0 12 digest)

bulkhead_part(wire
  SOURCES channel.cpp checksum.cpp codec.cpp footprint.cpp hash.cpp ring.cpp
  USES bulkhead_os bulkhead_report bulkhead_state)
target_compile_definitions(bulkhead_wire PRIVATE BULKHEAD_PROTOCOL="${PROJECT_VERSION}-${digest}")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(bulkhead_wire PRIVATE -mprfchw)  # Prefetching for a write, which old CPUs ignore.
  target_sources(bulkhead_wire PRIVATE hash_avx2.cpp)
  set_source_files_properties(hash_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
