#include "protocol/wire/channel.h"

namespace bulkhead::wire {

const char* const kProtocol = BULKHEAD_PROTOCOL;

}  // namespace bulkhead::wire
