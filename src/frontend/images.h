#pragma once

#include <clang/AST/Expr.h>

#include <optional>
#include <string>

#include "frontend/body_writer.h"

namespace bulkhead::frontend {

// Whether a parameter of that type comes with a hidden number: an image's object, or a sampler's SamplerBits.
inline bool has_hidden_number(clang::QualType type) { return type->isImageType() || type->isSamplerT(); }
// That number, as OpenCL C.
std::string hidden_number_of(const clang::Expr* value, const clang::ASTContext& context);

// The call with checks of its coordinates, format and sampler, if it reads or writes an image.
std::optional<std::string> checked_image_call(const clang::CallExpr& call, BodyWriter& writer);

}  // namespace bulkhead::frontend
