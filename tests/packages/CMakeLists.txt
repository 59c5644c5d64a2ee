# A wheel and a jar of this build. `./dev test-packages` runs all the files here on the real packages.
if(NOT BULKHEAD_SANITIZE)
  add_test(NAME Packages.OfThisBuild
    COMMAND /usr/bin/python3 -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}
            --ignore ${CMAKE_CURRENT_SOURCE_DIR}/test_own_loaders.py --ignore ${CMAKE_CURRENT_SOURCE_DIR}/test_portable.py)
  set_tests_properties(Packages.OfThisBuild PROPERTIES
    LABELS packages TIMEOUT 900 RESOURCE_LOCK serial COST 100 ENVIRONMENT TEST_TREE=${PROJECT_BINARY_DIR})
endif()
