#pragma once

#include <memory>
#include <string>

#include "client/supervisor/admission.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {

// What a connection must have for a context to live on it.
struct WorkerKey {
  std::string library;
  wire::OpenContext context;
  bool operator==(const WorkerKey&) const = default;
};

// The interface through which contexts get connections and give them back. The Pool implements it.
class ConnectionSource {
 public:
  virtual ~ConnectionSource() = default;

  // A connection with that real context open. May wait for its devices. Throws Error if they are held or the
  // driver refuses, or WorkerFailed.
  virtual std::shared_ptr<Connection> acquire(const WorkerKey& key, Need need) = 0;
  // Takes back a connection that has nothing in flight. One that saw a fault is not kept.
  virtual void recycle(std::shared_ptr<Connection> connection, const WorkerKey& key) = 0;
  // Ends the driver's idle workers and waits until what they held is free. False if there were none.
  virtual bool dismiss_idle(const std::string& library) = 0;
};

}  // namespace bulkhead::supervisor
