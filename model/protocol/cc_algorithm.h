// Runs an algorithm that is written against rnic_cc.h, and does the rest for it: its start, the
// notification point and the rate limiter.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "model/protocol/congestion.h"
#include "model/protocol/rnic_cc.h"

namespace rnicsim::protocol {

struct AlgorithmState {
  uint32_t rate = 0;
  uint32_t send_fraction = 0;
  uint64_t send_at = 0;
  uint64_t notify_at = 0;
  uint32_t window = 0;  ///< 0 until the flow has started
  std::array<uint32_t, RNIC_CC_STATE_WORDS> own{};
};

struct AlgorithmConfig {
  uint32_t wants = 0;
  std::function<void(const rnic_cc_event&, rnic_cc_flow&)> on_event;
  std::array<uint64_t, RNIC_CC_PARAMETERS> parameters{};
  uint64_t ticks_per_second = 0;
  uint32_t line_rate = 0;
  uint32_t steps = 1;  ///< that an event takes
  uint64_t cnp_interval = 0;
  Pacer pacer;
};

class AlgorithmController final : public CongestionController {
 public:
  explicit AlgorithmController(AlgorithmConfig config) : config_(std::move(config)) {}

  FlowResult handle(const FlowEvent& event, FlowState& state) const override;

 private:
  void call(rnic_cc_kind kind, const FlowEvent& event, AlgorithmState& flow) const;
  uint64_t nanoseconds(uint64_t ticks) const;

  AlgorithmConfig config_;
};

}  // namespace rnicsim::protocol
