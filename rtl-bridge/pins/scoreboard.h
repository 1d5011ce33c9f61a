// Holds a design's outputs against an untimed predictor: in order, in order per QP, or in order and
// within a latency window.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rtl-bridge/edge/predictor.h"
#include "rtl-bridge/pins/transactor.h"
#include "rtl-bridge/pins/wiring.h"

namespace rnicsim::rtl {

class Scoreboard {
 public:
  class Host {
   public:
    virtual ~Host() = default;
    /// A cut-through design answers before it has taken all of its input. Calls input() for one
    /// that is on offer and has not been told yet; false if there is none.
    virtual bool reveal_input() = 0;
    /// Whether such an input exists, but is not known in full yet.
    [[nodiscard]] virtual bool input_arriving() const = 0;
    /// An output that was right, or that the model supplies.
    virtual void pass(Transaction output) = 0;
  };

  /// With `checks` off, outputs pass as they are.
  Scoreboard(std::string subject, const Edge& edge, std::unique_ptr<Predictor> predictor,
             bool checks, Tally& tally, Host& host);

  /// For each output that the design has. One whose comparison is exact is checked elsewhere.
  void watch(std::uint32_t index, const Wiring& wiring, const Comparison& comparison);

  /// For a judged output that the design has only in part, or not at all: it is held against what
  /// model_output() is told instead.
  void follow_model(std::uint32_t index) { outputs_[index].follows_model = true; }
  void model_output(const Transaction& output);

  /// If `by_model`, the design did not get it, and the model supplies what follows from it.
  void input(const Transaction& taken, bool by_model);
  void output(std::uint32_t index, Seen seen);
  /// An output that was compared exactly.
  void exact_output(const Transaction& output);
  /// Matches what it can. Throws RtlFailure.
  void settle(sim::Cycle cycle) {
    while (std::exchange(unsettled_, false)) settle_all(cycle);
  }
  /// The bench has refused an output in this cycle, which so does not count as latency.
  void note_held(sim::Cycle cycle) { held_ += std::exchange(last_held_, cycle) != cycle ? 1 : 0; }

  /// The first output that the design has yet to deliver.
  [[nodiscard]] std::optional<RtlFailure::Details> owed() const;
  /// The same, cheaply.
  [[nodiscard]] bool owes() const;
  /// Throws RtlFailure for an output that is owed, or that nothing explains.
  void finish(sim::Cycle cycle) const;

 private:
  struct Moment {
    sim::Cycle cycle = 0;
    std::uint64_t held = 0;
  };
  struct Expected {
    Transaction transaction;
    Moment caused;
    bool supplied = false;
  };
  struct Output {
    const Interface* interface = nullptr;
    const View* view = nullptr;  ///< null if the design lacks it
    Comparison comparison;
    bool follows_model = false;
    std::optional<Field> key;  ///< for "in order per QP"
    std::optional<Seen> level;
    std::deque<Expected> expected;
    std::deque<Seen> seen;
    std::uint64_t count = 0;
    Moment previous;
  };
  /// Why the oldest output has not passed. More input may yet explain one that is not `final`.
  struct Objection {
    Mismatch mismatch;
    bool final = false;
  };

  void expect(sim::Cycle cycle, bool by_model);
  void settle_all(sim::Cycle cycle);
  void supply(Output& output, sim::Cycle cycle);
  std::optional<Objection> judge(Output& output);
  std::optional<Objection> match(Output& output);
  [[nodiscard]] std::size_t candidate(const Output& output) const;
  [[nodiscard]] std::optional<Mismatch> check_latency(const Output& output, Moment caused) const;
  void accept(Output& output, Transaction transaction);
  [[nodiscard]] Place place_of(const Output& output) const;

  std::string subject_;
  std::unique_ptr<Predictor> predictor_;
  bool checks_;
  Tally& tally_;
  Host& host_;
  std::vector<Output> outputs_;  // by interface
  Predictor::Expected fresh_;
  bool unsettled_ = false;
  mutable std::optional<bool> owes_;
  std::uint64_t held_ = 0;
  sim::Cycle last_held_ = sim::kNever;
};

}  // namespace rnicsim::rtl
