#include "frontend/images.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/body_writer.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/observers.h"
#include "frontend/prelude.h"
#include "frontend/syntax.h"
#include "frontend/unset_writer.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

using Role = checks::Site::Role;

// The functions that give an image's size along each of its coordinates.
std::vector<std::string> measures_of(clang::QualType image) {
  const std::string type = image.getCanonicalType().getAsString();
  std::vector<std::string> measures{"get_image_width"};
  if (type.find("image1d") == std::string::npos) measures.emplace_back("get_image_height");
  if (type.find("image3d") != std::string::npos) measures.emplace_back("get_image_depth");
  if (type.find("_array") != std::string::npos) measures.emplace_back("get_image_array_size");
  return measures;
}

// Writes the checks of one call of read_image or write_image.
class ImageCall {
 public:
  ImageCall(const clang::CallExpr& call, BodyWriter& writer)
      : call_(call),
        writer_(writer),
        scope_(writer.scope()),
        name_(callee_name(call)),
        is_write_(name_.starts_with("write")),
        has_sampler_(call.getArg(1)->getType()->isSamplerT()),
        coordinates_(call.getArg(has_sampler_ ? 2 : 1)),
        object_(hidden_number_of(call.getArg(0), scope_.unit.context())),
        sampler_(has_sampler_ ? hidden_number_of(call.getArg(1), scope_.unit.context()) : "0") {}

  std::string write() {
    const std::string image = writer_.text(call_.getArg(0));
    const std::string place = take(coordinates_, type_name(coordinates_->getType(), scope_.unit.context()));
    const clang::Expr* stored = is_write_ ? call_.getArg(2) : nullptr;
    const std::string value =
        is_write_ ? take(stored, type_name(stored->getType(), scope_.unit.context())) : "";
    const std::size_t count = locate(image, place);
    const int wanted = name_.ends_with("ui") ? 2 : name_.ends_with("i") ? 1 : 0;
    steps_ +=
        fmt::format("__bh_check_format({}, {}, {}, {}); ", site(Role::kImageFormat), object_, image, wanted);
    if (has_sampler_)
      steps_ += fmt::format("__bh_check_sampler({}, {}, {}, {}, {}); ", site(Role::kSampler), object_,
                            sampler_, wanted, has_integers() ? 1 : 0);
    if (scope_.tables.follows_races() && has_integers())
      steps_ += fmt::format(
          "if (__bh_is_inside(__bh_pixel, __bh_size)) __bh_own(touch)(__bh, {}, {}, {}, "
          "__bh_pixel_number(__bh_pixel, __bh_size), 1, as_ulong(__bh_size.xy), {}); ",
          site(Role::kRace), is_write_ ? kWrite : 0, object_,
          is_write_ ? hash_of(value, stored->getType()) : "0");
    const std::string action =
        std::move(edits_).applied_to(scope_.unit, scope_.unit.extent_of(call_.getSourceRange()));
    const std::string condition =
        fmt::format("({} & __BH_ADDRESSING) || __bh_in_image({}, {}, __bh_pixel, __bh_size, {})", sampler_,
                    site(Role::kPixel), object_, count);
    return fmt::format("({{ {}{} }})", steps_, writer_.or_zero(condition, action, action, call_.getType()));
  }

 private:
  bool has_integers() const { return coordinates_->getType()->hasIntegerRepresentation(); }

  std::size_t site(Role role) const {
    return scope_.tables.site(&call_, role, [&] {
      return checks::Site{.place = scope_.unit.place_of(call_),
                          .is_write = is_write_,
                          .memory = "image",
                          .name = role == Role::kRace ? "" : name_};
    });
  }

  // Evaluates an argument before the checks, and has the call use its value.
  std::string take(const clang::Expr* argument, const std::string& type) {
    const std::string name = writer_.evaluate(argument, steps_, type);
    steps_ += use_of(argument, scope_);
    edits_.replace(scope_.unit.extent_of(argument->getSourceRange()), name);
    return name;
  }

  // Declares the pixel and the image's size, and returns how many coordinates they have.
  std::size_t locate(const std::string& image, const std::string& place) {
    const std::vector<std::string> measures = measures_of(call_.getArg(0)->getType());
    std::array<std::string, 4> size{"1", "1", "1", "1"};
    std::array<std::string, 4> pixel{"0", "0", "0", "0"};
    for (std::size_t axis = 0; axis < measures.size(); ++axis) {
      size.at(axis) = fmt::format("(int){}({})", measures[axis], image);
      // A sampler always clamps the layer.
      if (!has_sampler_ || measures[axis] != "get_image_array_size")
        pixel.at(axis) = measures.size() == 1 ? place : fmt::format("{}.s{}", place, axis);
    }
    steps_ += fmt::format("int4 __bh_size = (int4)({}), __bh_pixel = ", fmt::join(size, ", "));
    steps_ += has_integers() ? fmt::format("(int4)({}); ", fmt::join(pixel, ", "))
                             : fmt::format("__bh_pixel_at((float4)({}), __bh_size, {}); ",
                                           fmt::join(pixel, ", "), sampler_);
    return measures.size();
  }

  const clang::CallExpr& call_;
  BodyWriter& writer_;
  const FunctionScope& scope_;
  const std::string name_;
  const bool is_write_;
  const bool has_sampler_;
  const clang::Expr* const coordinates_;
  const std::string object_;
  const std::string sampler_;
  std::string steps_;
  Edits edits_;
};

}  // namespace

std::string hidden_number_of(const clang::Expr* value, const clang::ASTContext& context) {
  // It clamps, and suits any call.
  constexpr int kHarmlessSampler = 2;
  const clang::VarDecl* variable = variable_named_by(value);
  if (const auto* parameter = llvm::dyn_cast_or_null<clang::ParmVarDecl>(variable))
    return HiddenVariables::of_parameter(parameter->getFunctionScopeIndex(), false).object;
  if (value->getType()->isImageType()) return std::to_string(checks::Object::kUnknown);
  if (variable != nullptr && variable->hasInit() && variable_named_by(variable->getInit()) != variable)
    return hidden_number_of(variable->getInit(), context);
  const clang::Expr* bits = value->IgnoreParenCasts();
  return std::to_string(bits->getType()->isIntegerType()
                            ? constant_value(bits, context).value_or(kHarmlessSampler)
                            : kHarmlessSampler);
}

std::optional<std::string> checked_image_call(const clang::CallExpr& call, BodyWriter& writer) {
  const std::string name = callee_name(call);
  const bool is_write = name.starts_with("write_image");
  if ((!is_write && !name.starts_with("read_image")) || call.getNumArgs() < 2 ||
      !call.getArg(0)->getType()->isImageType())
    return std::nullopt;
  // Further arguments choose a level of detail or a sample.
  if (call.getNumArgs() != (is_write || call.getArg(1)->getType()->isSamplerT() ? 3 : 2)) return std::nullopt;
  return ImageCall(call, writer).write();
}

}  // namespace bulkhead::frontend
