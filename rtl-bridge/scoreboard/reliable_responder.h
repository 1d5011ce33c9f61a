#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "rtl-bridge/scoreboard/qp.h"

namespace rnicsim::scoreboard {

/// The receiving half of an RC QP. Without time, it cannot know how far the design has come, so it
/// keeps two bounds. Up to `possible_` the requests have arrived and can be executed: every output
/// must lie below it. Up to `certain_` any responder has executed them: their outputs are owed.
class ReliableResponder final : public Responder {
 public:
  explicit ReliableResponder(Qp& qp) : qp_(qp), stream_(qp.memory.new_stream()) {}

  void on_request(const Packet& packet) override;
  void on_receive_posted() override { advance(); }
  void judge_response(const Packet& packet);
  void judge_completion(const Completion& completion) override;
  [[nodiscard]] bool may_fail() const override { return !refusals_.empty(); }
  [[nodiscard]] std::string owed() const override;

 private:
  static constexpr std::size_t kFinishedKept = 4096;

  struct Arrival {
    protocol::PacketHeaders headers;
    std::vector<std::uint8_t> payload;
    std::uint64_t receives_posted = 0;  ///< when its first copy came
    Memory::Tick since = 0;
    std::uint64_t copies = 0;
    std::vector<std::vector<std::uint8_t>> variants;  ///< later copies' payloads, if they differ
  };
  /// A request packet, or with a READ all the PSNs of its responses.
  struct Executed {
    Position first = 0;
    Position end = 0;
    protocol::Operation operation = protocol::Operation::Unknown;
    std::uint32_t msn = 0;            ///< after it
    std::uint64_t receives_used = 0;  ///< after it
    bool takes_receive = false;
    bool came_before_receive = false;
    LandingPtr landing;
    protocol::DataSegment range;  ///< what its key must allow
    std::uint32_t rights = 0;
    Buffer buffer;
    // READs and atomics
    Memory::Tick since = 0;
    Position answered = 0;
    std::uint64_t replays = 0;             ///< responses that duplicates have asked for
    std::map<Position, Position> repeats;  ///< where those duplicates start and end
    std::uint64_t original = 0;
  };
  struct Refusal {
    Position position = 0;
    protocol::NakCode code = protocol::NakCode::InvalidRequest;
    std::vector<protocol::CqeSyndrome> statuses;  ///< for the receive that is in use, if one is
  };
  struct Delivery {
    Position last = 0;
    Completion completion;
  };

  // reliable_responder.cpp: what may happen
  void advance();
  bool execute(const Arrival& arrival);
  [[nodiscard]] bool is_valid(const protocol::PacketHeaders& headers) const;
  bool place_send(const Arrival& arrival, Executed& step);
  bool place_write(const Arrival& arrival, Executed& step);
  bool accept_for_answer(const Arrival& arrival, Executed& step);
  bool refuse(protocol::NakCode code, std::vector<protocol::CqeSyndrome> statuses = {});
  void note_repeat(Executed& step, Position position, const protocol::PacketHeaders& headers) const;
  void note_certain(Position position, const protocol::PacketHeaders& headers);
  Executed* holder_of(Position position);

  // reliable_outputs.cpp: what did
  void judge_ack(Position position, const protocol::PacketHeaders& headers);
  void judge_nak(Position position, const protocol::PacketHeaders& headers);
  void judge_refusal(Position position, protocol::NakCode code);
  void judge_answer(Executed& step, Position position, const Packet& packet,
                    protocol::PacketHeaders& expected);
  void judge_msn(Position before, std::uint32_t msn, std::uint32_t slack = 0);
  void acknowledge_up_to(Position end);
  void judge_failed_receive(protocol::CqeSyndrome status);
  [[nodiscard]] std::string psn_at(Position position) const;

  Qp& qp_;
  std::uint64_t stream_;
  std::map<Position, Arrival> ahead_;
  std::deque<Executed> executed_;
  std::deque<Position> unanswered_;  ///< READs and atomics
  std::deque<Delivery> deliveries_;
  std::vector<Refusal> refusals_;

  Position possible_ = 0;
  bool stopped_ = false;  ///< the request at `possible_` must be refused
  std::uint32_t msn_ = 0;
  std::uint64_t receives_used_ = 0;
  protocol::Operation in_progress_ = protocol::Operation::Unknown;
  std::uint64_t received_ = 0;
  protocol::DataSegment write_;

  Position certain_ = 0;
  Position ack_due_ = 0;
  bool duplicate_unanswered_ = false;
  std::optional<Position> nak_due_;
  std::uint64_t gaps_ = 0;  ///< arrivals that may draw a sequence NAK
  Position past_gap_ = 0;

  Position acknowledged_ = 0;
  Position in_memory_ = 0;
  std::optional<Position> last_nak_;
  bool flushing_ = false;
};

}  // namespace rnicsim::scoreboard
