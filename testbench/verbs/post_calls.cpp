// Work requests, from the program's form to the driver's.
#include <endian.h>

#include <vector>

#include "testbench/verbs/call.h"

namespace rnicsim::verbs {
namespace {

using testbench::SendOpcode;
using testbench::Sge;

constexpr std::uint32_t kAllFlags =
    IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE;
/// The driver refuses it, and so posts only those before.
constexpr testbench::SendRequest kBadRequest{.flags = UINT8_MAX};

/// What a request points at. None moves while the list is posted.
struct Operands {
  testbench::Ah ah;
  testbench::KeyChange key_change;
};

/// `all` has been given room for every entry that the call can hold.
std::span<const Sge> take_entries(Call& call, std::uint64_t count, std::vector<Sge>& all) {
  const std::size_t first = all.size();
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto entry = call.take<ibv_sge>();
    all.push_back({entry.length, entry.lkey, entry.addr});
  }
  return {all.data() + first, count};
}

bool is_supported(const Send& send) {
  if (send.opcode == IBV_WR_ATOMIC_WRITE) return send.inline_bytes == 8 && send.address % 8 == 0;
  return send.opcode <= IBV_WR_SEND_WITH_INV;
}

testbench::KeyChange binding_of(const Send& send) {
  return {.kind = testbench::KeyChange::Kind::BindWindow,
          .key = send.key,
          .new_variant = static_cast<std::uint8_t>(send.immediate),
          .access = static_cast<std::uint8_t>(send.window_access),
          .start = send.address,
          .length = send.window_length,
          .parent = send.window_region,
          .type_2 = send.window_type == IBV_MW_TYPE_2};
}

testbench::SendRequest take_send(Call& call, Operands& operands, std::vector<Sge>& entries) {
  const auto send = call.take<Send>();
  testbench::SendRequest request{
      .wr_id = send.wr_id,
      .opcode = static_cast<SendOpcode>(send.opcode),
      .flags = static_cast<std::uint8_t>(send.flags),
      .gather = take_entries(call, send.entries, entries),
      .inline_data = call.take_bytes(padded(send.inline_bytes)).first(send.inline_bytes),
      .remote_address = send.address,
      .rkey = send.key,
      .immediate = be32toh(send.immediate),
      .invalidate_key = send.immediate,
      .compare_add = send.compare_add,
      .swap = send.swap,
      .remote_qpn = send.remote_qpn,
      .remote_qkey = send.remote_qkey};
  if (!is_supported(send) || (send.flags & ~kAllFlags) != 0) return kBadRequest;
  if (send.opcode == IBV_WR_BIND_MW) {
    if ((send.window_access & ~testbench::kAccessAll) != 0) return kBadRequest;
    operands.key_change = binding_of(send);
    request.key_change = &operands.key_change;
  }
  if (const auto ah = call.objects.look_for<Ah>(send.ah)) {
    operands.ah = ah->ah;
    request.ah = &operands.ah;
  }
  return request;
}

std::int64_t answer(Call& call, const testbench::PostResult& result) {
  call.give(result.posted);
  if (result.ok()) return 0;
  return result.status == testbench::PostStatus::kQueueFull ? -ENOMEM : -EINVAL;
}

std::int64_t post_send(Call& call, const Posting& posting) {
  require(posting.count <= call.request.size() / sizeof(Send));
  const auto qp = call.objects.find<Qp>(posting.queue);
  const std::size_t wanted = qp->qp->outstanding_sends() + posting.count;
  require(posting.all_or_none == 0 || wanted <= qp->qp->config().max_send_wr, ENOMEM);
  std::vector<Operands> operands(posting.count);
  std::vector<Sge> entries;
  entries.reserve(call.request.size() / sizeof(ibv_sge));
  std::vector<testbench::SendRequest> requests;
  requests.reserve(posting.count);
  for (Operands& its : operands) requests.push_back(take_send(call, its, entries));
  return answer(call, qp->qp->post_send(requests));
}

std::int64_t post_receive(Call& call, const Posting& posting) {
  std::vector<Sge> entries;
  entries.reserve(call.request.size() / sizeof(ibv_sge));
  std::vector<testbench::ReceiveRequest> requests;
  for (std::uint32_t i = 0; i < posting.count; ++i) {
    const auto receive = call.take<Receive>();
    requests.push_back({receive.wr_id, take_entries(call, receive.entries, entries)});
  }
  if (const auto qp = call.objects.look_for<Qp>(posting.queue)) {
    return answer(call, qp->qp->post_recv(requests));
  }
  const auto srq = call.objects.find<Srq>(posting.queue);
  return answer(call, srq->srq->post_recv(requests));
}

}  // namespace

std::int64_t serve_post(Call& call) {
  const auto posting = call.take<Posting>();
  if (call.op == Op::kPostSend) return post_send(call, posting);
  return call.op == Op::kPostReceive ? post_receive(call, posting) : -ENOSYS;
}

}  // namespace rnicsim::verbs
