#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "model/sim/probe.h"
#include "model/sim/ring.h"
#include "testbench/analysis/journey.h"
#include "testbench/analysis/nic_parts.h"

namespace rnicsim::analysis {

/// Follows every request of a system. It holds only those that have not completed.
class Tracker {
 public:
  Tracker(const sim::Wheel& wheel, const std::vector<NicParts>& nics);
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;

  /// The QP's latest request, if that has not completed.
  [[nodiscard]] const Journey* newest(std::uint32_t host, std::uint32_t qpn);
  /// Gives up the requests that are under way.
  void finish();

  /// Fires when a request is known to be over. Only one that was signalled has kPoll.
  sim::Probe<const Journey&> on_end;

 private:
  struct Qp {
    sim::Ring<Journey> journeys;
    std::size_t rung = 0;     // how many of them the scheduler knows of
    std::size_t started = 0;  // how many have their PSNs
    sim::Time turn = 0;
    sim::Time context = 0;
  };

  static std::uint64_t key(std::uint32_t host, std::uint32_t qpn) {
    return std::uint64_t{host} << 32U | qpn;
  }
  /// The place of the first started request that does not end before `psn`.
  static std::size_t place_of(const Qp& qp, protocol::Psn psn);
  Qp* find(std::uint32_t host, std::uint32_t qpn);
  void watch_software(std::uint32_t host, const NicParts& parts);
  void watch_engines(std::uint32_t host, const NicParts& parts);
  void watch_frames(const NicParts& parts);

  void ring(Qp& qp, std::uint16_t producer) const;
  void start(std::uint32_t host, const rnic_qp_context& context, const protocol::SendWqe& wqe,
             const protocol::PacketHeaders& headers);
  /// The unanswered request that a packet belongs to, or null.
  Journey* request_of(const protocol::PacketHeaders& headers);
  /// The QP whose requests a packet answers, or null.
  Qp* answered_by(const protocol::PacketHeaders& headers);
  void frame_left(const Frame& frame);
  void frame_arrived(const Frame& frame);
  void tlp_left(std::uint32_t host, const sim::Clock& clock, sim::Time time,
                std::span<const std::uint8_t> payload);
  void poll(Qp& qp, std::uint16_t wqe);
  void retire(Qp& qp, std::size_t count);

  const sim::Wheel& wheel_;
  std::map<protocol::Gid, std::uint32_t> hosts_;
  std::unordered_map<std::uint64_t, Qp> qps_;
  std::unordered_map<std::uint64_t, Qp*> senders_;  // by the QP that they send to
};

}  // namespace rnicsim::analysis
