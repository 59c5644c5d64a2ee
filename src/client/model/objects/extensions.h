#pragma once

#include <string>

// Which of a driver's extensions, and which of its queries, can cross a process boundary.
namespace bulkhead::model {

// False for any that Bulkhead does not know, since it might need an entry point or a pointer.
bool is_carried(const std::string& extension);

// Whether a query of a platform or device is one that a removed extension adds.
bool belongs_to_hidden_feature(unsigned name);

}  // namespace bulkhead::model
