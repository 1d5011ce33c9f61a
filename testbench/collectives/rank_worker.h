#pragma once

#include <cstdint>
#include <vector>

#include "model/sim/ring.h"
#include "testbench/collectives/algorithm.h"
#include "testbench/collectives/team.h"

namespace rnicsim::testbench {

/// Runs an algorithm on one host. A message is a WRITE whose immediate is the tag, and a link's
/// messages take its QPs in turn.
class RankWorker final : public Rank {
 public:
  RankWorker(Team& team, std::uint32_t rank, std::uint32_t reduce_gbps);

  [[nodiscard]] std::uint32_t* buffer() const;
  /// Fills the receive queues.
  void post_receives();
  /// Returns when the result is there and every send has completed.
  void run(const Algorithm& algorithm);

  void add(std::uint32_t to, std::uint32_t from, std::uint32_t words) override;
  void copy(std::uint32_t to, std::uint32_t from, std::uint32_t words) override;
  void send(std::uint32_t port, std::uint32_t tag, std::uint32_t to, std::uint32_t from,
            std::uint32_t words) override;
  std::uint32_t count(std::uint32_t tag) override;

 private:
  struct Message {
    std::uint32_t tag = 0;
    std::uint32_t to = 0;
    std::uint32_t from = 0;
    std::uint32_t words = 0;
    bool last = false;  // of its lane
  };
  struct Lane {
    sim::Ring<Message> waiting;
    std::uint32_t in_flight = 0;
    std::uint32_t unsignalled = 0;
    std::uint32_t receives = 0;
  };

  [[nodiscard]] const PeerLink& link_of(std::uint32_t lane) const {
    return self_.links[lane / qps_];
  }
  void work_on(std::uint32_t words);
  void post_waiting(std::uint32_t number);
  void post_receives(std::uint32_t number);
  void arrived(const Algorithm& algorithm, const WorkCompletion& done);

  Team& team_;
  Member& self_;
  std::uint32_t rank_;
  std::uint32_t qps_;
  std::uint32_t reduce_gbps_;
  std::vector<Lane> lanes_;
  std::vector<RankPort> left_;  // with the sends that have not been asked for yet
  std::vector<std::uint8_t> counts_;
  std::uint64_t unfinished_ = 0;  // sends and arrivals
};

}  // namespace rnicsim::testbench
