#pragma once

#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "rtl-bridge/edge/predictor.h"
#include "rtl-bridge/scoreboard/verdict.h"

namespace rnicsim::scoreboard {

/// Holds one module's outputs against its untimed predictor. An output may be told before the input
/// that explains it has ended, as happens in a cut-through design: it then waits.
class BlockScoreboard {
 public:
  /// With `per_qp`, order counts only among the records of one QP.
  BlockScoreboard(const rtl::ModuleRules& rules, const rtl::Geometry& geometry, bool per_qp,
                  Verdict& verdict);

  [[nodiscard]] const rtl::Edge& edge() const { return edge_; }
  /// Throws BadCall, listing those that exist.
  [[nodiscard]] std::uint32_t interface(std::string_view name) const;

  void input(const rtl::Transaction& taken);
  void output(rtl::Transaction given);
  /// The outputs that are predicted and have not come, for a bench that compares by itself.
  std::deque<rtl::Transaction>& predicted(std::uint32_t interface);
  /// Forgets what is in flight, as the design does.
  void reset();
  void finish();

 private:
  struct Output {
    rtl::Transaction transaction;
    std::uint64_t number = 0;
  };
  struct Lane {
    std::deque<rtl::Transaction> predicted;
    std::deque<Output> waiting;
    std::uint64_t outputs = 0;
  };

  void require(const rtl::Transaction& transaction, rtl::Interface::Direction direction) const;
  void expect(rtl::Predictor::Expected& expected);
  void match(std::uint32_t interface);
  void compare(const rtl::Transaction& expected, const Output& output);

  const rtl::ModuleRules& rules_;
  rtl::Geometry geometry_;
  bool per_qp_;
  Verdict& verdict_;
  rtl::Edge edge_;
  std::unique_ptr<rtl::Predictor> predictor_;
  std::vector<Lane> lanes_;
};

}  // namespace rnicsim::scoreboard
