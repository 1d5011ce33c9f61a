#pragma once

#include <map>
#include <string>
#include <vector>

#include "testbench/sweep/results.h"

namespace rnicsim::testbench::sweep {

struct Estimate {
  double mean = 0;
  double ci95 = 0;  ///< half the width of Student's interval; 0 for one sample
};

Estimate estimate(const std::vector<double>& samples);

/// One flow at one size of one point, over its seeds.
struct Summary {
  const PointResult* point = nullptr;
  std::string flow;
  std::size_t size_index = 0;  ///< among the sizes of its flow
  std::map<std::string, Estimate> metrics;
};

/// Empty if a run has failed.
std::vector<Summary> summarise(const PointResult& point);

}  // namespace rnicsim::testbench::sweep
