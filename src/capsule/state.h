#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "capsule/capsule.h"
#include "state/context.h"
#include "state/launch.h"

// Converts between a context's state and a capsule's launch, which is that state as the file format has it.
namespace bulkhead::capsule {

// Picks out of a context what one launch uses. Contents are read in a second step, so that a launch which
// cannot be saved costs no replay.
class LaunchBuilder {
 public:
  using ContentsReader = std::function<std::string(const state::Object&)>;

  // `takes_buffer` says which parameters are buffers. Throws Error if a capsule cannot hold the launch.
  LaunchBuilder(const state::Context& context, const state::Launch& launch,
                const std::vector<bool>& takes_buffer);

  Launch with_contents(const ContentsReader& read) &&;

 private:
  const state::Object& object(state::Id id) const;
  Access access_of(const state::Object& memory) const;
  Argument describe(const state::Argument& argument, bool is_buffer);
  BufferView view_of_buffer(const state::Object& memory);
  ImageView view_of_image(const state::Object& memory);
  void count(const state::Object& memory);

  const state::Context& context_;
  Launch launch_;
  std::map<const state::Object*, std::size_t> buffers_;  // To their indexes in launch_.
  std::map<const state::Object*, std::size_t> images_;
  std::uint64_t bytes_ = 0;
};

state::Shape shape_of(const Image& image);

struct LaunchState {
  state::Context context;  // The capsule's buffers come first, in its order. It has no program.
  state::Launch launch;
};

// The result points into the contents of `launch`, which must outlive it.
LaunchState to_state(const Launch& launch);

}  // namespace bulkhead::capsule
