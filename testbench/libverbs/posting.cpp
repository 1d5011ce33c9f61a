// Lists of work requests.
#include <cstring>

#include "testbench/libverbs/qp.h"

namespace rnicsim::verbs::library {
namespace {

/// No QP takes a WQE of more than half of this.
constexpr std::size_t kLargestRequestBytes = 2048;
constexpr int kMaxReceiveEntries = 64;

Posting& header_of(std::vector<std::uint8_t>& call) {
  return *reinterpret_cast<Posting*>(call.data());
}

/// What a request says besides its data. False if it lacks something.
bool describe(Send& send, const Qp& qp, const ibv_send_wr& wr) {
  send = {.wr_id = wr.wr_id, .opcode = wr.opcode, .flags = wr.send_flags, .immediate = wr.imm_data};
  if (wr.opcode == IBV_WR_BIND_MW) {
    if (wr.bind_mw.mw == nullptr) return false;
    describe_binding(send, *wr.bind_mw.mw, wr.bind_mw.rkey, wr.bind_mw.bind_info);
  } else if (qp.qp_base.qp_type == IBV_QPT_UD) {
    if (wr.opcode != IBV_WR_SEND && wr.opcode != IBV_WR_SEND_WITH_IMM) return false;
    send.ah = wr.wr.ud.ah == nullptr ? 0 : wr.wr.ud.ah->handle;
    send.remote_qpn = wr.wr.ud.remote_qpn;
    send.remote_qkey = wr.wr.ud.remote_qkey;
  } else if (wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    send.address = wr.wr.atomic.remote_addr;
    send.key = wr.wr.atomic.rkey;
    send.compare_add = wr.wr.atomic.compare_add;
    send.swap = wr.wr.atomic.swap;
  } else {
    send.address = wr.wr.rdma.remote_addr;
    send.key = wr.wr.rdma.rkey;
  }
  return true;
}

bool is_inline(const ibv_send_wr& wr) {
  return (wr.send_flags & IBV_SEND_INLINE) != 0 || wr.opcode == IBV_WR_ATOMIC_WRITE;
}

bool fits(const Qp& qp, const ibv_send_wr& wr) {
  if (wr.num_sge < 0) return false;
  if (!is_inline(wr)) return static_cast<std::uint32_t>(wr.num_sge) <= qp.capacity.max_send_sge;
  std::uint64_t bytes = 0;
  for (int i = 0; i < wr.num_sge; ++i) bytes += wr.sg_list[i].length;
  return bytes <= qp.capacity.max_inline_data;
}

bool add_send(Batch& batch, const Qp& qp, const ibv_send_wr& wr) {
  const bool has_data = wr.opcode != IBV_WR_BIND_MW && wr.opcode != IBV_WR_LOCAL_INV;
  Send send;
  if ((has_data && !fits(qp, wr)) || !describe(send, qp, wr)) return false;
  if (is_inline(wr)) send.flags |= IBV_SEND_INLINE;
  batch.begin(send);
  if (!has_data) return true;
  if (!is_inline(wr)) return add_entries(batch, qp, wr.sg_list, wr.num_sge);
  for (int i = 0; i < wr.num_sge; ++i) {
    add_inline(batch, qp, object_of<void>(wr.sg_list[i].addr), wr.sg_list[i].length);
  }
  return true;
}

bool add_receive(Batch& batch, const ibv_recv_wr& wr) {
  if (wr.num_sge < 0 || wr.num_sge > kMaxReceiveEntries) return false;
  batch.begin(Receive{wr.wr_id, static_cast<std::uint64_t>(wr.num_sge)});
  batch.append(wr.sg_list, wr.num_sge * sizeof(ibv_sge));
  return true;
}

/// Those before the first that is refused are posted.
template <class Request, class Add>
int post_list(Op op, Handle queue, Request* first, Request** bad, const Add& add) {
  Batch batch;
  const Request* malformed = first;
  while (malformed != nullptr && add(batch, *malformed)) malformed = malformed->next;
  std::uint32_t posted = 0;
  int error = batch.post(op, queue, false, posted);
  if (error == 0 && malformed != nullptr) error = fail(EINVAL);
  if (error == 0) return 0;
  for (; posted != 0; --posted) first = first->next;
  if (bad != nullptr) *bad = first;
  return error;
}

int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** bad) {
  return post_list(
      Op::kPostSend, qp->handle, first, bad,
      [qp](Batch& batch, const ibv_send_wr& wr) { return add_send(batch, *Qp::of(qp), wr); });
}

int post_recv(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** bad) {
  return post_list(Op::kPostReceive, qp->handle, first, bad, add_receive);
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* first, ibv_recv_wr** bad) {
  return post_list(Op::kPostReceive, srq->handle, first, bad, add_receive);
}

int bind_mw(ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* bind) {
  ibv_send_wr wr{.wr_id = bind->wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = bind->send_flags};
  wr.bind_mw = {mw, ibv_inc_rkey(mw->rkey), bind->bind_info};
  const int error = post_send(qp, &wr, nullptr);
  if (error == 0) mw->rkey = wr.bind_mw.rkey;
  return error;
}

}  // namespace

void Batch::make_room() {
  if (calls_.empty() || calls_.back().size() + kLargestRequestBytes > preload::kMaxCallBytes) {
    calls_.emplace_back().reserve(sizeof(Posting) + sizeof(Send) + sizeof(ibv_sge));
    calls_.back().resize(sizeof(Posting));
  }
  std::vector<std::uint8_t>& call = calls_.back();
  call.resize(padded(call.size()));
  latest_ = call.size();
  ++header_of(call).count;
}

void Batch::append(const void* bytes, std::size_t count) {
  const auto* first = static_cast<const std::uint8_t*>(bytes);
  calls_.back().insert(calls_.back().end(), first, first + count);
}

Send& Batch::latest() { return *reinterpret_cast<Send*>(&calls_.back()[latest_]); }

int Batch::post(Op op, Handle queue, bool all_or_none, std::uint32_t& posted) {
  for (std::vector<std::uint8_t>& call : calls_) {
    call.resize(padded(call.size()));
    header_of(call).queue = queue;
    header_of(call).all_or_none = all_or_none ? 1 : 0;
    std::uint32_t accepted = 0;
    const std::int64_t result = preload::call(static_cast<std::uint32_t>(op), call.data(),
                                              call.size(), &accepted, sizeof accepted);
    posted += accepted;
    if (result < 0) return error_of(result);
  }
  return 0;
}

bool add_entries(Batch& batch, const Qp& qp, const ibv_sge* entries, std::size_t count) {
  Send& send = batch.latest();
  if (count > qp.capacity.max_send_sge - send.entries || send.inline_bytes != 0) return false;
  send.entries += count;
  batch.append(entries, count * sizeof *entries);
  return true;
}

bool add_inline(Batch& batch, const Qp& qp, const void* bytes, std::size_t count) {
  Send& send = batch.latest();
  if (count > qp.capacity.max_inline_data - send.inline_bytes || send.entries != 0) return false;
  send.flags |= IBV_SEND_INLINE;
  send.inline_bytes += count;
  batch.append(bytes, count);
  return true;
}

void describe_binding(Send& send, ibv_mw& window, std::uint32_t key, const ibv_mw_bind_info& info) {
  std::uint32_t& present_key = static_cast<Mw&>(window).present_key;
  send.key = window.type == IBV_MW_TYPE_1 ? window.rkey : present_key;
  send.immediate = key;
  send.address = info.addr;
  send.window_type = window.type;
  send.window_length = info.length;
  send.window_access = info.mw_access_flags;
  send.window_region = info.mr == nullptr ? 0 : info.mr->lkey;
  if (info.length != 0) present_key = (present_key & ~0xFFU) | (key & 0xFFU);
}

void offer_posting(verbs_context& context) {
  ibv_context_ops& operations = context.context.ops;
  operations.post_send = post_send;
  operations.post_recv = post_recv;
  operations.post_srq_recv = post_srq_recv;
  operations.bind_mw = bind_mw;
}

}  // namespace rnicsim::verbs::library
