// The data path: rings in host memory, and doorbells.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "model/sim/ring.h"
#include "testbench/driver/platform.h"
#include "testbench/driver/verbs.h"

namespace rnicsim::testbench {

class CommandQueue;
class Qp;

/// What the queues of one device share.
struct QueueContext {
  Platform& platform;
  CommandQueue& commands;
  std::uint64_t uar = 0;  ///< bus address of the doorbell page
  bool push_wqe = true;
  std::vector<Qp*> qps;  ///< by number
  std::uint32_t push_half = 0;
  std::array<std::uint8_t, protocol::kMaxWqeBytes> wqe{};  ///< where each is put together

  [[nodiscard]] Qp* find(std::uint32_t qpn) const { return qpn < qps.size() ? qps[qpn] : nullptr; }
};

class Cq {
 public:
  /// Made by Device::create_cq(), which sets the number.
  Cq(QueueContext& context, std::uint32_t entries);
  Cq(const Cq&) = delete;
  Cq& operator=(const Cq&) = delete;

  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] std::uint32_t entries() const { return entries_; }
  /// The MSI-X vector of its events.
  [[nodiscard]] std::uint32_t vector() const { return eq_; }

  /// Takes the completions that are there, up to the size of `out`, and returns their number.
  /// After an error completion it may run a command. Throws DriverError for a CQE that matches no
  /// posted request.
  std::uint32_t poll(std::span<WorkCompletion> out);
  /// Polls until there is a completion, and leaves it in the queue.
  void wait(const char* what = "a completion");
  /// Waits for one completion and takes it.
  WorkCompletion next();
  /// The 64 bytes of the CQE that poll() would take next. Empty if there is none.
  [[nodiscard]] std::span<const std::uint8_t> peek_raw() const;

  /// Asks for one event, as soon as the queue holds a completion (or a solicited one, or an error).
  void arm(bool solicited_only = false);
  /// The same, but the completion that raised the last event does not raise another. Programs that
  /// arm before they poll rely on that.
  void arm_for_news(bool solicited_only);

 private:
  friend class Device;
  friend class Qp;

  [[nodiscard]] std::uint8_t* entry(std::uint32_t counter) const;
  [[nodiscard]] bool ready(std::uint32_t counter) const;
  void publish_consumer();
  void arm_from(std::uint32_t counter, bool solicited_only);
  void purge(const Qp& qp);
  void take_ring(Cq& other);
  void follow_errors(std::span<const WorkCompletion> completions);

  QueueContext& context_;
  std::uint32_t entries_;
  DmaMemory ring_;
  DmaMemory record_;
  std::uint32_t number_ = 0;
  std::uint32_t consumer_ = 0;
  std::uint32_t eq_ = 0;
  std::uint32_t events_pending_ = 0;
  std::uint8_t arm_sequence_ = 0;
  std::uint8_t armed_sequence_ = 0;  // at the last arming, as is the next
  std::uint32_t armed_from_ = 0;
};

/// A shared receive queue: a linked list of WQEs, which complete in any order.
class Srq {
 public:
  /// Made by Device::create_srq(). Throws DriverError if it would be too large.
  Srq(QueueContext& context, const SrqConfig& config);
  Srq(const Srq&) = delete;
  Srq& operator=(const Srq&) = delete;

  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] const SrqConfig& config() const { return config_; }

  PostResult post_recv(std::span<const ReceiveRequest> requests);
  PostResult post_recv(const ReceiveRequest& request) { return post_recv({&request, 1}); }

 private:
  friend class Cq;
  friend class Device;
  friend class Qp;

  struct Entry {
    std::uint64_t wr_id = 0;
    bool posted = false;
  };

  [[nodiscard]] std::uint8_t* wqe(std::uint32_t index) const;
  [[nodiscard]] bool is_posted(std::uint32_t index) const;
  /// Puts a posted WQE at the end of the free list, and returns its wr_id.
  std::uint64_t release(std::uint16_t index);

  QueueContext& context_;
  SrqConfig config_;
  std::uint32_t stride_;
  std::vector<Entry> entries_;  // one more than can be posted, so the list is never empty
  DmaMemory ring_;
  DmaMemory record_;
  std::uint32_t number_ = 0;
  std::uint32_t outstanding_ = 0;
  std::uint16_t head_ = 0;  // of the free list, as is the next
  std::uint16_t tail_;
  std::uint16_t producer_ = 0;
};

class Qp {
 public:
  /// Made by Device::create_qp(). Throws DriverError if the rings would be too large.
  Qp(QueueContext& context, const QpConfig& config);
  Qp(const Qp&) = delete;
  Qp& operator=(const Qp&) = delete;

  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] const QpConfig& config() const { return config_; }
  /// As last set, or learnt from a completion, an event or a query.
  [[nodiscard]] QpState state() const { return state_; }

  /// A list takes one doorbell.
  PostResult post_send(std::span<const SendRequest> requests);
  PostResult post_send(const SendRequest& request) { return post_send({&request, 1}); }
  PostResult post_recv(std::span<const ReceiveRequest> requests);
  PostResult post_recv(const ReceiveRequest& request) { return post_recv({&request, 1}); }

  /// Requests that have been posted, and that no polled completion has covered yet.
  [[nodiscard]] std::size_t outstanding_sends() const { return sends_.size(); }
  /// The index that the next WQE's control segment must carry.
  [[nodiscard]] std::uint16_t next_wqe_index() const { return sq_producer_; }
  /// Posts a ready-made WQE unchanged. It takes the blocks that its DS count says.
  PostResult post_raw_send(std::uint64_t wr_id, std::span<const std::uint8_t> wqe);
  /// The same for a receive WQE of at most receive_stride() bytes; a shorter one is terminated.
  PostResult post_raw_recv(std::uint64_t wr_id, std::span<const std::uint8_t> wqe);
  [[nodiscard]] std::uint32_t receive_stride() const { return receive_stride_; }

  /// The send queue, for those who want to look at it.
  [[nodiscard]] const Buffer& send_ring() const { return send_ring_; }

 private:
  friend class Cq;
  friend class Device;

  struct PostedSend {
    std::uint64_t wr_id = 0;
    std::uint16_t index = 0;
    std::uint8_t blocks = 0;
    WcOpcode opcode = WcOpcode::kSend;
  };

  [[nodiscard]] std::uint32_t encode(const SendRequest& request, std::span<std::uint8_t> out) const;
  [[nodiscard]] std::uint32_t encode_message(const SendRequest& request,
                                             protocol::SendWqeFields fields,
                                             std::span<std::uint8_t> out) const;
  [[nodiscard]] std::uint32_t encode_data(const SendRequest& request,
                                          const protocol::SendWqeFields& fields,
                                          std::span<std::uint8_t> out) const;
  PostStatus append_send(std::uint64_t wr_id, WcOpcode opcode,
                         std::span<const std::uint8_t> blocks);
  void ring_doorbell(std::uint16_t last_index, bool alone);
  [[nodiscard]] std::uint8_t* block(std::uint32_t index) const;
  [[nodiscard]] PostStatus receive_room() const;
  [[nodiscard]] std::span<std::uint8_t> next_receive_wqe() const;
  void commit_receive(std::uint64_t wr_id);
  void complete_send(const protocol::Cqe& cqe, WorkCompletion& out);
  void complete_receive(const protocol::Cqe& cqe, WorkCompletion& out);
  void reset();
  [[nodiscard]] bool can_send() const { return state_ >= QpState::kRts; }

  // These send commands, during which another thread may destroy a QP: device_qp.cpp.
  /// After a sign of an error: asks the NIC for the state.
  static void refresh_state(QueueContext& context, std::uint32_t qpn);
  /// Posting a receive rings no doorbell, so a QP in ERROR has to be told to flush it.
  void flush_receives();
  void learn_state(QpState state);

  QueueContext& context_;
  QpConfig config_;
  bool datagram_;
  std::uint32_t sq_blocks_;
  std::uint32_t receive_stride_;
  DmaMemory send_ring_;
  DmaMemory receive_ring_;
  DmaMemory record_;
  sim::Ring<PostedSend> sends_;          // grows with use, so that a million QPs stay small
  std::vector<std::uint64_t> receives_;  // wr_id, by place in the receive ring
  std::uint32_t number_ = 0;
  std::uint16_t sq_producer_ = 0;  // in blocks, as is the next
  std::uint16_t sq_consumer_ = 0;

  std::uint16_t rq_producer_ = 0;
  std::uint16_t rq_consumer_ = 0;
  QpState state_ = QpState::kReset;
  std::uint8_t source_index_ = 0;  // the NIC keeps the address instead
  std::uint8_t priority_ = 0;      // and this only with a VLAN
};

}  // namespace rnicsim::testbench
