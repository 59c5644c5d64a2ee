// --check=sync.

#include <sys/mman.h>

#include <functional>
#include <thread>

#include "rig.h"

namespace bulkhead::test {
namespace {

using SyncCheck = ChecksFixture;

constexpr const char* kSyncKernels =
    R"(kernel void produce(global uint* field) { field[get_global_id(0)] = 1; }
kernel void consume(global uint* field, global uint* out) { out[get_global_id(0)] = field[get_global_id(0)]; }
kernel void produce_at(global uint* field, int start) { field[start + get_global_id(0)] = 1; }
kernel void count(global uint* field) { atomic_inc(field); })";

struct Queues : KernelRig {
  Queues() : KernelRig(kSyncKernels) {}

  void produce(cl_command_queue on, const cl::Links& links = {}) const {
    cl::launch(on, kernel("produce", field), 16, links);
  }
  void consume(cl_command_queue on, const cl::Links& links = {}) const {
    cl::launch(on, kernel("consume", field, zeros()), 16, links);
  }
  void write_from(const void* source, cl_event* done = nullptr) const {
    clEnqueueWriteBuffer(queue, field, CL_FALSE, 0, 64, source, 0, nullptr, done);
  }
  void finish() const {
    for (cl_command_queue each : {queue.get(), other.get(), unordered.get()})
      cl::check(clFinish(each), "clFinish");
  }

  cl::Queue other = cl::make_queue(context, device);
  cl::Queue unordered = cl::make_queue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl::Memory field = zeros(4096);
  std::vector<cl_uint> host = std::vector<cl_uint>(16);
  cl::Event event;
};

struct Hazard {
  const char* report;  // A part of it.
  void (*run)(Queues&);
};

const std::map<std::string, Hazard> kHazards{
    {"two queues",
     {"kernel 'consume' (argument 'field', line 2) reads memory that kernel 'produce' (argument 'field', "
      "line 1) writes on another queue",
      [](Queues& q) {
        q.produce(q.other);
        q.consume(q.queue);
      }}},
    {"a flush is no wait",
     {"nothing orders them",
      [](Queues& q) {
        q.produce(q.other);
        clFlush(q.other);
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        q.consume(q.queue);
      }}},
    {"out of order",
     {"on the same out-of-order queue",
      [](Queues& q) {
        q.consume(q.unordered);
        q.produce(q.unordered);
      }}},
    {"a marker is no barrier",
     {"on the same out-of-order queue",
      [](Queues& q) {
        q.produce(q.unordered);
        clEnqueueMarkerWithWaitList(q.unordered, 0, nullptr, nullptr);
        q.consume(q.unordered);
      }}},
    {"read",
     {"clEnqueueReadBuffer reads memory that kernel 'produce'",
      [](Queues& q) {
        q.produce(q.other);
        cl::read(q.queue, q.field, q.host);
      }}},
    {"sub-buffer and parent",
     {"nothing orders them",
      [](Queues& q) {
        cl::launch(q.other, q.kernel("produce", q.part_of(q.field, 0, 4096)), 16);
        q.consume(q.queue);
      }}},
    {"mapped",
     {"kernel 'produce' (argument 'field', line 1) writes memory that is mapped for reading",
      [](Queues& q) {
        cl::map(q.queue, q.field, CL_MAP_READ, 64);
        q.produce(q.queue);
      }}},
    {"mapped for writing",
     {"reads memory that is mapped for writing",
      [](Queues& q) {
        cl::map(q.queue, q.field, CL_MAP_WRITE, 64);
        q.consume(q.queue);
      }}},
    {"source changes",
     {"the source of a non-blocking clEnqueueWriteBuffer changed",
      [](Queues& q) {
        q.write_from(q.host.data());
        q.host[7] = 1;
      }}},
    {"source is unmapped",
     {"was unmapped before",
      [](Queues& q) {
        void* const page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        q.write_from(page);
        cl::read(q.other, q.zeros(), q.host);
        munmap(page, 4096);
      }}},
};

const std::map<std::string, void (*)(Queues&)> kCorrectUses{
    {"event",
     [](Queues& q) {
       q.produce(q.other, {.done = &q.event});
       q.consume(q.queue, {{q.event}});
     }},
    {"finish",
     [](Queues& q) {
       q.produce(q.other);
       clFinish(q.other);
       q.consume(q.queue);
     }},
    {"blocking read of another buffer",
     [](Queues& q) {
       q.produce(q.other);
       cl::read(q.other, q.zeros(), q.host);
       q.consume(q.queue);
     }},
    {"user event",
     [](Queues& q) {
       const cl::Event gate = cl::make_user_event(q.context);
       q.consume(q.queue, {{gate}});
       q.produce(q.other, {.done = &q.event});
       cl::wait_for(q.event);
       clSetUserEventStatus(gate, CL_COMPLETE);
     }},
    {"callback",
     [](Queues& q) {
       const cl::Event gate = cl::make_user_event(q.context);
       q.produce(q.other, {.done = &q.event});
       q.consume(q.queue, {{gate}});
       clSetEventCallback(
           q.event, CL_COMPLETE,
           [](cl_event, cl_int, void* user) {
             clSetUserEventStatus(static_cast<cl_event>(user), CL_COMPLETE);
           },
           gate.get());
       clFlush(q.other);
       clFinish(q.queue);
     }},
    {"barrier",
     [](Queues& q) {
       q.produce(q.unordered);
       clEnqueueBarrierWithWaitList(q.unordered, 0, nullptr, nullptr);
       q.consume(q.unordered);
     }},
    {"two readers",
     [](Queues& q) {
       q.consume(q.queue);
       q.consume(q.other);
     }},
    {"two atomics",
     [](Queues& q) {
       for (cl_command_queue on : {q.queue.get(), q.other.get()})
         cl::launch(on, q.kernel("count", q.field), 16);
     }},
    {"disjoint sub-buffers",
     [](Queues& q) {
       cl::launch(q.queue, q.kernel("produce", q.part_of(q.field, 0, 4096)), 16);
       cl::launch(q.other, q.kernel("produce", q.part_of(q.field, 4096, 4096)), 16);
     }},
    {"disjoint indexes",
     [](Queues& q) {
       cl::launch(q.queue, q.kernel("produce_at", q.field, 0), 16);
       cl::launch(q.other, q.kernel("produce_at", q.field, 16), 16);
     }},
    {"reading what is mapped for reading",
     [](Queues& q) {
       cl_uint* const mapped = cl::map(q.queue, q.field, CL_MAP_READ, 64);
       q.consume(q.queue);
       clEnqueueUnmapMemObject(q.queue, q.field, mapped, 0, nullptr, nullptr);
       q.produce(q.queue);
     }},
    {"source changes after the wait",
     [](Queues& q) {
       q.write_from(q.host.data());
       clFinish(q.queue);
       q.host[7] = 1;
     }},
    {"source is the next read's target",
     [](Queues& q) {
       q.write_from(q.host.data());
       q.produce(q.queue);
       cl::read(q.queue, q.field, q.host);
     }},
};

PROGRAM(runs_hazard) {
  Queues queues;
  kHazards.at(arguments.at(0)).run(queues);
  queues.finish();
}

PROGRAM(runs_correct_uses) {
  for (const auto& [name, run] : kCorrectUses) {
    Queues queues;
    run(queues);
    queues.finish();
    ASSERT_THAT(read_file("reports.jsonl"), IsEmpty()) << name;
  }
}

TEST_F(SyncCheck, NamesEachHazard) {
  for (const auto& [name, hazard] : kHazards) {
    const Outcome outcome = run_protected(runs_hazard({name}), {"--check=sync"});
    EXPECT_TRUE(succeeded(outcome)) << name;
    EXPECT_THAT(outcome.err, HasSubstr(hazard.report)) << name;
    EXPECT_EQ(count_of("bulkhead: hazard", outcome.err), 1) << name << outcome;
  }
  EXPECT_THAT(report_kinds(), Each("hazard"));
}

TEST_F(SyncCheck, AcceptsEveryOrderThatOpenClGuarantees) {
  for (const char* checks : {"--check=sync", "--check=all"})
    EXPECT_TRUE(succeeded(run_protected(runs_correct_uses(), {checks}))) << checks;
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(SyncCheck, AReportHasBothCommandsAndTheirCallers) {
  EXPECT_TRUE(succeeded(run_protected(runs_hazard({"two queues"}), {"--check=sync"})));
  const Report report = reports().at(0);
  expect_fields(report, {{"defect", "unordered"},
                         {"kernel", "consume"},
                         {"line", "2"},
                         {"access", "read"},
                         {"other/kernel", "produce"},
                         {"other/line", "1"},
                         {"other/access", "write"}});
  EXPECT_THAT((std::vector{report["site"], report["other/site"]}), Each(Not(IsEmpty())));
}

TEST_F(SyncCheck, GuardZonesSayThatTheyHideAHazard) {
  EXPECT_THAT(run_protected(runs_hazard({"two queues"}), {"--check"}).err,
              HasSubstr("guard zones can hide that, and --check=sync reports it"));
  EXPECT_THAT(reports(), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::test
