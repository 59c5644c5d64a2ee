# Man pages and shell completion come from the commands' own descriptions, at build time.
add_executable(bulkhead-manual completion.cpp main.cpp pages.cpp)
target_link_libraries(bulkhead-manual PRIVATE bulkhead_cli)
target_compile_options(bulkhead-manual PRIVATE -O0)
bulkhead_self_contained(bulkhead-manual)
set_target_properties(bulkhead-manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(OUTPUT ${share}/man/man1/bulkhead.1.gz
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
  COMMAND bulkhead-manual ${share} ${PROJECT_VERSION}
  COMMAND gzip -9nr ${share}/man
  DEPENDS bulkhead-manual)
add_custom_target(manual ALL DEPENDS ${share}/man/man1/bulkhead.1.gz)
