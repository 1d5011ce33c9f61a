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
  /// No input answers a choice that the design made, such as a tag. So the cycle-accurate model
  /// can be given the same inputs, whatever the design's timing.
  bool open_loop = false;
  std::vector<std::string> notes;

  /// Whether that model, and not the predictor, says what comes out of an interface.
  [[nodiscard]] bool from_model(std::uint32_t index) const {
    const Interface& interface = edge.interfaces[index];
    return open_loop && interface.judged && !binding.interfaces[index].can_be_judged(interface);
  }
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
