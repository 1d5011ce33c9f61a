#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/control/bring_up.h"
#include "model/dcqcn/dcqcn.h"
#include "model/protocol/rnic_cc.h"

namespace rnicsim {

/// The hardware behind the CC_* registers. It shows the firmware each call that an algorithm would
/// get, and paces the packets at the rate that the firmware answers.
class FirmwareCongestion final : private Dcqcn::Delegate {
 public:
  FirmwareCongestion(BringUp& bring_up, Dcqcn& block)
      : bring_up_(bring_up), registers_(bring_up.registers()), block_(block) {}

  /// CC_CONTROL.LOAD
  void load();
  /// CC_ANSWER.DONE
  void answer();
  /// Forgets the event that is shown.
  void drop();

 private:
  std::optional<protocol::FlowResult> handle(std::uint32_t qpn, const protocol::FlowEvent& event,
                                             protocol::FlowState& state) override;
  [[nodiscard]] bool shows_send(const protocol::FlowEvent& event,
                                const protocol::FlowState& state) const;
  void call(const rnic_cc_event& event, rnic_cc_flow& flow);
  void show(const rnic_cc_event& event, const rnic_cc_flow& flow);

  BringUp& bring_up_;
  RegisterFile& registers_;
  Dcqcn& block_;
  std::uint32_t wants_ = 0;
  std::uint32_t log_send_period_ = 0;

  // An event may make two calls. It is served again after each answer, until all have theirs.
  std::vector<rnic_cc_flow> answers_;
  std::size_t calls_ = 0;
};

}  // namespace rnicsim
