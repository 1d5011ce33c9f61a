// What a sweep is to run. See docs/sweeps.md. Every function throws sim::InputError with the place.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "testbench/scenario/scenario.h"

namespace rnicsim::testbench::sweep {

inline constexpr std::uint64_t kMostRuns = 100'000;

/// The values that set one point apart from the scenario. A key is a parameter, a key of every
/// flow, "flow.NAME.KEY", "profile" or "seed".
using Point = std::vector<Entry>;

/// What the command line says, which wins over the file.
struct Changes {
  Overrides overrides;
  std::vector<std::string> axes;  ///< "KEY=A,B,C"
  std::optional<std::uint64_t> seeds;
};

struct Plan {
  std::string name;
  std::string description;
  ScenarioFile base;
  Point fixed;  ///< what holds at every point, unless that says otherwise
  std::vector<Point> points;
  std::uint64_t seeds = 3;
  std::vector<std::string> files;  ///< all that it, or any of its points, is read from
};

/// `name` is a bundled sweep, a sweep file in TOML or CSV, or a scenario.
Plan load_plan(const std::string& name, const Changes& changes);

/// Seed number `seed` of a point, counted from 0.
Scenario scenario_at(const Plan& plan, const Point& point, std::uint64_t seed);
/// The same before it is built.
ScenarioFile file_at(const Plan& plan, const Point& point);

/// Gives `point` this value for the entry's key, in place of any that it had.
void assign(Point& point, const Entry& entry);

}  // namespace rnicsim::testbench::sweep
