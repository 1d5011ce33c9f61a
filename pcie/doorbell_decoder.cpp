#include "pcie/doorbell_decoder.h"

#include <algorithm>

#include "model/protocol/doorbell.h"
#include "model/protocol/wqe.h"
#include "pcie/address_map.h"

namespace rnicsim::pcie {
namespace {

constexpr std::size_t kDoorbellBytes = 8;
constexpr std::size_t kEqDoorbellBytes = 4;
static_assert(kDoorbellPageBytes == protocol::kUarPageBytes);

}  // namespace

bool DoorbellDecoder::offer(const Write& write, Port& port) {
  if (write.offset % kDoorbellPageBytes < protocol::kUarBlueFlame) {
    write_event(write, port);
  } else if (write.offset % protocol::kBlueFlameHalfBytes == 0 &&
             write.data.size() >= kDoorbellBytes) {
    return begin_send(write, port);
  } else {
    continue_push(write, port);
  }
  return true;
}

void DoorbellDecoder::write_event(const Write& write, Port& port) {
  using Kind = EventDoorbell::Kind;
  const auto& [function, offset, data] = write;
  const std::uint32_t page = offset / kDoorbellPageBytes;
  const std::uint32_t in_page = offset % kDoorbellPageBytes;
  if (in_page == protocol::kUarCqDoorbell && data.size() == kDoorbellBytes) {
    const protocol::CqArm arm = protocol::decode_cq_arm(protocol::load_be32(data.data()));
    const std::uint32_t queue = protocol::load_be32(&data[4]) & protocol::kMask24;
    port.ring(EventDoorbell{Kind::kCqArm, function, page, queue, arm.consumer_index, arm.sequence,
                            arm.solicited_only});
    ++cq_arms_;
  } else if ((in_page == protocol::kUarEqArm || in_page == protocol::kUarEqUpdate) &&
             data.size() == kEqDoorbellBytes) {
    const protocol::EqDoorbell eq = protocol::decode_eq_doorbell(protocol::load_be32(data.data()));
    const Kind kind = in_page == protocol::kUarEqArm ? Kind::kEqArm : Kind::kEqUpdate;
    port.ring(EventDoorbell{kind, function, page, eq.eqn, eq.consumer_index});
    ++eq_updates_;
  } else {
    ++ignored_;
  }
}

DoorbellDecoder::Push DoorbellDecoder::push_in_half_of(const Write& write) {
  return std::ranges::find_if(open_, [&](const Assembly& assembly) {
    return assembly.doorbell.function == write.function &&
           write.offset - assembly.start < protocol::kBlueFlameHalfBytes;
  });
}

bool DoorbellDecoder::begin_send(const Write& write, Port& port) {
  const std::span<const std::uint8_t> data = write.data;
  const protocol::WqeDoorbell control = protocol::decode_wqe_doorbell(data.data());
  auto earlier = push_in_half_of(write);
  // An unfinished push to this queue goes first too, so that its producer index never steps back.
  if (earlier == open_.end()) {
    earlier = std::ranges::find_if(open_, [&](const Assembly& other) {
      return other.doorbell.function == write.function && other.doorbell.queue == control.qpn;
    });
  }
  if (earlier != open_.end()) {
    close(earlier, port);
    return false;
  }

  const std::uint32_t blocks = protocol::wqe_blocks(control.ds);
  const std::uint32_t bytes = blocks * protocol::kWqeBlockBytes;
  SendDoorbell doorbell{write.function, write.offset / kDoorbellPageBytes, control.qpn,
                        static_cast<std::uint16_t>(control.index + blocks), control.index};
  if (data.size() != kWriteCombiningBytes || bytes > protocol::kBlueFlameHalfBytes) {
    if (data.size() != kDoorbellBytes) ++broken_;
  } else if (!port.take_buffer()) {
    ++no_buffer_;
  } else {
    doorbell.pushed = owner_.buffers().slice(bytes);
    std::copy_n(data.data(), data.size(), doorbell.pushed.data());
  }
  if (doorbell.pushed.length <= kWriteCombiningBytes) {
    ring(std::move(doorbell), port);
  } else {
    open_.push_back({std::move(doorbell), write.offset, kWriteCombiningBytes, owner_.now()});
  }
  return true;
}

void DoorbellDecoder::continue_push(const Write& write, Port& port) {
  const auto push = push_in_half_of(write);
  if (push == open_.end()) {
    ++ignored_;
    return;
  }
  if (write.offset == push->start + push->filled && write.data.size() == kWriteCombiningBytes) {
    std::ranges::copy(write.data, push->doorbell.pushed.data() + push->filled);
    push->filled += kWriteCombiningBytes;
    if (push->filled < push->doorbell.pushed.length) return;
  }
  close(push, port);
}

void DoorbellDecoder::close(Push push, Port& port) {
  if (push->filled < push->doorbell.pushed.length) {
    ++broken_;
    push->doorbell.pushed = {};
    port.free_buffer();
  }
  ring(std::move(push->doorbell), port);
  open_.erase(push);
}

void DoorbellDecoder::ring(SendDoorbell&& doorbell, Port& port) {
  ++(doorbell.pushed.length != 0 ? pushed_ : plain_);
  port.ring(std::move(doorbell));
}

}  // namespace rnicsim::pcie
