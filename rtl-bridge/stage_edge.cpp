#include "rtl-bridge/stage_edge.h"

namespace rnicsim::rtl {

StageEdge::StageEdge(const sc_core::sc_module_name& name, sim::Clock& clock,
                     const ModuleKit& module, const sim::StreamBase& like)
    : Block(name, clock),
      streams_(*this, module.rules().edge(module.rules().geometry), 1,
               [&like](const Interface& /*interface*/) { return like.config(); }) {}

template <class T>
void StageEdge::follow_writes(sim::ItemStream<T>& typed, RecordStream& records) {
  records.connect_writer(*this);
  record_.resize(layout_of<T>().bytes());
  typed.on_write.listen([this, &records](sim::Cycle cycle, const T& value) {
    pack(value, record_.data());
    records.write(cycle, record_);
  });
}

StageEdge::StageEdge(const sc_core::sc_module_name& name, sim::Clock& clock,
                     const ModuleKit& module, bool replaced, const Builder::Ports& ports)
    : StageEdge(name, clock, module, ports.headers) {
  streams_.use("payload", ports.payload);
  streams_.use("frames", ports.frames);
  RecordStream& records = streams_.records("headers");
  auto& typed = ports.headers;
  follow_writes(typed, records);
  if (replaced) {
    typed.connect_reader(*this);
    records.on_take.listen([&typed](sim::Run run) { typed.take(run.first); });
  } else {
    records.connect_reader(*this);
    typed.on_take.listen([&records](sim::Run run) { records.take(run.first); });
  }
}

StageEdge::StageEdge(const sc_core::sc_module_name& name, sim::Clock& clock,
                     const ModuleKit& module, bool replaced, const Parser::Ports& ports)
    : StageEdge(name, clock, module, ports.headers) {
  streams_.use("frames", ports.frames);
  streams_.use("payload", ports.payload);
  RecordStream& records = streams_.records("headers");
  auto& typed = ports.headers;
  records.connect_reader(*this);
  typed.on_take.listen([&records](sim::Run run) { records.take(run.first); });
  if (!replaced) {
    follow_writes(typed, records);
    return;
  }
  typed.connect_writer(*this);
  records.on_write.listen([&typed](sim::Cycle cycle, const Record& record) {
    ParsedFrame frame;
    unpack(record.data(), frame);
    typed.write(cycle, frame);
  });
}

}  // namespace rnicsim::rtl
