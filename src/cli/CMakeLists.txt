find_package(CLI11 REQUIRED)

add_executable(bulkhead main.cpp parser.cpp)
target_compile_definitions(bulkhead PRIVATE BULKHEAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(bulkhead PRIVATE bulkhead_cli CLI11::CLI11)
bulkhead_self_contained(bulkhead)

# The folders for OCL_ICD_VENDORS; installation.cpp chooses between the two.
file(WRITE ${BULKHEAD_PRIVATE_DIRECTORY}/vendors/bulkhead.icd "${BULKHEAD_PRIVATE_DIRECTORY}/libbulkhead.so\n")
file(WRITE ${BULKHEAD_PRIVATE_DIRECTORY}/vendors-by-name/bulkhead.icd "libbulkhead.so\n")
