# Clang's front end, linked statically and with nothing of its code generators.
find_path(BULKHEAD_LLVM lib/libclangSema.a PATHS /usr/lib/llvm-19 DOC "The prefix of Clang 19's headers and static libraries" REQUIRED)

file(READ ${BULKHEAD_LLVM}/lib/clang/19/include/opencl-c-base.h base_header)
file(CONFIGURE OUTPUT opencl_c_base.inc CONTENT "R\"OpenCL(@base_header@)OpenCL\"" @ONLY)

# The OpenCL C that goes in front of checked code.
foreach(name bounds collectives history init log nan)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude/${name}.cl)
  file(READ prelude/${name}.cl text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"OpenCL(@text@)OpenCL\"" @ONLY)
endforeach()

add_executable(bulkhead-frontend
  access.cpp addresses.cpp arithmetic.cpp assembly.cpp body_writer.cpp bounds.cpp collective_calls.cpp collectives.cpp
  compiler_tests.cpp conditions.cpp definitions.cpp edits.cpp hand_overs.cpp hoisting.cpp images.cpp included_files.cpp
  invocation.cpp linear_offsets.cpp lockstep.cpp main.cpp observers.cpp outliner.cpp parameter_types.cpp parameter_uses.cpp parsed_unit.cpp
  prelude.cpp preprocess.cpp program_writer.cpp provenance.cpp ranges.cpp survey.cpp syntax.cpp tables.cpp
  token_behaviour.cpp unit_writer.cpp unset_values.cpp unset_writer.cpp warps.cpp)
target_include_directories(bulkhead-frontend SYSTEM PRIVATE ${BULKHEAD_LLVM}/include ${CMAKE_CURRENT_BINARY_DIR})
# Clang's libraries are not instrumented, and their inline functions must match ours.
target_compile_options(bulkhead-frontend PRIVATE -O1 -fno-sanitize=all -ffunction-sections $<$<CXX_COMPILER_ID:GNU>:-Wno-nonnull>)

set(libraries
  clangFrontend clangDriver clangParse clangSerialization clangSema clangAPINotes clangAnalysis clangASTMatchers clangEdit
  clangAST clangLex clangBasic clangSupport LLVMFrontendOpenMP LLVMFrontendOffloading LLVMFrontendHLSL LLVMWindowsDriver
  LLVMOption LLVMScalarOpts LLVMTransformUtils LLVMAnalysis LLVMProfileData LLVMSymbolize LLVMDebugInfoDWARF LLVMObject
  LLVMMCParser LLVMMC LLVMTextAPI LLVMIRReader LLVMAsmParser LLVMBitReader LLVMCore LLVMRemarks LLVMBitstreamReader
  LLVMBinaryFormat LLVMTargetParser LLVMSupport LLVMDemangle)
list(TRANSFORM libraries REPLACE ".+" "${BULKHEAD_LLVM}/lib/lib\\0.a")
target_link_libraries(bulkhead-frontend PRIVATE bulkhead_checks bulkhead_compiler bulkhead_wire
  -Wl,--start-group ${libraries} -Wl,--end-group libz.a libzstd.a ${CMAKE_DL_LIBS})
target_link_options(bulkhead-frontend PRIVATE LINKER:--gc-sections -s)
set_target_properties(bulkhead-frontend PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${BULKHEAD_PRIVATE_DIRECTORY})
bulkhead_self_contained(bulkhead-frontend)
