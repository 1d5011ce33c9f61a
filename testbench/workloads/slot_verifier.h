#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "testbench/workloads/verifier.h"

namespace rnicsim::testbench {

/// Checks messages whose place does not say which they are: those that take a shared receive, and
/// those of an unreliable transport. It keeps a CRC of what lands in each slot, and knows a whole
/// message by that. Messages must come once and in order, unless they may be lost: then each must
/// still be, in full, one that its QP sends.
class SlotVerifier final : public ArrivalCheck {
 public:
  SlotVerifier(std::string subject, std::span<const std::uint8_t> source, const FlowSpec& spec);

  /// Before expect().
  void allow_loss() { lossy_ = true; }
  void expect(const MessageLayout& layout, std::uint32_t qps, std::uint32_t messages) override;
  void rewind(std::span<const std::uint32_t> messages) override;
  bool on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) override;
  /// A completion says that `slot` holds a SEND to `qp`. A WRITE needs none: its slot is its QP's.
  void take(std::uint32_t slot, std::uint32_t qp);

  /// Different messages: a duplicate does not count.
  [[nodiscard]] std::uint32_t arrived(std::uint32_t qp) const override {
    return lanes_[qp].arrived;
  }
  [[nodiscard]] bool complete() const override { return outstanding_ == 0; }
  [[nodiscard]] std::string missing() const override;
  [[nodiscard]] std::uint64_t bytes_verified() const override { return bytes_verified_; }
  /// Of all DMA writes, whether or not their message was ever whole.
  [[nodiscard]] std::uint64_t bytes_landed() const { return bytes_landed_; }

 private:
  struct Slot {
    std::uint32_t filled = 0;
    std::uint32_t crc = 0;
  };
  struct Lane {
    std::uint32_t arrived = 0;
    std::uint32_t next = 0;  // one past the latest
    std::vector<bool> seen;  // only if messages may be lost
  };

  [[nodiscard]] std::uint64_t next_offset(std::uint32_t slot) const;
  bool append(std::uint32_t index, std::uint64_t offset, std::span<const std::uint8_t> bytes);
  bool is_message(std::uint32_t qp, std::uint32_t message, std::uint32_t crc);
  void take_in_order(std::uint32_t qp, std::uint32_t crc);
  void take_any(std::uint32_t qp, std::uint32_t crc);
  void count(std::uint32_t qp, std::uint32_t message);
  [[noreturn]] void fail_missing(std::uint32_t qp) const override;
  [[noreturn]] void fail(std::uint32_t qp, const std::string& cause) const;

  std::string subject_;
  std::span<const std::uint8_t> source_;
  SlotLayout places_;
  bool writes_;
  bool lossy_ = false;
  MessageLayout layout_;
  std::uint32_t messages_ = 0;
  std::vector<Slot> slots_;
  std::map<std::uint64_t, std::vector<std::uint8_t>> early_;  // writes beyond a gap, by offset
  std::vector<Lane> lanes_;
  std::vector<std::optional<std::uint32_t>> crcs_;  // by position in the source
  std::uint64_t outstanding_ = 0;
  std::uint64_t bytes_verified_ = 0;
  std::uint64_t bytes_landed_ = 0;
};

}  // namespace rnicsim::testbench
