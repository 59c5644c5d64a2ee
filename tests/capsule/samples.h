#pragma once

#include <string>
#include <string_view>

#include "capsule/capsule.h"
#include "capsule/format.h"

namespace bulkhead::test {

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
