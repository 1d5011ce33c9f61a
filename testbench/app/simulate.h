// What the commands that simulate share.
#pragma once

#include <optional>
#include <string>

#include "testbench/app/command.h"
#include "testbench/app/firmware_tools.h"
#include "testbench/app/guests.h"
#include "testbench/app/insights.h"
#include "testbench/app/tables.h"

namespace rnicsim::app {

/// The common flags. A path that is empty was not given.
struct Request {
  testbench::Overrides overrides{.check = false};
  std::optional<std::string> rtl;
  std::string rtl_dir;
  std::string pcap;
  std::string wave;
  std::string json;
  std::string record;  ///< "MODULE=FILE"
  bool diagnosis = true;
  Guests* guests = nullptr;
  InsightRequest insights;
  FirmwareRequest firmware;
};

void add_simulation_flags(Command& command, Request& request);

/// Runs the scenario, prints its results and writes its files. Returns the exit status.
int simulate(const testbench::Scenario& scenario, const Request& request,
             ResultTables::Style style);

}  // namespace rnicsim::app
