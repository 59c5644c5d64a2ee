add_executable(bulkhead-runner loader.cpp main.cpp self_test.cpp session.cpp)
target_link_libraries(bulkhead-runner PRIVATE bulkhead_capsule bulkhead_execution ${CMAKE_DL_LIBS})
set_target_properties(bulkhead-runner PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-runner)
