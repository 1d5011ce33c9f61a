// The untimed golden model of one module: what may come out, given what went in. Plain C++.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl {

struct Difference {
  std::string field;
  std::string expected;
  std::string actual;
};

class Predictor {
 public:
  /// Outputs that must come, in this order within each interface. None is of a judged interface.
  using Expected = std::vector<Transaction>;

  virtual ~Predictor() = default;

  /// An input that the design has taken whole. Appends what follows from it.
  virtual void input(const Transaction& taken, Expected& expected) = 0;
  /// An output of a judged interface. Says what is wrong with it, or appends what follows from it.
  virtual std::optional<Difference> judge(const Transaction& /*output*/, Expected& /*expected*/) {
    return {};
  }
  /// What the design still owes on judged interfaces, in words; empty if nothing.
  [[nodiscard]] virtual std::string owed() const { return {}; }
};

/// One top module of the reference RTL, as far as it can be described without time.
struct ModuleRules {
  std::string_view name;   ///< "icrc_insert"
  std::string_view block;  ///< "icrc"
  Geometry geometry;       ///< that of the default profile
  Edge (*edge)(const Geometry&) = nullptr;
  std::unique_ptr<Predictor> (*predictor)(const Geometry&) = nullptr;
};

}  // namespace rnicsim::rtl
