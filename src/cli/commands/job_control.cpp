#include "cli/commands/job_control.h"

#include <unistd.h>

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/os/processes.h"
#include "base/settings/settings.h"
#include "cli/commands/environment.h"
#include "cli/commands/job.h"
#include "protocol/control/channel.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/peers.h"
#include "protocol/control/progress.h"

namespace bulkhead::cli {

JobControl::JobControl(std::unique_ptr<JobLease> lease)
    : lease_(std::move(lease)),
      outermost_owner_(lease_ && !lease_->job().is_nested() ? lease_->job().owner : 0),
      hold_("with job " + std::to_string(getpid())) {}

JobControl& JobControl::start(const settings::Settings& settings, std::unique_ptr<JobLease> lease) {
  auto* const job = new JobControl(std::move(lease));
  const std::string address =
      control::serve(control::Role::kWrapper, job->lease_ ? job->lease_->job().owner : 0,
                     [job](const control::Channel& channel, const control::Message& request) {
                       job->answer(channel, request);
                     });
  if (settings.summary == true) add_to_setting("summary-listeners", address);
  if (settings.leaks) set_setting("leak-listener", address);
  return *job;
}

void JobControl::answer(const control::Channel& channel, const control::Message& request) {
  if (request.kind == control::request::kTotals) {
    summary_.take(request.text);
    channel.send(control::answer::kDone);
  } else if (request.kind == control::request::kLiveObjects) {
    last_objects_.take(channel.peer_pid(), request.text);
    channel.send(control::answer::kDone);
  } else if (request.kind == control::request::kStatus) {
    const std::set<std::string> holds = suspension_.holds();
    control::Status status{suspension_.state_name(), {holds.begin(), holds.end()}};
    if (lease_) status.devices = lease_->held_devices();
    channel.send(control::answer::kDone, control::to_text(status));
  } else {
    suspension_.answer(channel, request);
  }
}

// A program that has left the tree of processes, as a daemon does, still holds the lease.
std::vector<control::Endpoint> JobControl::members(control::Role role) const {
  std::vector<control::Endpoint> all = control::endpoints();
  std::erase_if(all, [&](const control::Endpoint& each) {
    const bool shares_lease = outermost_owner_ != 0 && each.job == outermost_owner_ && each.uid == geteuid();
    return each.role != role || !(shares_lease || os::is_under(each.pid, getpid()));
  });
  return all;
}

void JobControl::check(const control::Progress& progress) {
  control::check_all(members(control::Role::kProgram), progress);
}

void JobControl::suspend(const control::Progress& progress) {
  if (lease_) lease_->announce_suspension();
  control::suspend_all(members(control::Role::kProgram), hold_, progress);
  if (lease_) lease_->give_up();
}

void JobControl::resume(const control::Progress& progress) {
  // Nested jobs have divided these very devices among themselves.
  if (lease_) lease_->take_back(members(control::Role::kWrapper).empty(), progress);
  control::resume_all(members(control::Role::kProgram), hold_, progress);
}

}  // namespace bulkhead::cli
