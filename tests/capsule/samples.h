#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "capsule/capsule.h"
#include "capsule/format.h"

namespace bulkhead::capsule {

// Field by field, without the writer that is under test.
bool operator==(const Program& one, const Program& other);
bool operator==(const Capsule& one, const Capsule& other);

}  // namespace bulkhead::capsule

namespace bulkhead::test {

state::Recipe source_unit(std::string source, std::string options = {},
                          std::vector<std::string> folders = {});

// An empty range is one that the program did not give.
state::Launch launch_over(const state::Range& global, const state::Range& local = {},
                          const state::Range& offset = {});

state::Argument value_argument(std::string bytes);
state::Argument local_argument(std::uint64_t size);
state::Argument memory_argument(state::Id memory = state::Id::kNone);

// These add an object to the capsule.
state::Id add_buffer(capsule::Capsule& capsule, std::string contents,
                     cl_mem_flags access = CL_MEM_READ_WRITE);
state::Id add_part(capsule::Capsule& capsule, state::Id buffer, std::size_t offset, std::size_t size,
                   cl_mem_flags access = CL_MEM_READ_WRITE);
// Gives the argument that names it.
state::Argument add_sampler(capsule::Capsule& capsule, cl_bool normalized, cl_addressing_mode addressing,
                            cl_filter_mode filter);

// Of the buffer with that number. The second throws if they are omitted.
void omit_buffer(capsule::Capsule& capsule, std::size_t index);
std::string_view contents_of_buffer(const capsule::Capsule& capsule, std::size_t index);

// Uses every member of format 1.
capsule::Capsule full_capsule();

// The same, with the contents of its buffer and its image omitted.
capsule::Capsule capsule_without_contents();

std::string to_bytes(const capsule::Capsule& capsule, const capsule::StreamedContents& streamed = {});
capsule::Capsule from_bytes(std::string_view bytes);

std::string manifest_of(const capsule::Capsule& capsule);

// The archive of full_capsule() with another manifest, and checksums that hold.
std::string archive_with_manifest(std::string_view manifest);

// The fuzzer's property: `bytes`, taken as an archive and as a manifest, are refused with capsule::Error or
// give a capsule that survives a round trip, and whose omission can be described. Aborts or throws otherwise.
// True if either reading was accepted.
bool read_any_bytes(std::string_view bytes);

}  // namespace bulkhead::test
