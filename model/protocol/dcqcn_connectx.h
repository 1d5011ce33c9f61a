// DCQCN as ConnectX cards are described to run it: a CNP only sets flags, which two periodic timers
// act on, and alpha has 10 bits. Like the paper's variant, it catches up from timestamps.
#pragma once

#include <cstdint>

#include "model/protocol/dcqcn.h"

namespace rnicsim::protocol {

/// The knobs that the paper does not have, under Linux's names.
struct ConnectxConfig {
  uint32_t gd = 11;           ///< a cut takes alpha / 2^gd of the rate, alpha counting 1/1024
  uint32_t min_dec_fac = 50;  ///< per cent of the rate that a cut leaves at least
  uint32_t rate_to_set_on_first_cnp = 0;  ///< 0: the highest
  uint32_t max_rate = 0;                  ///< at which the limiter lets go; 0: the line rate
  bool clamp_tgt_rate = false;
  bool clamp_tgt_rate_after_time_inc = true;
};

struct ConnectxState {
  uint32_t current_rate = 0;  ///< 0 until the first CNP, and once the limiter has let go
  uint32_t send_fraction = 0;
  uint64_t send_at = 0;
  uint64_t notify_at = 0;
  uint32_t target_rate = 0;
  uint32_t bytes = 0;
  uint64_t alpha_at = 0;  ///< these three are each timer's next tick
  uint64_t monitor_at = 0;
  uint64_t increase_at = 0;  ///< 0 before the first cut
  uint16_t alpha = 0;
  uint16_t timer_stage = 0;  ///< stops once it is above F
  uint8_t byte_stage = 0;    ///< stops at 1
  uint8_t alpha_flag = 0;
  uint16_t cut_flag = 0;
};

class ConnectxRules final : public CongestionController {
 public:
  /// `common.cut_interval` is the period of the timer that cuts.
  ConnectxRules(const DcqcnConfig& common, const ConnectxConfig& own);

  FlowResult handle(const FlowEvent& event, FlowState& state) const override;

 private:
  void on_cnp(ConnectxState& flow, uint64_t now) const;
  uint32_t on_send(ConnectxState& flow, uint64_t now, uint32_t wire_bytes) const;
  uint32_t catch_up(ConnectxState& flow, uint64_t now) const;
  uint32_t run_timers(ConnectxState& flow, uint64_t until) const;
  uint32_t increase(ConnectxState& flow, uint64_t count, bool by_timer) const;
  void cut(ConnectxState& flow) const;
  bool release_if_recovered(ConnectxState& flow) const;

  DcqcnConfig common_;
  ConnectxConfig own_;
  Pacer pacer_;
  uint32_t ceiling_;
  uint32_t keep_;  ///< 1 - g, in 1/1024
  uint64_t monitor_period_;
};

}  // namespace rnicsim::protocol
