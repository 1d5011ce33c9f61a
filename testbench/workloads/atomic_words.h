#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "testbench/host/host.h"
#include "testbench/workloads/verifier.h"

namespace rnicsim::testbench {

/// The words on which a flow's atomics work: one for each QP, on a line of its own.
///
/// Atomic number n takes its word from the eight bytes that a READ number n would fetch from the
/// source to those of number n + 1. So the values that come back are verified like READ data, and
/// an atomic that is executed twice, or not at all, spoils the next value or the final word.
class AtomicWords {
 public:
  /// `subject` starts every failure's text.
  AtomicWords(Host& host, const FlowSpec& spec, const Buffer& source, std::string subject);
  ~AtomicWords();
  AtomicWords(const AtomicWords&) = delete;
  AtomicWords& operator=(const AtomicWords&) = delete;

  [[nodiscard]] const Buffer& buffer() const { return words_; }
  /// Fills in the address and the operands.
  void describe(std::uint32_t qp, std::uint32_t message, SendRequest& request) const;
  /// On a thread of the host, once all atomics have completed. Throws sim::CheckFailure.
  void check_final(std::uint32_t messages);
  /// Gives every word its first value, for another round.
  void rewind();
  /// After a fault: undoes each QP's atomics from this message on, whose results were lost.
  void rewind(std::span<const std::uint32_t> messages);

 private:
  static constexpr std::uint64_t kPitch = 64;

  [[nodiscard]] std::uint64_t value_before(std::uint32_t qp, std::uint32_t message) const;
  [[nodiscard]] std::uint64_t word_at(std::uint64_t offset) const;

  Host& host_;
  const FlowSpec& spec_;
  MessageLayout layout_;
  Buffer source_;
  Buffer words_;
  std::string subject_;
  WriteGuard guard_;
};

}  // namespace rnicsim::testbench
