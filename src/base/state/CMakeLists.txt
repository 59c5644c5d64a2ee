bulkhead_part(state SOURCES byte_ranges.cpp strided_range.cpp context.cpp shape.cpp)
