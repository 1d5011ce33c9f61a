#include <fmt/format.h>

#include <array>
#include <cstring>
#include <utility>

#include "model/protocol/verbs_status.h"
#include "testbench/driver/queues.h"

namespace rnicsim::testbench {
namespace {

using protocol::kCqeBytes;
using protocol::kOwnerOffset;

WcStatus status_of(protocol::CqeSyndrome syndrome) {
  for (const auto& [known, status] : protocol::kVerbsStatuses) {
    if (known == syndrome && status != 0) return static_cast<WcStatus>(status);
  }
  return WcStatus::kGeneral;
}

bool is_requester(protocol::CqeOpcode opcode) {
  return opcode == protocol::CqeOpcode::Requester || opcode == protocol::CqeOpcode::RequesterError;
}

}  // namespace

Cq::Cq(QueueContext& context, std::uint32_t entries)
    : context_(context),
      entries_(entries),
      ring_(context.platform, std::uint64_t{entries} * kCqeBytes),
      record_(context.platform, protocol::kDoorbellRecordBytes) {
  for (std::uint32_t i = 0; i < entries; ++i)
    entry(i)[kOwnerOffset] = protocol::kCqeInitialOwnerByte;
}

std::uint8_t* Cq::entry(std::uint32_t counter) const {
  return ring_.data + std::size_t{counter & (entries_ - 1)} * kCqeBytes;
}

bool Cq::ready(std::uint32_t counter) const {
  return protocol::cqe_ready(entry(counter)[kOwnerOffset], counter, entries_);
}

std::uint32_t Cq::poll(std::span<WorkCompletion> out) {
  context_.platform.spend(CpuWork::kPoll, 1);
  std::uint32_t count = 0;
  bool failures = false;
  for (; count < out.size() && ready(consumer_); ++count) {
    const protocol::Cqe cqe = protocol::decode_cqe(entry(consumer_++));
    Qp* qp = context_.find(cqe.qpn);
    if (qp == nullptr) {
      throw DriverError(std::errc::io_error,
                        fmt::format("a CQE names QP {:#x}, which does not exist", cqe.qpn));
    }
    WorkCompletion& completion = out[count];
    completion = {.byte_len = cqe.byte_count, .qpn = cqe.qpn, .timestamp = cqe.timestamp};
    if (protocol::is_error(cqe.opcode)) {
      failures = true;
      completion.status = status_of(cqe.syndrome);
      completion.vendor_error = cqe.vendor_syndrome;
    }
    if (is_requester(cqe.opcode)) {
      qp->complete_send(cqe, completion);
    } else {
      qp->complete_receive(cqe, completion);
    }
  }
  if (count != 0) {
    publish_consumer();
    context_.platform.spend(CpuWork::kTakeCompletions, count);
  }
  if (failures) follow_errors(out.first(count));
  return count;
}

void Cq::follow_errors(std::span<const WorkCompletion> completions) {
  // During a command, another thread may destroy this CQ, or reset a QP.
  QueueContext& context = context_;
  bool up_to_date = true;
  for (const WorkCompletion& completion : completions) {
    Qp* qp = context.find(completion.qpn);
    if (completion.status == WcStatus::kSuccess || qp == nullptr) continue;
    if (qp->state() == QpState::kError) continue;
    // Only RC ends in ERROR whatever has failed.
    if (qp->config().type == QpType::kRc && up_to_date) {
      qp->learn_state(QpState::kError);
    } else if (completion.is_receive() || qp->state() != QpState::kSqe) {
      Qp::refresh_state(context, completion.qpn);
    }
    up_to_date = false;
  }
}

void Cq::wait(const char* what) {
  while (!ready(consumer_)) {
    context_.platform.wait_for_write({entry(consumer_) + kOwnerOffset, 1}, what);
  }
}

WorkCompletion Cq::next() {
  WorkCompletion completion;
  do {
    wait();
  } while (poll({&completion, 1}) == 0);
  return completion;
}

std::span<const std::uint8_t> Cq::peek_raw() const {
  return {entry(consumer_), ready(consumer_) ? kCqeBytes : 0};
}

void Cq::arm(bool solicited_only) { arm_from(consumer_, solicited_only); }

void Cq::arm_for_news(bool solicited_only) {
  const std::uint32_t announced = armed_from_ + (arm_sequence_ != armed_sequence_ ? 1 : 0);
  const bool unpolled = announced - consumer_ - 1 < entries_ && ready(announced - 1);
  arm_from(unpolled ? announced : consumer_, solicited_only);
}

void Cq::arm_from(std::uint32_t counter, bool solicited_only) {
  armed_sequence_ = arm_sequence_;
  armed_from_ = counter;
  const std::uint32_t word = protocol::encode_cq_arm({arm_sequence_, solicited_only, counter});
  protocol::store_be32(record_.data + protocol::kCqRecordArmOffset, word);
  std::array<std::uint8_t, 8> doorbell{};
  protocol::store_be32(doorbell.data(), word);
  protocol::store_be32(&doorbell[4], number_);
  context_.platform.mmio_write(context_.uar + protocol::kUarCqDoorbell, doorbell);
}

void Cq::publish_consumer() {
  protocol::store_be32(record_.data + protocol::kCqRecordConsumerOffset,
                       consumer_ & protocol::kMask24);
}

// The NIC has moved on to the other ring. Each completion that it left here goes to the place
// that its count has there.
void Cq::take_ring(Cq& other) {
  std::uint32_t counter = consumer_;
  for (; counter - consumer_ < other.entries_ && ready(counter); ++counter) {
    std::uint8_t* place = other.entry(counter);
    std::memcpy(place, entry(counter), kCqeBytes);
    const unsigned owner = protocol::owner_bit(counter, other.entries_) ? 1 : 0;
    place[kOwnerOffset] = static_cast<std::uint8_t>((place[kOwnerOffset] & ~1U) | owner);
  }
  const bool overran = ready(counter);
  std::swap<Buffer>(ring_, other.ring_);
  std::swap(entries_, other.entries_);
  if (overran) throw DriverError(std::errc::io_error, "resize_cq: the CQ overran as it shrank");
}

// Drops a QP's completions. The others move up towards the NIC's end, and each place keeps its
// owner bit.
void Cq::purge(const Qp& qp) {
  Srq* srq = qp.config().srq;
  std::uint32_t end = consumer_;
  while (end - consumer_ < entries_ && ready(end)) ++end;
  std::uint32_t dropped = 0;
  for (std::uint32_t counter = end; counter-- != consumer_;) {
    const protocol::Cqe cqe = protocol::decode_cqe(entry(counter));
    if (cqe.qpn == qp.number()) {
      if (srq != nullptr && !is_requester(cqe.opcode) && srq->is_posted(cqe.wqe_counter)) {
        srq->release(cqe.wqe_counter);
      }
      ++dropped;
    } else if (dropped != 0) {
      std::uint8_t* place = entry(counter + dropped);
      const unsigned owner = place[kOwnerOffset] & 1U;
      std::memcpy(place, entry(counter), kCqeBytes);
      place[kOwnerOffset] = static_cast<std::uint8_t>((place[kOwnerOffset] & ~1U) | owner);
    }
  }
  consumer_ += dropped;
  publish_consumer();
}

}  // namespace rnicsim::testbench
