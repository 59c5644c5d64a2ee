set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reproducer_prelude.c.in)
file(READ reproducer_prelude.c.in prelude)
file(CONFIGURE OUTPUT reproducer_prelude.inc CONTENT "R\"C(@prelude@)C\"" @ONLY)

bulkhead_part(diagnosis
  SOURCES adapt.cpp arguments.cpp declaration.cpp explain.cpp files.cpp hints.cpp inspection.cpp interpret.cpp
          memory_needs.cpp oclgrind_log.cpp outputs.cpp page.cpp render.cpp
          reproducer.cpp text.cpp trial.cpp verdict.cpp
  USES bulkhead_capsule bulkhead_checks bulkhead_report)
target_include_directories(bulkhead_diagnosis PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(bulkhead_diagnosis bulkhead-runner)
