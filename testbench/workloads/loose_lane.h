#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "model/sim/ring.h"

namespace rnicsim::testbench {

/// The messages of one QP, whose bytes may land in any order and whose places may overlap. Each
/// byte of each message must land once, with its value. Where two messages have the same value for
/// one address, the earlier is served first, so a message is never found to be whole too late.
class LooseLane {
 public:
  /// Its pieces start a pitch apart, in the destination and in `contents`. It is not empty.
  struct Message {
    std::uint64_t destination = 0;
    const std::uint8_t* contents = nullptr;
    std::uint32_t bytes = 0;
    std::uint32_t piece_bytes = bytes;
    std::uint64_t destination_pitch = piece_bytes;
    std::uint64_t source_pitch = piece_bytes;
  };

  void expect(const Message& message) { awaited_.push({message, 0, {}}); }
  [[nodiscard]] std::size_t awaited() const { return awaited_.size(); }

  /// Takes a write that is, all of it, a part of one message that has not come yet.
  bool land_whole(std::uint64_t offset, std::span<const std::uint8_t> bytes);
  /// For any other: returns how many of its leading bytes a message lacks, and takes those.
  std::size_t land_bytes(std::uint64_t offset, std::span<const std::uint8_t> bytes);
  /// Forgets the oldest message if it is whole.
  bool pop_whole();
  /// The first byte that the oldest message lacks.
  [[nodiscard]] std::uint32_t first_missing() const { return awaited_.front().leading; }

 private:
  using Range = std::pair<std::uint32_t, std::uint32_t>;

  struct Awaited {
    /// Where in the message these bytes belong, if it has them for this place.
    [[nodiscard]] std::optional<Range> match(std::uint64_t offset,
                                             std::span<const std::uint8_t> bytes) const;
    [[nodiscard]] std::uint32_t landed_in(Range range) const;
    void add(Range range);

    Message message;
    std::uint32_t leading = 0;   // bytes that are there from its start
    std::vector<Range> further;  // sorted
  };

  sim::Ring<Awaited> awaited_;
  std::size_t begun_ = 0;  // no message from here on has any byte
};

}  // namespace rnicsim::testbench
