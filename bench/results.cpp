#include "results.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <thread>

#include "cases.h"

namespace bulkhead::bench {
namespace {

constexpr const char* kColumns = "{:<32}{:>12}{:>7}{:>12}{:>7}{:>9}\n";

// The median distance from the median, as a share of it.
double spread(std::vector<double> values) {
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return middle == 0 ? 0 : median(values) / middle;
}

double ratio(const Figure& figure) { return median(figure.bulkhead) / median(figure.baseline); }

struct ProgramRatios {
  double geometric_mean = 0;
  double worst = 0;
};

std::optional<ProgramRatios> program_ratios(const std::vector<Figure>& figures) {
  std::vector<double> ratios;
  for (const Figure& figure : figures) {
    if (figure.name.ends_with("/run")) ratios.push_back(ratio(figure));
  }
  if (ratios.empty()) return std::nullopt;
  const double product = std::accumulate(ratios.begin(), ratios.end(), 1.0, std::multiplies());
  return {{std::pow(product, 1 / static_cast<double>(ratios.size())), std::ranges::max(ratios)}};
}

std::string quantity(double value, const std::string& unit) {
  if (unit == "bytes") return fmt::format("{:.1f} MiB", value / (1 << 20));
  if (unit != "s") return fmt::format("{:.3f} {}", value, unit);
  return value < 1e-3 ? fmt::format("{:.2f} us", value * 1e6) : fmt::format("{:.2f} ms", value * 1e3);
}

}  // namespace

std::string table_heading(const std::string& against) {
  return fmt::format(kColumns, "", against, "", "Bulkhead", "", "ratio");
}

std::string table_row(const Figure& figure) {
  const auto percent = [](const std::vector<double>& values) {
    return fmt::format("±{:.0f}%", spread(values) * 100);
  };
  return fmt::format(kColumns, figure.name, quantity(median(figure.baseline), figure.unit),
                     percent(figure.baseline), quantity(median(figure.bulkhead), figure.unit),
                     percent(figure.bulkhead), fmt::format("{:.3g}", ratio(figure)));
}

std::string summary_of_programs(const std::vector<Figure>& figures) {
  const auto ratios = program_ratios(figures);
  return ratios ? fmt::format("programs: geometric mean {:.3f}, worst {:.3f}\n", ratios->geometric_mean,
                              ratios->worst)
                : "";
}

std::string to_json(const std::string& device, const std::vector<std::string>& flags,
                    const std::string& against, const std::vector<Figure>& figures) {
  using Json = nlohmann::ordered_json;
  const auto side = [](const std::vector<double>& values) {
    return Json{{"median", median(values)}, {"spread", spread(values)}, {"runs", values}};
  };
  Json all{{"device", device}, {"cores", std::thread::hardware_concurrency()}, {"flags", flags}};
  for (const Figure& figure : figures) {
    all["figures"].push_back({{"name", figure.name},
                              {"unit", figure.unit},
                              {against, side(figure.baseline)},
                              {"bulkhead", side(figure.bulkhead)},
                              {"ratio", ratio(figure)},
                              {"unprotected_runs", figure.unprotected_runs}});
  }
  if (const auto ratios = program_ratios(figures))
    all["programs"] = {{"geometric_mean", ratios->geometric_mean}, {"worst", ratios->worst}};
  return all.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace bulkhead::bench
