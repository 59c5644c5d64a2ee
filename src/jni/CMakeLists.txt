add_library(bulkhead-jni MODULE environment.cpp)
set_target_properties(bulkhead-jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-jni)
