// How a design sees the transactions of one golden interface: which bytes are on its stream, and
// which fields on its parallel ports.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rtl-bridge/binding/binding.h"
#include "rtl-bridge/binding/expression.h"
#include "rtl-bridge/edge/predictor.h"

namespace rnicsim::rtl {

/// One transaction in the design's terms.
struct Seen {
  std::vector<std::uint8_t> bytes;    ///< of the stream, or of a record that is one packed port
  std::vector<std::uint64_t> values;  ///< one for each of View::terms()
  bool bad = false;
  sim::Cycle first = 0;
  sim::Cycle last = 0;
  std::vector<sim::Cycle> beats;  ///< when each beat of an output was transferred
  sim::Cycle values_at = 0;
};

struct Mismatch {
  Difference difference;
  sim::Cycle cycle = 0;
};

using Counts = std::map<std::string, std::uint64_t>;

class View {
 public:
  /// `beat_bytes` is the width of the design's stream. Throws InputError.
  View(const Interface& interface, const InterfaceBinding& binding, std::uint32_t beat_bytes);

  /// Adds the terms of one port, and returns their widths, lowest first. Throws InputError.
  std::vector<std::uint32_t> add_port(const Assignment& assignment, std::uint32_t bits);
  /// Makes accepts() refuse the inputs that `rule` refuses.
  void enforce(std::function<bool(const Transaction&)> rule) { within_limits_ = std::move(rule); }

  [[nodiscard]] const Interface& interface() const { return interface_; }
  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  /// Whether its stream has the golden block's bytes, no more and no fewer.
  [[nodiscard]] bool whole() const;
  [[nodiscard]] bool waives() const { return !waived_.empty() || waives_bad_packets_; }
  /// The fields of a record that no port carries.
  [[nodiscard]] std::vector<std::string> unmapped_fields() const;

  /// Whether accepts() can be false.
  [[nodiscard]] bool selective() const;
  /// Whether the design can be given this input.
  [[nodiscard]] bool accepts(const Transaction& input) const;
  /// Changes an input into what the design takes it for.
  void assume(Transaction& input, Counts& waived) const;
  /// Whether the design leaves this output out.
  [[nodiscard]] bool omits(const Transaction& output) const;

  void project(const Transaction& golden, Seen& seen) const;
  /// Overwrites all of `golden` that `seen` tells.
  void restore(const Seen& seen, Transaction& golden) const;
  /// If they agree, `expected` takes on the design's choice in each waived field.
  std::optional<Mismatch> compare(Transaction& expected, const Seen& actual, Counts& waived) const;

 private:
  /// The bytes of a golden packet that the design's stream has, and what it has around them.
  struct Cut {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::uint32_t before = 0;
    bool adds_icrc = false;
    bool adds_fcs = false;
  };

  [[nodiscard]] std::optional<Cut> cut(const Transaction& golden) const;
  [[nodiscard]] std::uint32_t start_in(const Layers& layers) const;
  void project_bytes(const Transaction& golden, std::vector<std::uint8_t>& bytes) const;
  void restore_bytes(const Seen& seen, Transaction& golden) const;
  [[nodiscard]] std::optional<Mismatch> differ(const Transaction& expected,
                                               const Seen& actual) const;
  [[nodiscard]] std::optional<Mismatch> differ_in_packet(const Transaction& expected,
                                                         const Seen& actual) const;
  [[nodiscard]] Difference differ_in_byte(const Transaction& expected, std::uint32_t offset,
                                          std::uint8_t wanted, std::uint8_t got) const;
  [[nodiscard]] std::string name_of(const Transaction& expected, std::uint32_t offset) const;

  const Interface& interface_;
  const InterfaceBinding& binding_;
  std::uint32_t beat_bytes_;
  bool packets_;
  bool has_data_;
  bool full_beats_;  ///< its stream cannot say that a beat is short
  bool has_bad_;
  std::vector<Field> fields_;
  std::vector<Term> terms_;
  std::vector<Field> waived_;
  bool waives_bad_packets_ = false;
  std::vector<std::pair<Field, std::uint64_t>> assumed_;
  std::optional<Condition> absent_if_;
  std::function<bool(const Transaction&)> within_limits_;
  mutable std::vector<std::uint8_t> scratch_;
};

std::string hex(std::uint64_t value);

}  // namespace rnicsim::rtl
