#include "base/os/lent_child.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "base/os/clock.h"
#include "base/os/doorbell.h"
#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/mapping.h"
#include "base/os/thread.h"

namespace bulkhead::os {

// The shared memory through which a ChildLoan and its BorrowedChild talk.
struct LoanPage {
  pthread_mutex_t lender;
  pthread_mutex_t borrower;
  std::atomic<ChildLoan::Order> order;
  Doorbell for_lender;
  Ending ending;  // Guarded by `lender`.
  std::array<char, PATH_MAX> label;
};

namespace {

// A child outlives a lender that is killed by its grace, and may use shared memory meanwhile.
constexpr std::chrono::milliseconds kOrphansLife{1200};
constexpr std::chrono::seconds kTimeToBorrow{10};

LoanPage& page_in(const Mapping& memory) { return *reinterpret_cast<LoanPage*>(memory.data()); }

void make_robust(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

void give_order(LoanPage& page, ChildLoan::Order order) {
  for (ChildLoan::Order before = page.order; before < order;) page.order.compare_exchange_weak(before, order);
  page.for_lender.ring();
}

}  // namespace

ChildLoan::ChildLoan(const std::string& label)
    : file_(create_shared_memory("bulkhead-loan", sizeof(LoanPage))),
      memory_(Mapping::shared(file_, sizeof(LoanPage))),
      page_(page_in(memory_)) {
  make_robust(page_.lender);
  make_robust(page_.borrower);
  page_.ending = {.signal = SIGKILL};
  label.copy(page_.label.data(), page_.label.size() - 1);
  pthread_mutex_lock(&page_.lender);
}

ChildLoan::~ChildLoan() { pthread_mutex_unlock(&page_.lender); }

ChildLoan::Order ChildLoan::order() {
  const int result = pthread_mutex_trylock(&page_.borrower);
  if (result == 0 || result == EOWNERDEAD) pthread_mutex_unlock(&page_.borrower);
  if (result != EBUSY && (result != 0 || Clock::now() - offered_at_ > kTimeToBorrow))
    give_order(page_, Order::kDismiss);
  return page_.order;
}

void ChildLoan::sleep(Order seen, const std::function<bool()>& is_over, Clock::duration longest) {
  page_.for_lender.sleep_unless([&] { return page_.order != seen || is_over(); }, longest);
}

void ChildLoan::wake() { page_.for_lender.ring(); }

void ChildLoan::set_ending(Ending ending) { page_.ending = ending; }

std::string BorrowedChild::label_in(const Fd& file) {
  return page_in(Mapping::shared(file, sizeof(LoanPage))).label.data();
}

BorrowedChild::BorrowedChild(const Fd& file, std::function<void(Ending)> on_end)
    : memory_(std::make_shared<Mapping>(Mapping::shared(file, sizeof(LoanPage)))) {
  start_thread("bulkhead-reap", [memory = memory_, tell = std::move(on_end)] {
    LoanPage& page = page_in(*memory);
    pthread_mutex_lock(&page.borrower);
    if (pthread_mutex_lock(&page.lender) == EOWNERDEAD) std::this_thread::sleep_for(kOrphansLife);
    pthread_mutex_unlock(&page.lender);
    pthread_mutex_unlock(&page.borrower);
    tell(page.ending);
  });
}

BorrowedChild::~BorrowedChild() { give_order(page_in(*memory_), ChildLoan::Order::kDismiss); }

void BorrowedChild::kill() { give_order(page_in(*memory_), ChildLoan::Order::kKill); }

}  // namespace bulkhead::os
