set(BULKHEAD_BACKTRACE backtrace CACHE STRING "libbacktrace, if the compiler has none")

# Only the headers: FindJNI would also want libjvm, and before CMake 3.24 a JDK that is not headless.
find_path(BULKHEAD_JDK_HEADERS jvmti.h REQUIRED
  HINTS ENV JAVA_HOME PATHS /usr/lib/jvm/default-java /usr/lib/jvm/java /usr/lib/jvm/default PATH_SUFFIXES include)

bulkhead_part(report
  SOURCES build_progress.cpp coverage.cpp difference.cpp finding.cpp status_line.cpp
    frame.cpp host_stack.cpp java_array.cpp java_frames.cpp java_heap.cpp jvm.cpp native_frames.cpp python_frames.cpp
    json.cpp kind.cpp listener.cpp publish.cpp repeats.cpp status.cpp summary.cpp suppressions.cpp text.cpp totals.cpp trace.cpp trace_file.cpp
  USES bulkhead_os bulkhead_settings nlohmann_json::nlohmann_json ${BULKHEAD_BACKTRACE} ${CMAKE_DL_LIBS})
target_include_directories(bulkhead_report SYSTEM PUBLIC ${BULKHEAD_JDK_HEADERS} ${BULKHEAD_JDK_HEADERS}/linux)

# libbacktrace comes with GCC, in a folder that clang's tools do not search.
execute_process(COMMAND g++ -print-file-name=include OUTPUT_VARIABLE gcc_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
target_compile_options(bulkhead_report PRIVATE -idirafter${gcc_headers})
