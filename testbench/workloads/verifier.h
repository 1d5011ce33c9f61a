#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "testbench/host/memory.h"
#include "testbench/workloads/loose_lane.h"
#include "testbench/workloads/message_layout.h"

namespace rnicsim::testbench {

/// Fills a source buffer with bytes that depend on their position and on `seed`.
void fill_pattern(std::span<std::uint8_t> bytes, std::uint64_t seed);

/// Watches a destination buffer for a flow's messages. Failures are thrown as sim::CheckFailure.
class ArrivalCheck : public WriteObserver {
 public:
  /// Before expect(): the packets of a QP may be placed in any order, though each only once.
  void allow_any_order() { any_order_ = true; }
  /// From now on, expects `messages` on each of `qps`.
  virtual void expect(const MessageLayout& layout, std::uint32_t qps, std::uint32_t messages) = 0;

  /// After a fault: each QP goes on from the start of this message, which is not beyond arrived().
  virtual void rewind(std::span<const std::uint32_t> messages) = 0;

  /// Whole messages.
  [[nodiscard]] virtual std::uint32_t arrived(std::uint32_t qp) const = 0;
  [[nodiscard]] virtual bool complete() const = 0;
  /// For when a completion says that `count` messages of `qp` are there.
  void require_arrived(std::uint32_t qp, std::uint32_t count) const {
    if (arrived(qp) < count) fail_missing(qp);
  }
  /// Names the first bytes that have not come yet.
  [[nodiscard]] virtual std::string missing() const = 0;
  [[nodiscard]] virtual std::uint64_t bytes_verified() const = 0;

 protected:
  bool any_order_ = false;

 private:
  virtual void fail_missing(std::uint32_t qp) const = 0;
};

/// Checks each DMA write as it lands. Every byte of every message must come once, in its QP's
/// order, to its place, with its value; any other write is a failure.
class Verifier final : public ArrivalCheck {
 public:
  /// `subject` starts every failure's text. Bytes that pass are stored only if `keep`.
  Verifier(std::string subject, std::span<const std::uint8_t> source, bool keep);

  void expect(const MessageLayout& layout, std::uint32_t qps, std::uint32_t messages) override;
  void rewind(std::span<const std::uint32_t> messages) override;
  bool on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) override;
  [[nodiscard]] bool allows_late_writes() const override { return !any_order_; }

  [[nodiscard]] std::uint32_t arrived(std::uint32_t qp) const override {
    return lanes_[qp].message;
  }
  [[nodiscard]] bool complete() const override { return lanes_open_ == 0; }
  [[nodiscard]] std::string missing() const override;
  [[nodiscard]] std::uint64_t bytes_verified() const override { return bytes_verified_; }

 private:
  /// What one QP must deliver next.
  struct Lane {
    std::uint64_t destination = 0;
    std::uint64_t source = 0;
    std::uint32_t message = 0;
    std::uint32_t offset = 0;      // in the message
    std::uint32_t piece_left = 0;  // 0 once all has come
  };

  void start_message(std::uint32_t qp);
  void end_piece(std::uint32_t qp);
  void land_in_any_order(std::uint32_t qp, std::uint64_t offset,
                         std::span<const std::uint8_t> bytes);
  [[nodiscard]] std::string place(std::uint32_t qp, std::uint64_t further = 0) const;
  [[noreturn]] void fail_misplaced(std::uint64_t offset, std::size_t bytes) const;
  [[noreturn]] void fail_different(std::uint32_t qp, const std::uint8_t* actual) const;
  [[noreturn]] void fail_missing(std::uint32_t qp) const override;

  std::string subject_;
  std::span<const std::uint8_t> source_;
  bool keep_;
  MessageLayout layout_;
  std::vector<Lane> lanes_;
  std::vector<LooseLane> loose_;  // in any order: each QP's messages from that of its Lane on
  std::uint32_t messages_ = 0;
  std::uint32_t lanes_open_ = 0;
  std::uint64_t bytes_verified_ = 0;
  std::uint64_t verified_earlier_ = 0;  // before expect()
};

/// Fails on any DMA write: for a source buffer.
class WriteGuard final : public WriteObserver {
 public:
  explicit WriteGuard(std::string subject) : subject_(std::move(subject)) {}
  bool on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) override;

 private:
  std::string subject_;
};

}  // namespace rnicsim::testbench
