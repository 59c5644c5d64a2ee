bulkhead_test(compatibility
  SOURCES capsules_test.cpp json_test.cpp leases_test.cpp scenes.cpp
  USES capsule_samples bulkhead_lease nlohmann_json::nlohmann_json)

# Copied, so that a build tree has them on another machine too.
set(fixtures ${PROJECT_SOURCE_DIR}/tests/fixtures)
file(GLOB_RECURSE files RELATIVE ${fixtures} CONFIGURE_DEPENDS ${fixtures}/*)
foreach(file IN LISTS files)
  configure_file(${fixtures}/${file} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fixtures/${file} COPYONLY)
endforeach()
