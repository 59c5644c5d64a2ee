#pragma once

#include <string>
#include <vector>

namespace bulkhead::bench {

// One value from each run, on either side.
struct Figure {
  std::string name;
  std::string unit;
  std::vector<double> baseline;
  std::vector<double> bulkhead;
  int unprotected_runs = 0;  // Those in which Bulkhead said that it had given protection up.
};

// `against` names the baseline.
std::string table_heading(const std::string& against);
std::string table_row(const Figure& figure);
// The geometric mean and the worst of their ratios; empty if there are none.
std::string summary_of_programs(const std::vector<Figure>& figures);
std::string to_json(const std::string& device, const std::vector<std::string>& flags,
                    const std::string& against, const std::vector<Figure>& figures);

}  // namespace bulkhead::bench
