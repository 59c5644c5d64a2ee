#include "worker/driver/notice_sender.h"

#include <chrono>
#include <mutex>
#include <variant>

#include "base/os/mutex.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/notices.h"
#include "worker/driver/output_relay.h"

namespace bulkhead::worker {

NoticeSender::NoticeSender(wire::Channel& channel)
    : channel_(channel), writer_(channel.notice_positions, channel.notices) {
  OutputRelay::instance().direct_to(*this);
}

NoticeSender::~NoticeSender() { OutputRelay::instance().remove(*this); }

void NoticeSender::claim_output() {
  if (printing_programs_ != 0) OutputRelay::instance().direct_to(*this);
}

void NoticeSender::send(const wire::Notice& notice) {
  const bool is_completion = std::holds_alternative<wire::Completed>(notice);
  if (printing_programs_ != 0 || !is_completion) OutputRelay::instance().drain(!is_completion);
  deliver(notice);
}

void NoticeSender::deliver(const wire::Notice& notice) {
  const os::MutexLock lock(mutex_);
  if (silenced_) return;
  silenced_ = std::holds_alternative<wire::Poisoned>(notice);

  writer_.put(notice);
  for (writer_.flush(); writer_.backlog() != 0;) {
    ring_urgently();
    channel_.for_worker.sleep_unless([this]() NO_THREAD_SAFETY_ANALYSIS { return writer_.flush(); },
                                     std::chrono::milliseconds(50));
  }
  channel_.for_client.ring();
  if (silenced_ || std::holds_alternative<wire::DriverSaid>(notice) ||
      std::holds_alternative<wire::Printed>(notice) || std::holds_alternative<wire::Verdict>(notice))
    ring_urgently();
}

void NoticeSender::ring_urgently() {
  ++channel_.urgent_rings;
  channel_.urgent.ring();
  channel_.for_client.ring();
}

void NoticeSender::republish() {
  if (!mutex_.try_lock()) return;
  const os::MutexLock lock(mutex_, std::adopt_lock);
  writer_.republish();
}

}  // namespace bulkhead::worker
