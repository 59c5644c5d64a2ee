# The installation, and its Debian package. Nothing goes where a loader or the dynamic linker would look, so no
# other program's OpenCL changes. The layout is fixed, because the parts find each other by it.

include(CMakePackageConfigHelpers)

install(TARGETS bulkhead RUNTIME DESTINATION bin)
install(TARGETS bulkhead_icd bulkhead-worker bulkhead-frontend bulkhead-nvml bulkhead-runner bulkhead-jni
        DESTINATION lib/bulkhead)
install(DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY}/vendors-by-name DESTINATION lib/bulkhead)
install(CODE "set(draft \"${PROJECT_BINARY_DIR}/bulkhead.icd\")")
install(CODE [[
  get_filename_component(home "${CMAKE_INSTALL_PREFIX}/lib/bulkhead" ABSOLUTE)
  file(REMOVE "${draft}")  # An earlier installation may have been root's.
  file(WRITE "${draft}" "${home}/libbulkhead.so\n")
  file(INSTALL "${draft}" DESTINATION "${home}/vendors")
  file(REMOVE "${draft}")
]])

install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION .)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/bulkhead)
install(FILES bench/README.md DESTINATION share/doc/bulkhead/bench)
install(DIRECTORY docs DESTINATION share/doc/bulkhead)
install(DIRECTORY examples DESTINATION share/doc/bulkhead PATTERN target EXCLUDE PATTERN __pycache__ EXCLUDE
        PATTERN demo EXCLUDE PATTERN CMakeLists.txt EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/bulkhead RENAME copyright)

install(FILES include/bulkhead.h DESTINATION include)
write_basic_package_version_file(BulkheadConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/BulkheadConfig.cmake ${PROJECT_BINARY_DIR}/BulkheadConfigVersion.cmake
        DESTINATION lib/cmake/Bulkhead)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME bulkhead)
set(CPACK_PACKAGE_CONTACT "The Bulkhead project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "fault-tolerant OpenCL runtime")
set(CPACK_PACKAGE_DESCRIPTION [[
Bulkhead runs an unmodified program's OpenCL drivers in worker processes, so
that a crashed kernel or driver costs one context, and often nothing. It also
diagnoses faults, and has jobs queue for a node's devices.]])
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Not Recommends: apt would install those, and a new driver changes what every OpenCL program sees.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1 | libopencl1, pocl-opencl-icd | opencl-icd, oclgrind, opencl-c-headers")
include(CPack)
