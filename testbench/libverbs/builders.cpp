// The ibv_wr_* functions, which build requests one call at a time. Only ibv_wr_complete() fails.
#include <utility>

#include "testbench/libverbs/qp.h"

namespace rnicsim::verbs::library {
namespace {

Qp& own(ibv_qp_ex* qp) { return *static_cast<Qp*>(qp); }

/// Whether the data are inline depends on the function that sets them, and not on the flags.
Send& begin(ibv_qp_ex* qp, ibv_wr_opcode opcode, std::uint32_t key = 0, std::uint64_t address = 0) {
  own(qp).batch.begin(Send{.wr_id = qp->wr_id,
                           .opcode = opcode,
                           .flags = qp->wr_flags & ~unsigned{IBV_SEND_INLINE},
                           .address = address,
                           .key = key});
  return own(qp).batch.latest();
}

void check(ibv_qp_ex* qp, bool holds) {
  if (!holds) own(qp).error = EINVAL;
}

void set_entries(ibv_qp_ex* qp, std::size_t count, const ibv_sge* entries) {
  check(qp, !own(qp).batch.empty() && add_entries(own(qp).batch, own(qp), entries, count));
}

void set_inline(ibv_qp_ex* qp, const void* bytes, std::size_t count) {
  check(qp, !own(qp).batch.empty() && add_inline(own(qp).batch, own(qp), bytes, count));
}

void set_address(ibv_qp_ex* qp, ibv_ah* ah, std::uint32_t qpn, std::uint32_t qkey) {
  if (own(qp).batch.empty() || ah == nullptr) return check(qp, false);
  Send& send = own(qp).batch.latest();
  send.ah = ah->handle;
  send.remote_qpn = qpn;
  send.remote_qkey = qkey;
}

void start(ibv_qp_ex* qp) {
  pthread_mutex_lock(&qp->qp_base.mutex);
  own(qp).error = 0;
}

Batch finish(ibv_qp_ex* qp) {
  Batch batch = std::exchange(own(qp).batch, {});
  pthread_mutex_unlock(&qp->qp_base.mutex);
  return batch;
}

int complete(ibv_qp_ex* qp) {
  const int error = own(qp).error;
  Batch batch = finish(qp);
  std::uint32_t posted = 0;
  return error != 0 ? fail(error) : batch.post(Op::kPostSend, own(qp).handle, true, posted);
}

void offer_messages(ibv_qp_ex& made) {
  made.wr_send = [](ibv_qp_ex* qp) { begin(qp, IBV_WR_SEND); };
  made.wr_send_imm = [](ibv_qp_ex* qp, __be32 immediate) {
    begin(qp, IBV_WR_SEND_WITH_IMM).immediate = immediate;
  };
  made.wr_send_inv = [](ibv_qp_ex* qp, std::uint32_t key) {
    begin(qp, IBV_WR_SEND_WITH_INV).immediate = key;
  };
  made.wr_send_tso = [](ibv_qp_ex* qp, void*, std::uint16_t, std::uint16_t) { check(qp, false); };
  made.wr_rdma_read = [](ibv_qp_ex* qp, std::uint32_t key, std::uint64_t address) {
    begin(qp, IBV_WR_RDMA_READ, key, address);
  };
  made.wr_rdma_write = [](ibv_qp_ex* qp, std::uint32_t key, std::uint64_t address) {
    begin(qp, IBV_WR_RDMA_WRITE, key, address);
  };
  made.wr_rdma_write_imm = [](ibv_qp_ex* qp, std::uint32_t key, std::uint64_t address,
                              __be32 immediate) {
    begin(qp, IBV_WR_RDMA_WRITE_WITH_IMM, key, address).immediate = immediate;
  };
}

void offer_atomics_and_keys(ibv_qp_ex& made) {
  made.wr_atomic_cmp_swp = [](ibv_qp_ex* qp, std::uint32_t key, std::uint64_t address,
                              std::uint64_t compare, std::uint64_t swap) {
    Send& send = begin(qp, IBV_WR_ATOMIC_CMP_AND_SWP, key, address);
    send.compare_add = compare;
    send.swap = swap;
  };
  made.wr_atomic_fetch_add = [](ibv_qp_ex* qp, std::uint32_t key, std::uint64_t address,
                                std::uint64_t add) {
    begin(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, key, address).compare_add = add;
  };
  made.wr_atomic_write = [](ibv_qp_ex* qp, std::uint32_t key, std::uint64_t address,
                            const void* word) {
    begin(qp, IBV_WR_ATOMIC_WRITE, key, address);
    set_inline(qp, word, sizeof(std::uint64_t));
  };
  made.wr_bind_mw = [](ibv_qp_ex* qp, ibv_mw* mw, std::uint32_t key, const ibv_mw_bind_info* info) {
    describe_binding(begin(qp, IBV_WR_BIND_MW), *mw, key, *info);
  };
  made.wr_local_inv = [](ibv_qp_ex* qp, std::uint32_t key) {
    begin(qp, IBV_WR_LOCAL_INV).immediate = key;
  };
}

void offer_setters(ibv_qp_ex& made) {
  made.wr_set_ud_addr = set_address;
  made.wr_set_xrc_srqn = [](ibv_qp_ex* qp, std::uint32_t) { check(qp, false); };
  made.wr_set_sge_list = set_entries;
  made.wr_set_sge = [](ibv_qp_ex* qp, std::uint32_t key, std::uint64_t address,
                       std::uint32_t length) {
    const ibv_sge entry{address, length, key};
    set_entries(qp, 1, &entry);
  };
  made.wr_set_inline_data = [](ibv_qp_ex* qp, void* bytes, std::size_t count) {
    set_inline(qp, bytes, count);
  };
  made.wr_set_inline_data_list = [](ibv_qp_ex* qp, std::size_t count, const ibv_data_buf* list) {
    for (std::size_t i = 0; i < count; ++i) set_inline(qp, list[i].addr, list[i].length);
  };
}

}  // namespace

void offer_builders(ibv_qp_ex& qp) {
  qp.wr_start = start;
  qp.wr_complete = complete;
  qp.wr_abort = [](ibv_qp_ex* aborted) { finish(aborted); };
  offer_messages(qp);
  offer_atomics_and_keys(qp);
  offer_setters(qp);
}

}  // namespace rnicsim::verbs::library
