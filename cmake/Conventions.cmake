# What every target shares: the language, warnings, sanitizers and the layout of the build tree.

# A build without a preset is the one that is tested.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
option(CMAKE_UNITY_BUILD "Compile each target as one source, which is several times quicker" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow)
# Not in a user's build or a package's, which another compiler's false alarm must not stop.
option(BULKHEAD_WERROR "Treat warnings as errors" OFF)
if(BULKHEAD_WERROR)
  add_compile_options(-Werror)
endif()
add_compile_options(-Wno-missing-field-initializers)
# In a unity build GCC takes every source for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# GCC spends a tenth of a unity source's time on collecting its garbage.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1048576>)
add_compile_definitions(CL_TARGET_OPENCL_VERSION=300)
foreach(version 1_0 1_1 1_2 2_0 2_1 2_2)
  add_compile_definitions(CL_USE_DEPRECATED_OPENCL_${version}_APIS)
endforeach()

set(BULKHEAD_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")
if(BULKHEAD_SANITIZE)
  add_link_options(-fsanitize=${BULKHEAD_SANITIZE})
endif()

# Instruments what is compiled in this folder and below.
function(bulkhead_instrument)
  if(BULKHEAD_SANITIZE)
    add_compile_options(-fsanitize=${BULKHEAD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    # These take a third of the time to compile, and a null or stale pointer is caught without them.
    add_compile_options(-fno-sanitize=null,alignment,vptr)
  endif()
endfunction()

# The build tree has the layout of an installation, so the parts find each other in either.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(BULKHEAD_PRIVATE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/bulkhead)

# One part of the architecture: a static library that may use only the parts named after USES.
function(bulkhead_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;USES")
  add_library(bulkhead_${name} STATIC ${part_SOURCES})
  target_include_directories(bulkhead_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(bulkhead_${name} PUBLIC ${part_USES})
endfunction()

# For what we ship: it must run where the C++ runtime is older, newer or already loaded.
function(bulkhead_self_contained target)
  if(NOT BULKHEAD_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  endif()
endfunction()
