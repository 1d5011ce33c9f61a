#pragma once

#include <deque>

#include "model/registers/port_tables.h"
#include "model/transmit/send_engine.h"

namespace rnicsim {

/// The send engines: the requester's sending half, and the responder's answers that carry data.
/// See docs/blocks/transmit.md.
class Transmitter : public sim::Block {
 public:
  struct Ports {
    Scheduler& scheduler;
    WqeFetcher& fetcher;
    ContextCache& contexts;
    ContextCache& read_tables;
    ContextCache& sent_wqes;
    Translation& translation;

    pcie::DmaChannel& payload;
    pcie::DmaChannel& received_payload;  // for fences only
    Dcqcn& dcqcn;
    TransmitQueue& queue;
  };

  static std::uint32_t engine_count(const TransmitParams& params) {
    return Scheduler::kPriorities + params.engines;
  }

  Transmitter(const sc_core::sc_module_name& name, sim::Clock& clock, const TransmitParams& params,
              const Ports& ports)
      : Block(name, clock, sim::Phase::kTransmit), params_(params), ports_(ports) {
    ports.scheduler.set_weights(ports.queue.weights());
    for (std::uint32_t number = 0; number < engine_count(params); ++number) {
      ports.scheduler.add_engine(engines_.emplace_back(*this, number));
    }
  }

  void connect(const PortTables& port) { port_ = &port; }

  [[nodiscard]] const std::deque<SendEngine>& engines() const { return engines_; }

  /// Fires with the QP whose context an engine has got, at the start of a turn.
  sim::Probe<std::uint32_t> on_context;
  /// Fires when an engine begins the first packet of a WQE, also if it is sent again.
  sim::Probe<const rnic_qp_context&, const protocol::SendWqe&, const protocol::PacketHeaders&>
      on_message;

 private:
  friend class SendEngine;

  TransmitParams params_;
  Ports ports_;
  const PortTables* port_ = nullptr;
  std::deque<SendEngine> engines_;

  sim::Counter requests_{*this, "request_packets", "request packets queued"};
  sim::Counter resent_{*this, "resent_packets", "those that had been sent before"};
  sim::Counter responses_{*this, "response_packets", "READ response packets queued"};
  sim::Counter resent_responses_{*this, "resent_responses",
                                 "those that selective recovery repeated"};
  sim::Counter inline_wqes_{*this, "inline_wqes", "WQEs that carried their own data"};
  sim::Counter bad_wqes_{*this, "bad_wqes", "WQEs that were malformed or not supported"};
  sim::Counter blocked_{*this, "blocked",
                        "times that a fence, a window or the READ limit held a queue"};
  sim::Counter paced_{*this, "paced_turns", "turns that the rate limiter ended"};
};

}  // namespace rnicsim
