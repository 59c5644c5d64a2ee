#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/mapping.h"

// Lets one process control another's HiddenChild. They speak through shared memory, since the borrower is a
// guest in a program that may close any descriptor. Each holds a robust mutex there, which Linux gives up for
// it when it dies or execs.
namespace bulkhead::os {

struct LoanPage;

// The lender's end of a loan: it receives the borrower's orders for the child, and passes back how the child
// ended. Only the thread that made it may use or destroy it.
class ChildLoan {
 public:
  enum class Order : std::uint8_t { kNone, kDismiss, kKill };

  // `label` tells the borrower which child this is.
  explicit ChildLoan(const std::string& label);
  ChildLoan(const ChildLoan&) = delete;
  ChildLoan& operator=(const ChildLoan&) = delete;
  ~ChildLoan();

  // For BorrowedChild.
  const Fd& file() const { return file_; }

  // The borrower's order so far. It is a dismissal if the borrower has ended, or has not come for long.
  Order order();
  // Sleeps until there may be an order other than `seen`, or wake() has been called and `is_over()`.
  void sleep(Order seen, const std::function<bool()>& is_over, Clock::duration longest);
  void wake();  // Any thread.
  // The borrower learns of it when this object goes.
  void set_ending(Ending ending);

 private:
  Fd file_;
  Mapping memory_;
  LoanPage& page_;
  Clock::time_point offered_at_ = Clock::now();
};

// The borrower's end of a loan, which controls another process's child. Its members mean what HiddenChild's
// do.
class BorrowedChild {
 public:
  static std::string label_in(const Fd& file);

  BorrowedChild(const Fd& file, std::function<void(Ending)> on_end);
  BorrowedChild(const BorrowedChild&) = delete;
  BorrowedChild& operator=(const BorrowedChild&) = delete;
  ~BorrowedChild();

  void kill();

 private:
  std::shared_ptr<Mapping> memory_;
};

}  // namespace bulkhead::os
