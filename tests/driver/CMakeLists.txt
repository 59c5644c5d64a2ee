add_library(test-driver MODULE arguments.cpp bit_flips.cpp device_loss.cpp entry.cpp failure.cpp fault_habits.cpp gpu.cpp limits.cpp pose.cpp settings.cpp sticky.cpp)
target_link_libraries(test-driver PRIVATE ${CMAKE_DL_LIBS})
# Like a vendor's driver it is not instrumented, so any program can load it.
target_link_options(test-driver PRIVATE -fno-sanitize=all LINKER:-z,nodelete)

# Stand-ins for the compilers of the drivers that it poses as. Only their sizes and times are looked at.
foreach(compiler libamd_comgr.so.2 libigc.so.2 libigdfcl.so.2)
  file(CONFIGURE OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${compiler} CONTENT "a stand-in")
endforeach()

bulkhead_test(driver SOURCES driver_test.cpp)
