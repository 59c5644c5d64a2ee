// Programs close descriptors that they did not open, and then use those numbers for their own files.

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Descriptors = BlackBox;

// Files of the program's own under every low number.
class OwnFiles {
 public:
  explicit OwnFiles(const std::string& how) {
    if (how == "close") closefrom(kFirst);
    for (int number = kFirst; number < kEnd; ++number) {
      const int file = open(write_file(name_of(number), kContents).c_str(), O_RDWR);
      if (file != number && dup2(file, number) == number) close(file);
    }
  }

  static void expect_untouched() {
    for (int number = kFirst; number < kEnd; ++number) {
      EXPECT_EQ(lseek(number, 0, SEEK_CUR), 0) << number << " was closed, read or written";
      EXPECT_EQ(read_file(name_of(number)), kContents);
    }
  }

 private:
  static constexpr int kFirst = 3;
  static constexpr int kEnd = 40;
  static inline const std::string kContents = std::string(4096, 'D');
  static Path name_of(int number) { return Path("files") / std::to_string(number); }
};

PROGRAM(takes_over_every_number) {
  Workload work;
  const cl::Kernel say = cl::make_kernel(
      cl::build(work.context, R"(kernel void say() { printf("from the kernel\n"); })"), "say");
  work.verify();
  const OwnFiles files(arguments.at(0));

  ASSERT_EQ(cl::launch(work.queue, say, 1), CL_SUCCESS);
  work.step();
  work.verify();
  // This takes new shared memory, whose descriptor must reach the worker.
  const std::vector<cl_uint> written(4 << 20, 7);
  std::vector<cl_uint> read(written.size());
  const cl::Memory large = cl::make_buffer(work.context, written.size() * sizeof(cl_uint));
  ASSERT_EQ(cl::write(work.queue, large, written), CL_SUCCESS);
  ASSERT_EQ(cl::read(work.queue, large, read), CL_SUCCESS);
  EXPECT_TRUE(read == written);
  do_healthy_work();

  if (fork() == 0) _exit(exit_status_of(OwnFiles::expect_untouched));
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
  OwnFiles::expect_untouched();
}

TEST_F(Descriptors, AContextLivesOnAndTheProgramsFilesAreLeftAlone) {
  for (const char* how : {"close", "replace"}) {
    const Outcome outcome =
        run_protected(takes_over_every_number({how}), {"--recover", "off", "--trace", "trace.json"});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.out + outcome.err, "from the kernel\n") << how;
    EXPECT_THAT(read_file(path("trace.json")), HasSubstr("\"say\""));
  }
}

// Holding the trace file's lock keeps Bulkhead's thread inside its append until the descriptors are closed.
PROGRAM(closes_while_the_trace_is_written) {
  Workload work;
  struct flock writing {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1
  };
  ASSERT_EQ(fcntl(open("trace.json", O_RDWR), F_OFD_SETLKW, &writing), 0);
  cl::make_user_event(work.context);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  closefrom(3);
  work.step();
  work.verify();
}

TEST_F(Descriptors, ClosingThemInTheMiddleOfAnAppendLosesNoPartOfTheTrace) {
  const Outcome outcome = run_protected(closes_while_the_trace_is_written(), {"--trace", "trace.json"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(count_of("clCreateUserEvent", read_file(path("trace.json"))), 1);
}

PROGRAM(takes_over_once_it_is_done) {
  do_healthy_work();
  const std::vector<pid_t> idle = descendants();
  const OwnFiles files("close");
  EXPECT_TRUE(all_end(idle));
  OwnFiles::expect_untouched();
}

TEST_F(Descriptors, AnIdleWorkerEndsWithoutTouchingThem) {
  const Outcome outcome = run_protected(takes_over_once_it_is_done());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.out + outcome.err, "");
}

PROGRAM(takes_over_and_waits) {
  const Workload work;
  const OwnFiles files("close");
  pause_at("ready");
  work.verify();
  OwnFiles::expect_untouched();
}

TEST_F(Descriptors, AJobThatWaitsForTheDeviceStillGetsAnAnswer) {
  Process holder = start(under_bulkhead(takes_over_and_waits()));
  holder.await("ready");
  EXPECT_THAT(run_protected({"true"}, {"--devices", "1", "--wait", "0"}).err,
              HasSubstr("it has a context in use"));
  const Outcome outcome = holder.wait();
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.err, "");
}

}  // namespace
}  // namespace bulkhead::test
