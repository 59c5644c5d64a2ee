#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/recorder.h"

namespace bulkhead::model {

// Keeps some of the program's memory and some of the device's alike, as if they were one. A base holds what
// both had when they were last alike, so it shows which side has changed each byte. The journal gets the
// host's changes as writes, and the device's as reads.
//
// Ranges are in the root buffer; an image or SVM is always taken whole. Members that take a Device need a
// quiet context, unless they work in storage_of() the root. They throw as Replayer does.
class Mirror {
 public:
  // The means by which a mirror reaches the device, and journals what it does.
  struct Device {
    Replayer& replayer;
    state::Id queue;
    Recorder& recorder;
  };

  // The device's bytes, if this process can reach them and no check needs to see them move.
  static char* storage_of(const Memory& root);

  // `box` is to the host, and of `root` itself. That is null for SVM.
  Mirror(Memory* root, const TransferBox& box, HostRows host);

  // Makes the device like the host. With `device_is_base`, what commands have written is taken to have been
  // on the host too, and only the differences are sent.
  void prime(Device& device, bool device_is_base);
  bool host_has_changes(state::ByteRange range) const;
  // The device must have no changes of its own.
  void push(state::ByteRange range, Device& device);
  void pull(state::ByteRange range, Device& device);

 private:
  state::ByteRange packed_part(state::ByteRange range) const;
  TransferBox box_of(state::ByteRange packed) const;
  char* storage() const;
  void require_host() const;
  std::vector<state::ByteRange> find_host_changes(state::ByteRange packed, bool takes_them) const;
  void take_all();
  void read(state::ByteRange packed, Device& device,
            const std::function<void(std::size_t, std::string_view)>& use) const;
  void merge(std::size_t start, std::string_view bytes);
  void send(const std::vector<state::ByteRange>& changes, const std::vector<state::ByteRange>& zeros,
            Device& device);
  Step write_step(state::ByteRange packed, Device& device) const;

  Memory* root_;
  TransferBox box_;
  HostRows host_;
  std::shared_ptr<char> base_;  // Packed.
};

}  // namespace bulkhead::model
