// A program for `rnicsim exec` that calls every function of libibverbs and librdmacm, checks the
// effect, and prints "works NAME" or "refused NAME" for verbs_test.py to hold against the manual.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_verbs.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

inline void check(bool holds, const char* what, const char* file, int line) {
  if (holds) return;
  std::printf("%s:%d: failed: %s (errno %d)\n", file, line, what, errno);
  std::exit(1);
}
inline bool is_refusal(long result) {
  return result == EOPNOTSUPP || (result == -1 && errno == EOPNOTSUPP);
}
inline bool is_refusal(const void* result) { return result == nullptr && errno == EOPNOTSUPP; }

#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define CALL(function, ...) (std::puts("works " #function), function(__VA_ARGS__))
#define OK(function, ...) CHECK((std::puts("works " #function), function(__VA_ARGS__)) == 0)
#define REFUSED(function, ...) \
  (errno = 0, CHECK(is_refusal(function(__VA_ARGS__))), std::puts("refused " #function))

inline constexpr int kEveryRight = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                   IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                   IBV_ACCESS_MW_BIND;

template <class Object>
Object* made(Object* object) {
  CHECK(object != nullptr);
  return object;
}

inline std::uint64_t address_of(const void* bytes) {
  return reinterpret_cast<std::uintptr_t>(bytes);
}

inline ibv_wc next_completion(ibv_cq* cq, ibv_wc_status status = IBV_WC_SUCCESS) {
  ibv_wc done{};
  int count = 0;
  while (count == 0) count = ibv_poll_cq(cq, 1, &done);
  CHECK(count == 1 && done.status == status);
  return done;
}

/// A context with a registered buffer, whose QPs talk to each other.
struct Rig {
  Rig();
  ibv_qp* create_qp(ibv_qp_type type, ibv_cq* its_cq, ibv_srq* srq = nullptr) const;
  void connect(ibv_qp* qp, const ibv_qp* peer) const;
  ibv_sge entry(std::size_t word, std::uint32_t bytes = 8) {
    return {address_of(&words.at(word)), bytes, mr->lkey};
  }
  void post_receive(ibv_qp* qp, std::size_t word, std::uint32_t bytes = 8);
  void post_send(ibv_qp* qp, std::size_t word, unsigned flags = IBV_SEND_SIGNALED);

  std::array<std::uint64_t, 64> words{};
  ibv_context* context;
  ibv_pd* pd;
  ibv_mr* mr;
  ibv_cq* cq;
  ibv_ah_attr self{};
};

void check_objects();
void check_traffic();
void check_connections();
void check_refusals();
void check_bad_arguments();
