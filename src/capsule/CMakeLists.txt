find_library(MINIZIP_ARCHIVE libminizip.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)

bulkhead_part(capsule
  SOURCES capsule.cpp gather.cpp omission.cpp read.cpp store.cpp write.cpp zip.cpp
  USES bulkhead_state bulkhead_compiler bulkhead_settings bulkhead_os bulkhead_fmt nlohmann_json::nlohmann_json ${MINIZIP_ARCHIVE} ${ZLIB_ARCHIVE})
