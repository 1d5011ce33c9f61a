// What a Design and a Dut are made of.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "rtl-bridge/dut.h"
#include "rtl-bridge/pins/instance.h"
#include "rtl-bridge/pins/transactor.h"
#include "rtl-bridge/waveform.h"

namespace rnicsim::rtl {

class RtlBlock;

struct Design::Built {
  const ModuleKit& kit;
  Geometry geometry;
  Edge edge;
  Binding binding;
  ModuleLibrary library;
  /// A packet stage has no state between packets, and makes one output of each input.
  bool packet_stage = false;
  std::vector<std::string> notes;
};

struct Dut::State {
  State(Dut& owner, const Design& chosen, std::string name, const DutOptions& settings);

  /// Counts the failure, and dates it in the run's cycles.
  [[noreturn]] void rethrow(const RtlFailure& failure);

  Dut& dut;
  Design design;
  std::string subject;
  DutOptions options;
  Instance instance;
  std::optional<Waveform> own_waveform;
  Waveform* waveform = nullptr;
  std::size_t track = 0;

  Tally tally;
  BlockTotals totals;
  RtlBlock* block = nullptr;
  sim::Cycle origin = 0;
};

}  // namespace rnicsim::rtl
