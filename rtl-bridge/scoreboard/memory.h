// Host memory by bus address: what it holds, what it held, and what the design may write to it.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "rtl-bridge/scoreboard/regions.h"
#include "rtl-bridge/scoreboard/verdict.h"

namespace rnicsim::scoreboard {

/// A place in a sequence of accesses that must take effect in order. Stream 0 is in no sequence.
struct Order {
  std::uint64_t stream = 0;
  std::int64_t place = 0;

  [[nodiscard]] bool before(const Order& other) const {
    return stream != 0 && stream == other.stream && place < other.place;
  }
};

/// Bytes on their way to memory, which the design may write in any pieces.
struct Landing {
  Order order;
  std::uint64_t due = 0;  ///< bytes not yet written
  bool closed = false;    ///< the buffer has gone back to software, so nothing more may be written
};
using LandingPtr = std::shared_ptr<Landing>;

class Memory {
 public:
  using Bytes = protocol::Bytes;
  /// Counts stores. A reader may have seen any value since the tick at which it could start.
  using Tick = std::uint64_t;

  [[nodiscard]] Tick now() const { return now_; }
  std::uint64_t new_stream() { return ++streams_; }

  /// Without judgement.
  void store(std::uint64_t address, Bytes bytes, Order writer = {});
  [[nodiscard]] std::uint64_t word(std::uint64_t address);

  /// Lets the design write `bytes` to `buffer` from `offset`, as far as that is usable.
  void permit(const LandingPtr& landing, const Buffer& buffer, std::uint64_t offset, Bytes bytes);
  /// Another copy of a packet has come, and may have other bytes. The design may write either.
  void permit_also(const LandingPtr& landing, const Buffer& buffer, std::uint64_t offset,
                   Bytes bytes);
  /// Lets it write what it likes, or nothing, to the first `count` bytes of `buffer`.
  void permit_anything(const LandingPtr& landing, const Buffer& buffer, std::size_t count);
  /// Judges a write of the design's, and stores it.
  void land(std::uint64_t address, Bytes bytes, Verdict& verdict);
  [[nodiscard]] bool awaits_write(std::uint64_t address, std::uint64_t length);

  struct WrongByte {
    std::uint64_t at = 0;
    std::uint8_t expected = 0;
  };
  /// The first of `bytes` that a reader cannot have seen there: one who starts at `since`, and must
  /// see the writes that come before `order`.
  std::optional<WrongByte> misread(const Buffer& buffer, std::uint64_t offset, Bytes bytes,
                                   Tick since, Order order);

 private:
  static constexpr std::uint32_t kPageBytes = 4096;
  static constexpr std::size_t kStoresRemembered = 1024;  // for each page

  /// A byte is spare once a write has come that may have been its own, or another's.
  enum class State : std::uint8_t { kWritten, kSpare, kDue };

  struct Span {
    std::uint32_t start = 0;
    std::vector<std::uint8_t> bytes;

    [[nodiscard]] bool covers(std::uint32_t at) const { return at - start < bytes.size(); }
    [[nodiscard]] std::uint8_t byte(std::uint32_t at) const { return bytes[at - start]; }
  };
  struct Overwritten : Span {
    Tick tick = 0;
    Order writer;
  };
  struct Permit : Span {
    LandingPtr landing;
    std::vector<State> states;
    std::size_t open = 0;
    bool any_value = false;
    std::vector<std::vector<std::uint8_t>> variants;

    [[nodiscard]] State state(std::uint32_t at) const {
      return covers(at) && !landing->closed ? states[at - start] : State::kWritten;
    }
    [[nodiscard]] bool accepts(std::uint32_t at, std::uint8_t value) const;
    [[nodiscard]] std::uint32_t matching(std::uint32_t at, Bytes written) const;
    [[nodiscard]] bool is_due(std::uint32_t at, std::uint32_t count) const;
    void lower(std::uint32_t at, std::uint32_t count, State to);
  };
  struct Page {
    std::array<std::uint8_t, kPageBytes> bytes{};
    std::deque<Overwritten> history;
    std::list<Permit> permits;  ///< oldest first
  };

  template <class Visit>
  void for_each_page(std::uint64_t address, Bytes bytes, Visit visit);
  /// Returns how many of `bytes` one permit accounts for.
  std::uint32_t land_run(Page& page, std::uint32_t at, Bytes bytes);
  void store_in(Page& page, std::uint32_t at, Bytes bytes, Order writer);
  static bool held(const Page& page, std::uint32_t at, std::uint8_t value, Tick since, Order order);
  static std::optional<WrongByte> misread_in(const Page& page, std::uint32_t start, Bytes bytes,
                                             Tick since, Order order);

  std::unordered_map<std::uint64_t, Page> pages_;
  Tick now_ = 0;
  std::uint64_t streams_ = 0;
};

}  // namespace rnicsim::scoreboard
