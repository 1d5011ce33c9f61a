// The pin adapter: a Verilated module on the streams of the block that it replaces. It clocks the
// module in every cycle in which something can happen, and sleeps while the module is idle.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/sim/block.h"
#include "rtl-bridge/dut_state.h"
#include "rtl-bridge/pins/exchange.h"
#include "rtl-bridge/pins/lockstep.h"

namespace rnicsim::rtl {

class RtlBlock final : public sim::Block {
 public:
  /// Reference RTL that is busy for this many cycles without a transfer hangs.
  static constexpr sim::Cycle kHangCycles = kReferenceHangCycles;

  /// Throws InputError for a comparison that the design's ports do not allow.
  RtlBlock(const sc_core::sc_module_name& name, sim::Clock& clock, Dut::State& state,
           EdgeStreams& streams);
  ~RtlBlock() override;

  /// Apart from the constructor, so that the model is not named as a part of this block.
  void make_model(const MakeGolden& golden);
  /// It leaves the RTL alone from now on.
  void detach();
  /// Throws RtlFailure for a transfer or an output that is still to come.
  void check_nothing_owed() const;

 private:
  using Transactors = std::vector<std::unique_ptr<Transactor>>;
  struct Domain {
    Transactors transactors;
    std::uint64_t hertz = 0;
    std::uint64_t phase = 0;
  };

  // In rtl_block_wiring.cpp.
  [[nodiscard]] bool wants_lockstep() const;
  [[nodiscard]] bool wants_model(std::uint32_t index) const;
  void make_shadows(bool lockstep);
  void make_exchange();
  void join_lockstep(std::uint32_t index);
  void count_input(std::uint32_t index);
  void join_exchange(std::uint32_t index);
  void feed_shadow(const Transaction& input);
  void drain_shadow(std::uint32_t index);
  [[nodiscard]] ByteNamer namer_for(std::uint32_t index);
  void announce(const Transaction& transaction);

  void step() override;
  void report(sim::Report& report) const override;
  std::uint32_t tick(std::size_t domain, sim::Cycle cycle);
  std::uint32_t tick_other_clocks(sim::Cycle cycle);
  /// After a cycle with no transfer.
  void rest(sim::Cycle cycle);
  [[nodiscard]] bool has_work_left() const;
  [[noreturn]] void fail_as_hung(sim::Cycle cycle) const;

  Dut::State* state_;
  Instance& instance_;
  const Binding& binding_;
  EdgeStreams& streams_;
  std::optional<EdgeStreams> shadows_;
  std::vector<std::unique_ptr<sim::ByteStream>> odd_shadows_;  // of another width than the rest
  std::vector<std::uint32_t> unread_shadows_;
  bool feeds_shadows_ = false;  // with whole inputs, once the RTL has taken them
  std::optional<Exchange> exchange_;
  Allowance allowance_;
  std::vector<Domain> domains_;
  std::vector<const Transactor*> all_;
  std::uint64_t inputs_begun_ = 0;  // in lock-step, if there is an exchange too
  std::uint64_t inputs_ended_ = 0;
  std::unique_ptr<sim::Block> model_;

  bool was_reset_ = false;
  bool idle_ = true;
  sim::Cycle wake_ = sim::kNever;
  sim::Cycle still_cycles_ = 0;
  Transaction dated_;
};

/// What a module made now under `name` will be called.
std::string full_name(const std::string& name);

}  // namespace rnicsim::rtl
