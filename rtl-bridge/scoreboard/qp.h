// What the two halves of a QP's scoreboard share.
#pragma once

#include <deque>
#include <string>

#include "rtl-bridge/scoreboard/atomics.h"
#include "rtl-bridge/scoreboard/memory.h"
#include "rtl-bridge/scoreboard/work.h"

namespace rnicsim::scoreboard {

/// A PSN that does not wrap: it counts from the connection's first.
using Position = std::int64_t;

inline Position position_of(protocol::Psn psn, protocol::Psn first, Position near) {
  return near + psn.distance_from(first + static_cast<std::uint32_t>(near));
}

struct Packet {
  protocol::PacketHeaders headers;
  protocol::Bytes payload;

  [[nodiscard]] const protocol::OpcodeTraits& traits() const {
    return protocol::traits(headers.opcode);
  }
};

struct Receive {
  std::uint64_t wr_id = 0;
  std::vector<protocol::DataSegment> scatter;
  Buffer buffer;

  /// How the receive fails, if at all, once a message has filled it up to `end`.
  [[nodiscard]] protocol::CqeSyndrome fault(std::uint64_t end) const;
};

struct Qp {
  QpConfig config;
  const Regions& regions;
  Memory& memory;
  Atomics& atomics;
  Verdict& verdict;

  std::deque<Receive> receives;  ///< posted and not completed
  std::uint64_t receives_done = 0;
  bool in_error = false;      ///< the design has shown that it is
  bool told_to_fail = false;  ///< by software; the design may go on for a while

  [[nodiscard]] bool ending() const { return in_error || told_to_fail; }

  [[nodiscard]] bool reliable() const { return config.transport == protocol::Transport::Rc; }
  [[nodiscard]] std::uint64_t receives_posted() const { return receives_done + receives.size(); }
  /// `number` counts all that were ever posted.
  [[nodiscard]] const Receive& receive(std::uint64_t number) const {
    return receives.at(number - receives_done);
  }

  /// The headers of a packet to `peer`, with the choices that the design made in `actual`.
  [[nodiscard]] protocol::PacketHeaders addressed(const Peer& peer,
                                                  const protocol::PacketHeaders& actual) const;
  void compare(const protocol::PacketHeaders& expected,
               const protocol::PacketHeaders& actual) const;
  void compare_payload(const Buffer& buffer, std::uint64_t offset, protocol::Bytes payload,
                       Memory::Tick since, Order order) const;
  void fail_status(protocol::CqeSyndrome expected, protocol::CqeSyndrome actual) const;
  void fail_early(std::uint64_t bytes_due) const;
};

/// What the last packet of a message of `bytes` makes of a receive.
Completion completion_of(const protocol::PacketHeaders& last, std::uint64_t bytes);
/// Compares all but the ID and the status.
void compare_completions(const Completion& expected, const Completion& actual, Verdict& verdict);

/// The receiving half of a QP.
class Responder {
 public:
  virtual ~Responder() = default;

  virtual void on_request(const Packet& packet) = 0;
  virtual void on_receive_posted() = 0;
  /// Of the oldest receive, which is still in Qp::receives. A flush is known to have a cause.
  virtual void judge_completion(const Completion& completion) = 0;
  /// Whether something has arrived that may put the QP in error.
  [[nodiscard]] virtual bool may_fail() const = 0;
  /// In words; empty if nothing.
  [[nodiscard]] virtual std::string owed() const = 0;
};

}  // namespace rnicsim::scoreboard
