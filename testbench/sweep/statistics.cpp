#include "testbench/sweep/statistics.h"

#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace rnicsim::testbench::sweep {

Estimate estimate(const std::vector<double>& samples) {
  const auto count = static_cast<double>(samples.size());
  // From the first sample, so that equal samples give exactly their value and no spread.
  double shift = 0;
  for (const double sample : samples) shift += (sample - samples.front()) / count;
  const double mean = samples.front() + shift;
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  if (squares == 0) return {mean, 0};
  const double t = quantile(boost::math::students_t(count - 1), 0.975);
  return {mean, t * std::sqrt(squares / (count - 1) / count)};
}

std::vector<Summary> summarise(const PointResult& point) {
  std::vector<Summary> all;
  if (!point.error().empty()) return all;
  for (const Measurement& first : point.runs.at(0).measurements) {
    const bool same_flow = !all.empty() && all.back().flow == first.flow;
    Summary summary{&point, first.flow, same_flow ? all.back().size_index + 1 : 0};
    for (const auto& [name, value] : first.metrics) {
      std::vector<double> samples;
      samples.reserve(point.runs.size());
      for (const Run& run : point.runs)
        samples.push_back(run.measurements.at(all.size()).metrics.at(name));
      summary.metrics[name] = estimate(samples);
    }
    all.push_back(std::move(summary));
  }
  return all;
}

}  // namespace rnicsim::testbench::sweep
