bulkhead_test(cache SOURCES inputs_test.cpp store_test.cpp USES bulkhead_cache bulkhead_checks THREADED "CacheStore.Readers*")
