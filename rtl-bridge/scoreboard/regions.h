// Memory keys: from the addresses in work requests and packets to those on the bus.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "model/protocol/wqe.h"

namespace rnicsim::scoreboard {

// As in `enum ibv_access_flags`.
inline constexpr std::uint32_t kLocalWrite = 1;
inline constexpr std::uint32_t kRemoteWrite = 2;
inline constexpr std::uint32_t kRemoteRead = 4;
inline constexpr std::uint32_t kRemoteAtomic = 8;
inline constexpr std::uint32_t kAllAccess = 15;

struct Region {
  std::uint32_t key = 0;
  std::uint32_t pd = 0;
  std::uint32_t access = kAllAccess;
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint64_t bus_address = 0;  ///< of the first byte, if there are no pages
  std::uint64_t page_bytes = 0;
  std::vector<std::uint64_t> pages;  ///< from the one that holds the first byte
};

/// Where the bytes of a message lie on the bus.
struct Buffer {
  struct Extent {
    std::uint64_t offset = 0;  ///< in the message
    std::uint64_t bus_address = 0;
    std::uint64_t length = 0;
  };

  std::vector<Extent> extents;
  std::uint64_t length = 0;
  std::uint64_t usable = 0;  ///< the bytes before the first segment that its key does not allow

  [[nodiscard]] bool ok() const { return usable == length; }
  /// The usable ones among `count` bytes from `offset`, with offsets that count from there.
  [[nodiscard]] std::vector<Extent> part(std::uint64_t offset, std::uint64_t count) const;
};

class Regions {
 public:
  /// Both throw BadCall.
  void add(Region region);
  void remove(std::uint32_t key);

  [[nodiscard]] Buffer map(std::span<const protocol::DataSegment> segments, std::uint32_t pd,
                           std::uint32_t rights) const;
  /// An empty range is always allowed.
  [[nodiscard]] bool allows(const protocol::DataSegment& range, std::uint32_t pd,
                            std::uint32_t rights) const;

 private:
  std::map<std::uint32_t, Region> regions_;
};

}  // namespace rnicsim::scoreboard
