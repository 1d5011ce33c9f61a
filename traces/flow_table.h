#pragma once

#include <unordered_map>
#include <vector>

#include "traces/check.h"
#include "traces/route.h"

namespace rnicsim::traces {

/// Takes each packet to its flow, decides where one connection ends and the next begins, and turns
/// the flows' faults into findings.
class FlowTable {
 public:
  /// Findings go to `report`.
  FlowTable(const CheckOptions& options, CheckReport& report)
      : options_(options), report_(report) {}

  void add(const Packet& packet);
  /// A RoCE frame that could not be read leaves a gap in some flow between its two addresses.
  void add_unreadable(const protocol::PacketHeaders& headers);
  void qp_was_reset(uint32_t qpn);

  /// Adds the summaries, and the findings that could not be made earlier.
  void conclude(CheckReport& report) const;
  bool has_late_violations() const;

 private:
  struct Addresses {
    protocol::Gid requester{};
    protocol::Gid responder{};

    bool operator==(const Addresses&) const = default;
  };
  struct Hash {
    size_t operator()(const Addresses& addresses) const;
  };
  /// A finding that stands only if its flow's two halves were paired rightly.
  struct Suspicion {
    const Route* route = nullptr;
    const RequestHalf* half = nullptr;
    Finding finding;
  };

  Route& route(const protocol::Gid& requester, const protocol::Gid& responder);
  void add_request(const Packet& packet);
  void add_response(const Packet& packet);
  void add_selective_ack(const Packet& packet);
  void add_datagram(const Packet& packet);
  void add_cnp(const Packet& packet);
  void connect(const Packet& reply, const CmMessage& message);

  RequestHalf& start_requests(Route& route, const Packet& packet);
  RequestHalf& restart(Route& route, RequestHalf& old, const Packet& packet);
  void take_response(Route& way, ResponseHalf& half, const Packet& packet);
  /// Gives the packet to a new connection, if there is reason to believe in one.
  bool restart_responses(Route& way, ResponseHalf& half, const Packet& packet,
                         const Verdict& fault);
  void note_new_connection(const Packet& packet);
  void report(const Packet& packet, const Fault& fault);
  void suspect(const Route& route, const RequestHalf& half, const Packet& packet,
               const Fault& fault);

  CheckOptions options_;
  CheckReport& report_;
  std::unordered_map<Addresses, Route, Hash> routes_;
  std::vector<Suspicion> suspicions_;
};

}  // namespace rnicsim::traces
