#pragma once

#include "model/object.h"

namespace bulkhead::model {

class Sampler : public Resource {
 public:
  static constexpr Kind kKind = Kind::kSampler;

  static Ref<Sampler> create(Compartment& compartment, wire::MakeSampler request) {
    Ref<Sampler> sampler(new Sampler(compartment));
    request.id = sampler->id();
    sampler->create_in_worker(std::move(request));
    return sampler;
  }

  const wire::MakeSampler& description() const { return std::get<wire::MakeSampler>(creation()); }

 private:
  explicit Sampler(Compartment& compartment) : Resource(compartment) {}
};

}  // namespace bulkhead::model
