bulkhead_test(bench UNSANITIZED SOURCES flags_test.cpp protection_test.cpp)

if(NOT BULKHEAD_SANITIZE)
  add_test(NAME Figures COMMAND /usr/bin/python3 -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_figures.py)
  set_tests_properties(Figures PROPERTIES LABELS bench TIMEOUT 600)
endif()
