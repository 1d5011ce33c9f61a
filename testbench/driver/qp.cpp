#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "testbench/driver/queues.h"

namespace rnicsim::testbench {
namespace {

using protocol::kWqeBlockBytes;
using protocol::kWqeSegmentBytes;
using protocol::WqeOpcode;

struct Operation {
  WqeOpcode wqe;
  WcOpcode completion;
};
/// By SendOpcode.
constexpr std::array<Operation, 10> kOperations{{{WqeOpcode::Write, WcOpcode::kWrite},
                                                 {WqeOpcode::WriteImmediate, WcOpcode::kWrite},
                                                 {WqeOpcode::Send, WcOpcode::kSend},
                                                 {WqeOpcode::SendImmediate, WcOpcode::kSend},
                                                 {WqeOpcode::Read, WcOpcode::kRead},
                                                 {WqeOpcode::CompareSwap, WcOpcode::kCompareSwap},
                                                 {WqeOpcode::FetchAdd, WcOpcode::kFetchAdd},
                                                 {WqeOpcode::Umr, WcOpcode::kLocalInvalidate},
                                                 {WqeOpcode::Umr, WcOpcode::kBindWindow},
                                                 {WqeOpcode::SendInvalidate, WcOpcode::kSend}}};
constexpr Operation kAtomicWrite{WqeOpcode::Write, WcOpcode::kAtomicWrite};
constexpr Operation kRegistration{WqeOpcode::Umr, WcOpcode::kRegister};

constexpr std::uint32_t kKeyWqeBlocks = protocol::wqe_blocks(protocol::kMaxKeyWqeDs);
constexpr std::uint32_t kLongestEntry = protocol::kInlineFlag;
constexpr std::uint8_t kAllFlags = kSendFence | kSendSignaled | kSendSolicited | kSendInline;
constexpr std::size_t kDoorbellBytes = 8;

const Operation* operation_of(SendOpcode opcode) {
  const auto index = static_cast<std::size_t>(opcode);
  if (index < kOperations.size()) return &kOperations[index];
  if (opcode == SendOpcode::kAtomicWrite) return &kAtomicWrite;
  return opcode == SendOpcode::kRegister ? &kRegistration : nullptr;
}

bool is_datagram(const QpConfig& config) {
  return config.type == QpType::kUd || config.type == QpType::kGsi;
}

std::uint32_t blocks_per_request(const QpConfig& config) {
  return std::max(send_wqe_blocks(config.max_send_sge, config.max_inline, is_datagram(config)),
                  config.many_key_changes ? kKeyWqeBlocks : 1);
}

QpConfig checked(QpConfig config) {
  const auto limit = [](const char* what, std::uint32_t value, std::uint32_t most) {
    if (value <= most) return;
    throw DriverError(std::errc::invalid_argument,
                      fmt::format("create_qp: {} is {}, but the most is {}", what, value, most));
  };
  if (config.send_cq == nullptr || config.receive_cq == nullptr) {
    throw DriverError(std::errc::invalid_argument, "create_qp: a QP needs both its CQs");
  }
  if (config.srq != nullptr) config.max_receive_wr = config.max_receive_sge = 0;
  // An address vector takes two segments more than a remote address.
  const std::uint32_t fewer = is_datagram(config) ? 2 : 0;
  limit("max_send_sge", config.max_send_sge, kMaxSendSge - fewer);
  limit("max_receive_sge", config.max_receive_sge, kMaxReceiveSge);
  limit("max_inline", config.max_inline, kMaxInlineBytes - fewer * kWqeSegmentBytes);
  limit("max_receive_wr", config.max_receive_wr, kMaxQueueEntries);
  limit("max_send_wr", config.max_send_wr, kMaxQueueEntries / blocks_per_request(config));
  return config;
}

std::uint8_t wqe_flags(std::uint8_t flags, bool signal_all) {
  return (signal_all || (flags & kSendSignaled) != 0 ? protocol::kWqeSignaled : 0) |
         ((flags & kSendSolicited) != 0 ? protocol::kWqeSolicited : 0) |
         ((flags & kSendFence) != 0 ? protocol::kWqeFence : 0);
}

WcOpcode raw_completion(std::span<const std::uint8_t> wqe) {
  if (const std::optional<KeyChange> change = protocol::decode_key_wqe(wqe)) {
    if (change->kind == KeyChange::Kind::Register) return WcOpcode::kRegister;
    if (change->kind == KeyChange::Kind::BindWindow) return WcOpcode::kBindWindow;
  }
  const WqeOpcode opcode = protocol::decode_wqe_doorbell(wqe.data()).opcode;
  const auto* found = std::ranges::find(kOperations, opcode, &Operation::wqe);
  return found == kOperations.end() ? WcOpcode::kSend : found->completion;
}

std::uint32_t encode_key_change(const SendRequest& request, const protocol::SendWqeFields& fields,
                                std::span<std::uint8_t> out) {
  if (request.opcode == SendOpcode::kLocalInvalidate) {
    return protocol::encode_key_wqe(fields, {.key = request.invalidate_key}, out);
  }
  const auto kind = request.opcode == SendOpcode::kRegister ? KeyChange::Kind::Register
                                                            : KeyChange::Kind::BindWindow;
  if (request.key_change == nullptr || request.key_change->kind != kind) return 0;
  return protocol::encode_key_wqe(fields, *request.key_change, out);
}

/// A segment's length has 31 bits, so an entry of exactly 2 GiB goes as two halves.
std::uint32_t encode_in_halves(const protocol::SendWqeFields& fields, std::span<const Sge> gather,
                               std::span<std::uint8_t> out) {
  std::vector<Sge> segments;
  for (Sge entry : gather) {
    if (entry.length == kLongestEntry) {
      entry.length /= 2;
      segments.push_back(entry);
      entry.address += entry.length;
    }
    segments.push_back(entry);
  }
  return protocol::encode_send_wqe(fields, segments, out);
}

std::uint16_t distance(std::uint16_t from, std::uint16_t to) { return to - from; }

[[noreturn]] void fail_unmatched(const protocol::Cqe& cqe, const char* queue) {
  throw DriverError(std::errc::io_error,
                    fmt::format("a CQE names WQE {} of QP {:#x}'s {} queue, which is not due",
                                cqe.wqe_counter, cqe.qpn, queue));
}

}  // namespace

Qp::Qp(QueueContext& context, const QpConfig& config)
    : context_(context),
      config_(checked(config)),
      datagram_(is_datagram(config)),
      sq_blocks_(
          std::bit_ceil(std::max(config.max_send_wr * blocks_per_request(config), kKeyWqeBlocks))),
      receive_stride_(std::bit_ceil(config_.max_receive_sge) * kWqeSegmentBytes),
      send_ring_(context.platform, std::uint64_t{sq_blocks_} * kWqeBlockBytes),
      receive_ring_(context.platform,
                    std::uint64_t{std::bit_ceil(config_.max_receive_wr)} * receive_stride_),
      record_(context.platform, protocol::kDoorbellRecordBytes),

      receives_(std::bit_ceil(config_.max_receive_wr)) {}

PostResult Qp::post_send(std::span<const SendRequest> requests) {
  if (requests.empty()) return {};
  const bool watched = context_.platform.on_post.has_listeners();
  const std::uint64_t began = watched ? context_.platform.now_ns() : 0;
  context_.platform.spend(CpuWork::kPostSend, static_cast<std::uint32_t>(requests.size()));
  if (!can_send()) return {PostStatus::kBadState};
  PostResult result;
  std::uint16_t last_index = 0;
  for (const SendRequest& request : requests) {
    const std::uint16_t index = sq_producer_;
    const std::uint32_t bytes = encode(request, context_.wqe);
    result.status = bytes == 0
                        ? PostStatus::kBadArgument
                        : append_send(request.wr_id, operation_of(request.opcode)->completion,
                                      {context_.wqe.data(), bytes});
    if (!result.ok()) break;
    if (watched) context_.platform.on_post(number_, index, began);
    last_index = index;
    ++result.posted;
  }
  if (result.posted != 0) ring_doorbell(last_index, result.posted == 1);
  return result;
}

PostResult Qp::post_raw_send(std::uint64_t wr_id, std::span<const std::uint8_t> wqe) {
  context_.platform.spend(CpuWork::kPostSend, 1);
  if (!can_send()) return {PostStatus::kBadState};
  if (wqe.size() < kWqeSegmentBytes) return {PostStatus::kBadArgument};
  const std::uint32_t blocks = protocol::wqe_blocks(protocol::decode_wqe_doorbell(wqe.data()).ds);
  const std::size_t bytes = std::size_t{blocks} * kWqeBlockBytes;
  context_.wqe.fill(0);
  std::copy_n(wqe.begin(), std::min(wqe.size(), bytes), context_.wqe.begin());
  const std::uint16_t index = sq_producer_;
  const PostStatus status =
      append_send(wr_id, raw_completion(context_.wqe), {context_.wqe.data(), bytes});
  if (status != PostStatus::kOk) return {status};
  ring_doorbell(index, true);
  return {status, 1};
}

// Returns the size in bytes of the whole blocks that it wrote, or 0 for a bad request.
std::uint32_t Qp::encode(const SendRequest& request, std::span<std::uint8_t> out) const {
  const Operation* operation = operation_of(request.opcode);
  if (operation == nullptr || (request.flags & ~kAllFlags) != 0) return 0;
  const protocol::SendWqeFields fields{.opcode = operation->wqe,
                                       .index = sq_producer_,
                                       .qpn = number_,
                                       .flags = wqe_flags(request.flags, config_.signal_all)};
  const std::uint32_t ds = fields.opcode == WqeOpcode::Umr ? encode_key_change(request, fields, out)
                                                           : encode_message(request, fields, out);
  if (ds == 0) return 0;
  const std::uint32_t bytes = protocol::wqe_blocks(ds) * kWqeBlockBytes;
  for (std::uint32_t at = ds * kWqeSegmentBytes; at < bytes; at += kWqeSegmentBytes) {
    std::memset(&out[at], 0, kWqeSegmentBytes);
  }
  return bytes;
}

// Returns the DS count, or 0. An operation that the QP's type lacks is left for the NIC to fail.
std::uint32_t Qp::encode_message(const SendRequest& request, protocol::SendWqeFields fields,
                                 std::span<std::uint8_t> out) const {
  const WqeOpcode opcode = fields.opcode;
  const bool swaps = opcode == WqeOpcode::CompareSwap;
  if (protocol::has_immediate(opcode)) fields.immediate = request.immediate;
  if (opcode == WqeOpcode::SendInvalidate) fields.immediate = request.invalidate_key;
  fields.remote_address = request.remote_address;
  fields.rkey = request.rkey;
  fields.swap_add = swaps ? request.swap : request.compare_add;
  fields.compare = swaps ? request.compare_add : 0;
  if (!datagram_ || !protocol::is_datagram_send(opcode)) return encode_data(request, fields, out);

  if (request.ah == nullptr || request.remote_qpn > protocol::kMask24) return 0;
  protocol::AddressVector address = request.ah->vector;
  address.destination_qp = request.remote_qpn;
  address.qkey = request.remote_qkey;
  fields.address = &address;
  return encode_data(request, fields, out);
}

std::uint32_t Qp::encode_data(const SendRequest& request, const protocol::SendWqeFields& fields,
                              std::span<std::uint8_t> out) const {
  if ((request.flags & kSendInline) == 0) {
    if (request.gather.size() > config_.max_send_sge || !request.inline_data.empty()) return 0;
    const std::uint32_t ds = protocol::encode_send_wqe(fields, request.gather, out);
    return ds != 0 ? ds : encode_in_halves(fields, request.gather, out);
  }
  const bool fetches = fields.opcode == WqeOpcode::Read || protocol::is_atomic(fields.opcode);
  if (fetches || !request.gather.empty() || request.inline_data.size() > config_.max_inline)
    return 0;
  return protocol::encode_inline_wqe(fields, request.inline_data, out);
}

std::uint8_t* Qp::block(std::uint32_t index) const {
  return send_ring_.data + std::size_t{index & (sq_blocks_ - 1)} * kWqeBlockBytes;
}

PostStatus Qp::append_send(std::uint64_t wr_id, WcOpcode opcode,
                           std::span<const std::uint8_t> blocks) {
  const auto count = static_cast<std::uint8_t>(blocks.size() / kWqeBlockBytes);
  if (sends_.size() >= config_.max_send_wr ||
      std::uint32_t{distance(sq_consumer_, sq_producer_)} + count > sq_blocks_) {
    return PostStatus::kQueueFull;
  }
  sends_.push({wr_id, sq_producer_, count, opcode});
  for (std::size_t at = 0; at < blocks.size(); at += kWqeBlockBytes) {
    std::memcpy(block(sq_producer_++), &blocks[at], kWqeBlockBytes);
  }
  return PostStatus::kOk;
}

void Qp::ring_doorbell(std::uint16_t last_index, bool alone) {
  protocol::store_be32(record_.data + protocol::kQpRecordSendOffset, sq_producer_);
  const std::uint64_t address = context_.uar + protocol::kUarBlueFlame + context_.push_half;
  context_.push_half ^= protocol::kBlueFlameHalfBytes;

  const std::uint32_t ds = protocol::decode_wqe_doorbell(block(last_index)).ds;
  if (!context_.push_wqe || !alone || ds <= 1 ||
      ds * kWqeSegmentBytes > protocol::kBlueFlameHalfBytes) {
    context_.platform.mmio_write(address, {block(last_index), kDoorbellBytes});
    return;
  }
  for (std::uint32_t i = 0; i < protocol::wqe_blocks(ds); ++i) {
    context_.platform.mmio_push(address + std::uint64_t{i} * kWqeBlockBytes,
                                {block(last_index + i), kWqeBlockBytes});
  }
}

PostResult Qp::post_recv(std::span<const ReceiveRequest> requests) {
  context_.platform.spend(CpuWork::kPostReceive, static_cast<std::uint32_t>(requests.size()));
  PostResult result;
  for (const ReceiveRequest& request : requests) {
    result.status = receive_room();
    if (!result.ok()) break;
    if (request.scatter.size() > config_.max_receive_sge ||
        !protocol::encode_receive_wqe(request.scatter, next_receive_wqe())) {
      result.status = PostStatus::kBadArgument;
      break;
    }
    commit_receive(request.wr_id);
    ++result.posted;
  }
  if (state_ == QpState::kError) flush_receives();
  return result;
}

PostResult Qp::post_raw_recv(std::uint64_t wr_id, std::span<const std::uint8_t> wqe) {
  context_.platform.spend(CpuWork::kPostReceive, 1);
  if (const PostStatus status = receive_room(); status != PostStatus::kOk) return {status};
  if (wqe.size() > receive_stride_ || wqe.size() % kWqeSegmentBytes != 0) {
    return {PostStatus::kBadArgument};
  }
  std::ranges::copy(wqe, next_receive_wqe().begin());
  protocol::encode_receive_wqe({}, next_receive_wqe().subspan(wqe.size()));
  commit_receive(wr_id);
  flush_receives();
  return {PostStatus::kOk, 1};
}

PostStatus Qp::receive_room() const {
  if (config_.srq != nullptr) return PostStatus::kBadArgument;
  if (state_ == QpState::kReset) return PostStatus::kBadState;
  const bool full = distance(rq_consumer_, rq_producer_) >= config_.max_receive_wr;
  return full ? PostStatus::kQueueFull : PostStatus::kOk;
}

std::span<std::uint8_t> Qp::next_receive_wqe() const {
  return {receive_ring_.data + (rq_producer_ & (receives_.size() - 1)) * receive_stride_,
          receive_stride_};
}

void Qp::commit_receive(std::uint64_t wr_id) {
  receives_[rq_producer_++ & (receives_.size() - 1)] = wr_id;
  protocol::store_be32(record_.data + protocol::kQpRecordReceiveOffset, rq_producer_);
}

// A completion also frees the unsignalled requests before it.
void Qp::complete_send(const protocol::Cqe& cqe, WorkCompletion& out) {
  for (std::size_t next = 0; next != sends_.size();) {
    const PostedSend posted = sends_[next++];
    if (posted.index != cqe.wqe_counter) continue;
    for (; next != 0; --next) sends_.pop();
    sq_consumer_ = posted.index + posted.blocks;
    out.wr_id = posted.wr_id;
    out.opcode = posted.opcode;
    context_.platform.on_poll(number_, posted.index);
    return;
  }
  fail_unmatched(cqe, "send");
}

void Qp::complete_receive(const protocol::Cqe& cqe, WorkCompletion& out) {
  if (Srq* srq = config_.srq) {
    if (!srq->is_posted(cqe.wqe_counter)) fail_unmatched(cqe, "shared receive");
    out.wr_id = srq->release(cqe.wqe_counter);
  } else {
    if (rq_consumer_ == rq_producer_ || cqe.wqe_counter != rq_consumer_) {
      fail_unmatched(cqe, "receive");
    }
    out.wr_id = receives_[rq_consumer_++ & (receives_.size() - 1)];
  }
  const bool write = cqe.opcode == protocol::CqeOpcode::ResponderWriteImmediate;
  out.opcode = write ? WcOpcode::kReceiveWriteImmediate : WcOpcode::kReceive;
  out.has_immediate = write || cqe.opcode == protocol::CqeOpcode::ResponderSendImmediate;
  out.immediate = out.has_immediate ? cqe.immediate : 0;
  out.has_invalidated_key = cqe.opcode == protocol::CqeOpcode::ResponderSendInvalidate;
  out.invalidated_key = out.has_invalidated_key ? cqe.immediate : 0;
  out.source_qp = cqe.source_qp;
  out.has_grh = cqe.has_grh;
  out.network = cqe.network;
}

void Qp::reset() {
  config_.send_cq->purge(*this);
  config_.receive_cq->purge(*this);
  sends_.clear();
  sq_producer_ = sq_consumer_ = rq_producer_ = rq_consumer_ = 0;
  source_index_ = priority_ = 0;
  std::memset(record_.data, 0, protocol::kDoorbellRecordBytes);
}

}  // namespace rnicsim::testbench
