// The edge of a packet stage in a NIC, whose descriptors travel as structs rather than records.
#pragma once

#include <memory>

#include "model/nic/block_factory.h"
#include "rtl-bridge/kits/kit.h"
#include "rtl-bridge/predictors/header_layout.h"

namespace rnicsim::rtl {

class StageEdge final : public sim::Block {
 public:
  /// If `replaced`, what is put on streams() takes the stage's place. If not, the model stays on
  /// its own ports, and streams() shows what happens there. Neither costs a cycle.
  StageEdge(const sc_core::sc_module_name& name, sim::Clock& clock, const ModuleKit& module,
            bool replaced, const Builder::Ports& ports);
  StageEdge(const sc_core::sc_module_name& name, sim::Clock& clock, const ModuleKit& module,
            bool replaced, const Parser::Ports& ports);
  /// For both ICRC modules.
  template <class Ports>
  StageEdge(const sc_core::sc_module_name& name, sim::Clock& clock, const ModuleKit& module,
            bool /*replaced*/, const Ports& ports)
      : StageEdge(name, clock, module, ports.in) {
    streams_.use("in", ports.in);
    streams_.use("out", ports.out);
  }

  [[nodiscard]] EdgeStreams& streams() { return streams_; }
  void keep(std::unique_ptr<sim::Block> stage) { stage_ = std::move(stage); }

 private:
  /// Its streams of records are like `like`.
  StageEdge(const sc_core::sc_module_name& name, sim::Clock& clock, const ModuleKit& module,
            const sim::StreamBase& like);

  template <class T>
  void follow_writes(sim::ItemStream<T>& typed, RecordStream& records);

  EdgeStreams streams_;
  Record record_;
  std::unique_ptr<sim::Block> stage_;
};

}  // namespace rnicsim::rtl
