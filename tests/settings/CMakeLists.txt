bulkhead_test(settings SOURCES drivers_test.cpp loader_test.cpp page_test.cpp spelling_test.cpp values_test.cpp USES bulkhead_settings)
target_compile_definitions(settings_test PRIVATE SETTINGS_PAGE="${PROJECT_SOURCE_DIR}/docs/reference/settings.md")
