#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "rtl-bridge/scoreboard/qp.h"

namespace rnicsim::scoreboard {

/// The sending half of a QP of any transport: it judges requests and their completions.
class Requester {
 public:
  explicit Requester(Qp& qp) : qp_(qp), stream_(qp.memory.new_stream()) {}

  void post(SendWork work);
  void on_response(const Packet& packet);
  void judge_request(const Packet& packet);
  /// `may_flush`: the other half may have put the QP in error.
  void judge_completion(const Completion& completion, bool may_flush);

  [[nodiscard]] bool may_fail() const;
  [[nodiscard]] std::string owed() const;

 private:
  /// Packets of finished requests may still be on their way out.
  static constexpr std::size_t kFinishedKept = 4096;

  struct Request : SendWork {
    Position first = 0;
    Position end = 0;
    std::uint64_t length = 0;
    Buffer buffer;
    Memory::Tick since = 0;
    /// What is wrong with the request itself.
    protocol::CqeSyndrome fault = protocol::CqeSyndrome::None;
    std::set<protocol::CqeSyndrome> refusals;  ///< what responses have given cause for
    std::map<Position, LandingPtr> answers;
    std::uint64_t resends = 0;
    std::uint64_t earlier_naks = 0;
    std::uint64_t rnr_naks = 0;
  };

  [[nodiscard]] protocol::CqeSyndrome fault_of(const Request& request) const;
  [[nodiscard]] Request* holder_of(Position position);
  [[nodiscard]] bool answered(const Request& request) const;
  [[nodiscard]] bool may_end_with(const Request& request, protocol::CqeSyndrome status) const;
  void on_acknowledge(Request& request, Position position, std::uint8_t syndrome);
  void on_data(Request& request, Position position, const Packet& packet);
  void judge_start(const Request& request);
  void judge_contents(const Request& request, std::uint32_t index, const Packet& packet);
  void judge_success(const Request& request);
  void retire();

  Qp& qp_;
  std::uint64_t stream_;
  std::deque<Request> requests_;
  std::size_t oldest_ = 0;  ///< the first of them that has not completed
  Position posted_ = 0;
  Position sendable_ = 0;  ///< nothing goes out behind a request that cannot be sent
  Position sent_ = 0;
  Position acknowledged_ = 0;
  std::uint64_t naks_ = 0;  ///< sequence NAKs, and responses that imply one
  bool blocked_ = false;
  bool failed_ = false;
};

}  // namespace rnicsim::scoreboard
