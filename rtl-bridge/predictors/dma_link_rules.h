// The rules of PCI Express for a requester: well-formed headers, sizes, tags and credits.
#pragma once

#include <map>

#include "rtl-bridge/predictors/dma_ledger.h"

namespace rnicsim::rtl::dma {

/// A TxHeader, decoded.
struct Sent {
  explicit Sent(const TxHeader& header);

  Kind kind;  ///< kRead, kWrite or kAnswer
  std::uint64_t function, tag;
  std::uint64_t address = 0;  ///< of the first enabled byte; for an answer, its last two words
  std::uint64_t lead = 0, bytes = 0, padded = 0;
};

class LinkRules {
 public:
  struct Completed {
    std::uint64_t function = 0, address = 0, lead = 0, bytes = 0;
    bool ok = false;
  };

  /// A TLP may have been chosen under earlier settings, which therefore count until tighten().
  void set(const Settings& settings);
  void tighten() { loosest_ = present_; }
  [[nodiscard]] bool bus_master() const { return present_.bus_master != 0; }

  void take_back(const Returned& returned);
  Verdict send(const TxHeader& header, const Sent& sent);
  /// Nothing if no read has its tag.
  std::optional<Completed> complete(const RxHeader& header);

 private:
  [[nodiscard]] Verdict check_size(const TxHeader& header, const Sent& sent) const;
  Verdict take_tag(const Sent& sent);
  Verdict take_credits(const Sent& sent);

  static constexpr std::uint64_t kAny = std::uint64_t{1} << 32U;
  /// Until the design is told otherwise, whatever PCI Express allows.
  static constexpr Settings kUnlimited{1, 1, 5,    5,    kAny, 0,    kAny,
                                       0, 0, kAny, kAny, kAny, kAny, kAny};

  Settings present_ = kUnlimited;
  Settings loosest_ = kUnlimited;
  Returned used_;
  std::map<std::uint64_t, Sent> reads_;  // by tag
  std::uint64_t awaited_bytes_ = 0;
};

}  // namespace rnicsim::rtl::dma
