// What each open DMA request has read and written so far, whatever the TLPs that did it.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <span>

#include "rtl-bridge/predictors/dma_edge.h"

namespace rnicsim::rtl::dma {

using Verdict = std::optional<Difference>;
using Bytes = std::vector<std::uint8_t>;

/// One request. Both sides' bytes are compared as soon as both are known, in either order.
class Transfer {
 public:
  explicit Transfer(const Request& taken);

  /// Bytes that went into the design. Overlapping reads may bring several values for one byte.
  void supply(std::uint64_t offset, std::span<const std::uint8_t> bytes);
  /// The design has begun to put out a range. False if it is outside, or has been put out before.
  bool claim(std::uint64_t offset, std::uint64_t length);
  [[nodiscard]] bool can_claim(std::uint64_t offset, std::uint64_t length) const;
  /// The bytes of a claimed range.
  void deliver(std::uint64_t offset, std::span<const std::uint8_t> bytes);
  /// Compares what can be compared.
  Verdict compare();

  [[nodiscard]] bool all_claimed() const { return claimed_bytes_ == request.length; }
  /// True when nothing more is due.
  [[nodiscard]] bool finished() const;
  /// No bytes will come for a claimed range.
  void waive(std::uint64_t length) { due_bytes_ -= length; }
  [[nodiscard]] std::string name() const;

  Request request;
  std::uint64_t asked_bytes = 0;  ///< of a write: fetched, or supplied unasked
  bool may_fail = false;
  bool has_status = false;
  bool failed = false;
  bool refused = false;  ///< it failed before all its TLPs had left
  bool needs_header;     ///< an answer, which may have no bytes

 private:
  struct Fragment {
    std::uint64_t offset = 0;
    Bytes bytes;
  };
  enum Flag : std::uint8_t { kSupplied = 1, kClaimed = 2 };

  [[nodiscard]] bool was_supplied(std::uint64_t at, std::uint8_t value) const;

  Bytes values_;
  Bytes flags_;
  std::vector<std::pair<std::uint64_t, std::uint8_t>> other_values_;
  std::list<Fragment> unchecked_;
  std::uint64_t supplied_bytes_ = 0;
  std::uint64_t claimed_bytes_ = 0;
  std::uint64_t due_bytes_ = 0;
};

}  // namespace rnicsim::rtl::dma
