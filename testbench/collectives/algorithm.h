// Who sends what to whom in a collective. An algorithm knows nothing of verbs or of time.
//
// Places and lengths are in 32-bit words. A rank's input is the first `words` of its buffer, which
// is three times as long. Nothing is written to a place once it has been sent from, so a resent
// packet has the same bytes, and no sender needs a credit.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "testbench/collectives/group_spec.h"

namespace rnicsim::testbench {

/// What an algorithm may do on one of the hosts.
class Rank {
 public:
  virtual ~Rank() = default;

  virtual void add(std::uint32_t to, std::uint32_t from, std::uint32_t words) = 0;
  virtual void copy(std::uint32_t to, std::uint32_t from, std::uint32_t words) = 0;
  /// To the buffer of the peer, whose algorithm then gets the tag. Messages may pass each other.
  virtual void send(std::uint32_t port, std::uint32_t tag, std::uint32_t to, std::uint32_t from,
                    std::uint32_t words) = 0;
  /// How often it has been called with this tag, this time included.
  virtual std::uint32_t count(std::uint32_t tag) = 0;
};

struct RankPort {
  std::uint32_t peer = 0;
  std::uint32_t peer_port = 0;
  std::uint32_t sends = 0;  ///< if both are 0, there is no peer
  std::uint32_t arrivals = 0;
};

class Algorithm {
 public:
  virtual ~Algorithm() = default;

  /// The same peers for any size, and no fewer messages for a larger one.
  [[nodiscard]] virtual std::vector<RankPort> ports(std::uint32_t rank) const = 0;
  virtual void begin(std::uint32_t rank, Rank& self) const = 0;
  virtual void arrive(std::uint32_t rank, Rank& self, std::uint32_t tag) const = 0;
};

/// An all-reduce leaves the sums in place of the input. All-to-all leaves its result right behind
/// it, and needs `words` to be a multiple of `ranks`.
std::unique_ptr<Algorithm> make_algorithm(GroupTest test, std::uint32_t ranks, std::uint32_t words,
                                          std::uint32_t chunk_words);

}  // namespace rnicsim::testbench
