#pragma once

#include <utility>

#include "client/verification/mismatch.h"
#include "client/verification/tape.h"
#include "client/verification/twin.h"

namespace bulkhead::verification {

// A way to verify the launches of a tape on a twin. It reports what it finds, and keeps the ledger.
class Method {
 public:
  Method(Origin origin, Venue venue) : origin_(std::move(origin)), twin_(std::move(venue)) {}
  virtual ~Method() = default;

  // Verifies what has been added since the last call. Throws a std::exception whose text says why the rest
  // cannot be verified. The tape is then of no more use.
  virtual void catch_up(Tape& tape) = 0;

  // Frees what the entries that have been verified hold. Throws as catch_up() does.
  virtual void shorten(Tape& tape) = 0;
  // Gives the device its memory back.
  virtual void leave_worker(Tape& /*tape*/) { twin_.leave_worker(); }

  Twin& twin() { return twin_; }

 protected:
  const Origin& origin() const { return origin_; }

 private:
  Origin origin_;
  Twin twin_;
};

}  // namespace bulkhead::verification
