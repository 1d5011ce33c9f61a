#pragma once

#include <deque>
#include <map>
#include <vector>

#include "model/mac/wire.h"
#include "model/sim/block.h"
#include "testbench/fabric/carrier.h"
#include "testbench/fabric/fault.h"
#include "testbench/fabric/link_params.h"

namespace rnicsim::testbench {

/// One direction of a link: a fixed delay, and the faults of LinkParams and of scripts. It dates
/// each delivery as the frame is sent, and wakes only to release a frame that it held back.
class LinkDirection final : public sim::Block, public FrameSink {
 public:
  /// `sender` is the number by which scripts name this direction.
  LinkDirection(const sc_core::sc_module_name& name, const Carrier& carrier,
                const LinkParams& params, unsigned sender, FrameSink& far_end);

  void add_script(ScriptedFault& fault) {
    scripts_.push_back({&fault});
    faultless_ = false;
  }
  void receive(Frame frame) override;

 private:
  /// Each has a sequence of its own, so turning one on does not change another's draws.
  class Hazard {
   public:
    Hazard(sim::Block& block, double probability, const char* name, const char* meaning)
        : probability_(probability), random_(block.random(name)), count_(block, name, meaning) {}
    bool drawn() { return random_.chance(probability_); }
    void count() { ++count_; }
    bool strikes(bool scripted = false) {
      const bool hit = drawn() || scripted;
      if (hit) count();
      return hit;
    }

   private:
    sim::Probability probability_;
    sim::Random random_;
    sim::Counter count_;
  };
  struct Script {
    ScriptedFault* fault = nullptr;
    std::uint64_t matched = 0;
  };
  /// What the scripts want done to one frame.
  struct Orders {
    unsigned actions = 0;
    sim::Time delay = 0;

    static unsigned bit(FaultAction action) { return 1U << static_cast<unsigned>(action); }
    [[nodiscard]] bool has(FaultAction action) const { return (actions & bit(action)) != 0; }
  };

  Orders run_scripts(const Frame& frame);
  void damage(Frame& frame, const Orders& orders);
  void carry_data(Frame&& frame, const Orders& orders);
  void mark(Frame& frame);
  void flip_bit(Frame& frame, std::uint32_t from, std::uint32_t to);
  void corrupt_before_fcs(Frame& frame);
  void deliver(Frame&& frame);
  /// Delivers a frame as if it had been sent between now and `last_bit`.
  void release(Frame frame, sim::Time last_bit);
  void release_overtaken(sim::Time last_bit);
  void step() override;
  void report(sim::Report& report) const override;

  const Carrier& carrier_;
  unsigned sender_;
  bool faultless_;
  FrameSink& far_end_;
  sim::Time delay_;
  sim::Cycle hold_cycles_;
  sim::Time last_delivery_ = 0;
  std::vector<Script> scripts_;
  std::vector<Frame> held_;  // to be overtaken
  sim::Cycle held_until_ = sim::kNever;
  std::multimap<sim::Cycle, Frame> delayed_;
  sim::Random bit_choice_ = random("bit");

  sim::Counter frames_{*this, "frames", "frames that entered this direction of the link"};
  sim::Counter lost_down_{*this, "lost_while_down", "frames that met a link that was down"};
  sim::Counter delays_{*this, "delayed", "frames that a script delayed"};
  Hazard loss_;
  Hazard corruption_;
  Hazard hidden_corruption_;
  Hazard duplication_;
  Hazard reordering_;
  Hazard marking_;
};

/// A full-duplex cable, with its PHYs, between two ports such as MACs. See docs/blocks/link.md.
class Link final : public sc_core::sc_module {
 public:
  /// Connects `a` and `b`, which scripts call 0 and 1. The counters are "<name>.a_to_b.*" and
  /// "<name>.b_to_a.*".
  Link(const sc_core::sc_module_name& name, sim::Wheel& wheel, const LinkParams& params,
       WirePort& a, WirePort& b);

  /// Acts on what is sent from now on, and `start` counts from now. The result is kept up to date
  /// for as long as the link lives. Throws sim::InputError if `spec` is not valid.
  const ScriptedFault& add_fault(const FaultSpec& spec);
  /// The same for a fault that is valid, and that the caller keeps. `start` counts from `origin`.
  void arm(ScriptedFault& fault, sim::Time origin);
  /// Calls off the outages that have not begun.
  void cancel_outages() { carrier_.cancel_outages(); }

 private:
  sim::Clock nanoseconds_;
  std::deque<ScriptedFault> faults_;
  Carrier carrier_;
  LinkDirection a_to_b_;
  LinkDirection b_to_a_;
};

}  // namespace rnicsim::testbench
