#pragma once

#include <list>
#include <optional>
#include <set>
#include <utility>

#include "base/os/clock.h"
#include "base/report/host_stack.h"
#include "client/model/base/ref.h"
#include "client/model/scheduling/event.h"

namespace bulkhead::model {

// Lists a context's user events that are not yet set, and knows which of the program's waits they hold up.
class UserEvents {
 public:
  // Stands for one thread's wait for an event, for as long as it lives.
  class Wait {
   public:
    Wait(UserEvents& events, Event& awaited);
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { events_.waits_.remove(this); }

   private:
    friend class UserEvents;

    UserEvents& events_;
    Ref<Event> awaited_;
    os::Clock::time_point since_;
    bool is_reported_ = false;
  };

  // A wait that cannot end until the program sets a user event.
  struct Stuck {
    os::Clock::duration time{};
    report::HostStack event_made_at;
  };

  bool empty() const { return unset_.empty(); }
  void add(Event& event) { unset_.insert(&event); }
  bool remove(Event& event) { return unset_.erase(&event) != 0; }
  std::set<Event*> take_all() { return std::exchange(unset_, {}); }

  bool may_hold_up_waits() const { return !waits_.empty(); }
  // The one that has lasted longest.
  std::optional<Stuck> stuck_wait() const;
  // Gives each wait only once.
  std::optional<Stuck> take_wait_stuck_for(os::Clock::duration limit);

 private:
  std::optional<Stuck> judge(const Wait& wait) const;

  std::set<Event*> unset_;
  std::list<Wait*> waits_;  // The oldest first.
};

}  // namespace bulkhead::model
