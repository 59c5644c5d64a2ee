#pragma once

namespace bulkhead::supervisor {

// A lent worker is one message: the file of its os::ChildLoan, its control socket, stdout and stderr. The
// label says whether the borrower need ask NVML for GPUs in exclusive mode.
constexpr char kLent = 'l';
constexpr char kLentWithAllGpusShared = 's';

// The whole of a lender process; see early_start.h. It is silent and takes no lease. It ends with its
// workers, unless the program has privilege that it may yet give up.
void lend_workers();

}  // namespace bulkhead::supervisor
