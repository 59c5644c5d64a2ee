add_library(bulkhead-jni MODULE natives.cpp)
target_link_libraries(bulkhead-jni PRIVATE bulkhead_supervisor)
set_target_properties(bulkhead-jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-jni)
