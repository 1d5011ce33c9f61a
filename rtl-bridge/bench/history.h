// The last transactions on an edge, for the reader of a failure.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl {

/// One line, such as "78 bytes: v2-ipv4 RC SEND Only, QP 0x11, PSN 0x5, payload 20".
std::string describe(const Interface& interface, const Transaction& transaction);

class History {
 public:
  explicit History(Edge edge) : edge_(std::move(edge)), counts_(edge_.interfaces.size()) {}

  void add(const Transaction& transaction) {
    Entry& entry = entries_[added_++ % entries_.size()];
    entry.transaction = transaction;
    entry.number = counts_[transaction.interface]++;
  }
  void add_reset(sim::Cycle cycle);

  /// The oldest first.
  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  static constexpr std::uint64_t kReset = UINT64_MAX;

  struct Entry {
    Transaction transaction;
    std::uint64_t number = 0;  // on its interface, or kReset
  };

  Edge edge_;
  std::vector<std::uint64_t> counts_;
  std::array<Entry, 8> entries_;
  std::size_t added_ = 0;
};

}  // namespace rnicsim::rtl
