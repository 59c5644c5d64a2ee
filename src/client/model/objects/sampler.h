#pragma once

#include <utility>
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/object.h"

namespace bulkhead::model {

// The object behind a cl_sampler, which is only a record of how to make the real sampler.
class Sampler : public Resource {
 public:
  static constexpr Kind kKind = Kind::kSampler;

  static Ref<Sampler> create(Compartment& compartment, state::SamplerRecord request) {
    Ref<Sampler> sampler(new Sampler(compartment));
    request.id = sampler->id();
    sampler->create_in_worker(std::move(request));
    return sampler;
  }

  const state::SamplerRecord& description() const { return std::get<state::SamplerRecord>(record()); }

 private:
  explicit Sampler(Compartment& compartment) : Resource(compartment) {}
};

}  // namespace bulkhead::model
