#pragma once

// The library's dealings with the program's ICD loader, which must load no driver but Bulkhead.
namespace bulkhead::icd {

// `code` is an address in a loader that is about to ask for our platforms. The first such loader decides
// which drivers the program gets. Says so if one of them cannot be contained.
void meet_loader(const void* code) noexcept;

}  // namespace bulkhead::icd
