#include <utility>
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/icd/entry.h"
#include "client/model/objects/context.h"
#include "client/model/objects/sampler.h"

namespace bulkhead::icd {
namespace {

using model::Sampler;

void* open_sampler(cl_context handle, state::SamplerRecord request) {
  const Locked<model::Context> context(handle);
  return Sampler::create(context.compartment(), std::move(request))->publish(Kind::kSampler);
}

void* create_sampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                     cl_filter_mode filter) {
  return open_sampler(context, {{}, normalized, addressing, filter});
}

void* create_sampler_with_properties(cl_context context, const cl_sampler_properties* list) {
  const state::Properties properties = property_list(list);
  const auto given = [&](cl_uint name, cl_uint otherwise) {
    return static_cast<cl_uint>(property_in(properties, name).value_or(otherwise));
  };
  return open_sampler(context, {{},
                                given(CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE),
                                given(CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP),
                                given(CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST),
                                properties});
}

Bytes sampler_info(cl_sampler handle, cl_sampler_info name) {
  const Locked<Sampler> sampler(handle);
  const state::SamplerRecord& what = sampler->description();
  switch (name) {
    case CL_SAMPLER_REFERENCE_COUNT:
      return to_bytes(sampler->retained());
    case CL_SAMPLER_CONTEXT:
      return to_bytes(sampler->context().handle());
    case CL_SAMPLER_NORMALIZED_COORDS:
      return to_bytes(what.normalized);
    case CL_SAMPLER_ADDRESSING_MODE:
      return to_bytes(what.addressing);
    case CL_SAMPLER_FILTER_MODE:
      return to_bytes(what.filter);
    case CL_SAMPLER_PROPERTIES:
      return array_bytes(what.properties.value_or(state::Properties()));
    default:
      throw Error(CL_INVALID_VALUE);
  }
}

}  // namespace

void add_samplers(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clCreateSampler, create_sampler);
  BULKHEAD_ENTRY(table, clCreateSamplerWithProperties, create_sampler_with_properties);
  BULKHEAD_ENTRY(table, clRetainSampler, retain<Sampler>);
  BULKHEAD_ENTRY(table, clReleaseSampler, release<Sampler>);
  BULKHEAD_ENTRY(table, clGetSamplerInfo, sampler_info);
}

}  // namespace bulkhead::icd
