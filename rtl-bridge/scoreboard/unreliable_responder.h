#pragma once

#include <list>
#include <map>
#include <vector>

#include "rtl-bridge/scoreboard/qp.h"

namespace rnicsim::scoreboard {

/// The receiving half of a UC or UD QP. A message that comes before its receive may be dropped or
/// not, which moves every later message to another receive. So each may land in any receive that
/// can be its own, and the completions show which one was.
class UnreliableResponder final : public Responder {
 public:
  explicit UnreliableResponder(Qp& qp) : qp_(qp), stream_(qp.memory.new_stream()) {}

  void on_request(const Packet& packet) override;
  void on_receive_posted() override { offer(); }
  void judge_completion(const Completion& completion) override;
  [[nodiscard]] bool may_fail() const override { return flushing_; }
  [[nodiscard]] std::string owed() const override;

 private:
  /// How many receives a message in doubt may be written ahead of the completions.
  static constexpr std::uint64_t kMostChoices = 64;

  struct Choice {
    LandingPtr landing;
    std::size_t permitted = 0;  ///< bytes
  };
  /// A SEND, or the end of a WRITE with immediate.
  struct Message {
    std::int64_t number = 0;
    std::vector<std::uint8_t> data;
    std::size_t undefined = 0;  ///< bytes at the start that may hold anything, or be left alone
    Completion completion;
    bool whole = false;
    bool abandoned = false;
    bool certain = false;  ///< a receive was there for it, whatever became of those before
    std::map<std::uint64_t, Choice> choices;  ///< by receive
  };
  struct Write {
    LandingPtr landing;
    bool certain = false;
  };

  void on_datagram(const Packet& packet);
  void on_send(const Packet& packet);
  void on_write(const Packet& packet);
  void abandon();
  Message& start_message();
  void offer();
  void offer(Message& message, std::uint64_t receive);
  /// Of the oldest receive.
  void judge(const Message& message, const Completion& completion, Verdict& verdict) const;
  [[nodiscard]] bool explains(const Message& message, const Completion& completion) const;
  void retire(std::list<Message>::iterator end);

  Qp& qp_;
  std::uint64_t stream_;
  std::list<Message> messages_;
  std::list<Write> writes_;
  std::int64_t arrivals_ = 0;
  protocol::Psn expected_;
  protocol::Operation in_progress_ = protocol::Operation::Unknown;
  protocol::DataSegment write_;
  std::uint32_t received_ = 0;
  std::uint64_t retired_ = 0;  ///< receives
  bool flushing_ = false;
};

}  // namespace rnicsim::scoreboard
