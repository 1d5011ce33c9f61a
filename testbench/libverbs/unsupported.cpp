// What the NIC lacks. The real libraries must not be handed our objects, so these are defined too.
#include <poll.h>
#include <sys/select.h>

#include "testbench/libverbs/library.h"
#pragma GCC visibility push(default)
#include <rdma/rsocket.h>
#pragma GCC visibility pop

using namespace rnicsim::verbs::library;

namespace {

int refused() { return status_of(-EOPNOTSUPP); }

}  // namespace

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd*, uint64_t, size_t, uint64_t, int, int) {
  return no_object(EOPNOTSUPP);
}

// Objects that processes share. None can be imported, so there is none to let go of.
ibv_context* ibv_import_device(int) { return no_object(EOPNOTSUPP); }
ibv_pd* ibv_import_pd(ibv_context*, uint32_t) { return no_object(EOPNOTSUPP); }
ibv_mr* ibv_import_mr(ibv_pd*, uint32_t) { return no_object(EOPNOTSUPP); }
ibv_dm* ibv_import_dm(ibv_context*, uint32_t) { return no_object(EOPNOTSUPP); }
void ibv_unimport_pd(ibv_pd*) { errno = EOPNOTSUPP; }
void ibv_unimport_mr(ibv_mr*) { errno = EOPNOTSUPP; }
void ibv_unimport_dm(ibv_dm*) { errno = EOPNOTSUPP; }

// Enhanced connection establishment, which carries a vendor's options.
int ibv_query_ece(ibv_qp*, ibv_ece*) { return fail(EOPNOTSUPP); }
int ibv_set_ece(ibv_qp*, ibv_ece*) { return fail(EOPNOTSUPP); }
int rdma_set_local_ece(rdma_cm_id*, ibv_ece*) { return refused(); }
int rdma_get_remote_ece(rdma_cm_id*, ibv_ece*) { return refused(); }
int rdma_reject_ece(rdma_cm_id*, const void*, uint8_t) { return refused(); }

// There are no rsockets, but programs also wait for other descriptors with these two.
int rpoll(pollfd* fds, nfds_t nfds, int timeout) { return poll(fds, nfds, timeout); }
int rselect(int nfds, fd_set* readfds, fd_set* writefds, fd_set* exceptfds, timeval* timeout) {
  return select(nfds, readfds, writefds, exceptfds, timeout);
}

int rsocket(int, int, int) { return refused(); }
int rbind(int, const sockaddr*, socklen_t) { return refused(); }
int rlisten(int, int) { return refused(); }
int raccept(int, sockaddr*, socklen_t*) { return refused(); }
int rconnect(int, const sockaddr*, socklen_t) { return refused(); }
int rshutdown(int, int) { return refused(); }
int rclose(int) { return refused(); }
ssize_t rrecv(int, void*, size_t, int) { return refused(); }
ssize_t rrecvfrom(int, void*, size_t, int, sockaddr*, socklen_t*) { return refused(); }
ssize_t rrecvmsg(int, msghdr*, int) { return refused(); }
ssize_t rsend(int, const void*, size_t, int) { return refused(); }
ssize_t rsendto(int, const void*, size_t, int, const sockaddr*, socklen_t) { return refused(); }
ssize_t rsendmsg(int, const msghdr*, int) { return refused(); }
ssize_t rread(int, void*, size_t) { return refused(); }
ssize_t rreadv(int, const iovec*, int) { return refused(); }
ssize_t rwrite(int, const void*, size_t) { return refused(); }
ssize_t rwritev(int, const iovec*, int) { return refused(); }
int rgetpeername(int, sockaddr*, socklen_t*) { return refused(); }
int rgetsockname(int, sockaddr*, socklen_t*) { return refused(); }
int rsetsockopt(int, int, int, const void*, socklen_t) { return refused(); }
int rgetsockopt(int, int, int, void*, socklen_t*) { return refused(); }
int rfcntl(int, int, ...) { return refused(); }
off_t riomap(int, void*, size_t, int, int, off_t) { return refused(); }
int riounmap(int, void*, size_t) { return refused(); }
size_t riowrite(int, const void*, size_t, off_t, int) { return refused(); }
