// DCQCN as ConnectX cards are described to run it: a CNP only sets flags, which two periodic timers
// act on. Like the paper's variant, it catches up from timestamps.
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
  uint64_t increase_at = 0;       ///< 0 before the first cut
  uint32_t alpha = 0;             ///< before the tick at `alpha_at`
  uint32_t timer_stage : 29 = 0;  ///< stops once it is above F
  uint32_t byte_stage : 1 = 0;    ///< stops at 1
  uint32_t alpha_flag : 1 = 0;
  uint32_t cut_flag : 1 = 0;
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
  void update_alpha(ConnectxState& flow, uint64_t until) const;
  uint32_t run_timer(ConnectxState& flow, uint64_t until) const;
  uint32_t increase(ConnectxState& flow, uint64_t count, bool by_timer) const;
  void cut(ConnectxState& flow) const;
  bool release_if_recovered(ConnectxState& flow) const;

  DcqcnConfig common_;
  ConnectxConfig own_;
  Pacer pacer_;
  uint32_t ceiling_;

  uint64_t monitor_period_;
};

}  // namespace rnicsim::protocol
