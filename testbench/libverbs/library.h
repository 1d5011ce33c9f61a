// What the files of the library share. It runs inside the program, and keeps only what the program
// may look at: the rest is the simulator's (testbench/verbs).
#pragma once

#include <pthread.h>

#include <cerrno>
#include <cstdint>
#include <memory>

// Whatever these declare, and the library defines, is exported.
#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#pragma GCC visibility pop

#include "testbench/preload/client.h"
#include "testbench/verbs/calls.h"

// These have inline versions, which choose among the functions of the same names.
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace rnicsim::verbs::library {

template <class Request>
std::int64_t ask(Op op, const Request& request) {
  return preload::call(static_cast<std::uint32_t>(op), &request, sizeof request);
}
template <class Request, class Reply>
std::int64_t ask(Op op, const Request& request, Reply& reply) {
  return preload::call(static_cast<std::uint32_t>(op), &request, sizeof request, &reply,
                       sizeof reply);
}

// The ways in which a function fails. Each sets errno.
inline int fail(int error) { return errno = error; }
inline std::nullptr_t no_object(int error) {
  errno = error;
  return nullptr;
}
/// 0, or the errno of a call's result.
inline int error_of(std::int64_t result) {
  return result < 0 ? fail(static_cast<int>(-result)) : 0;
}
/// 0, or -1.
inline int status_of(std::int64_t result) { return error_of(result) == 0 ? 0 : -1; }

/// Hands a new object to the program, unless the call that was to make it has failed.
template <class Object>
Object* adopt(std::unique_ptr<Object> object, std::int64_t result) {
  if (result < 0) {
    object.reset();
    return no_object(error_of(result));
  }
  object->handle = static_cast<Handle>(result);
  return object.release();
}

template <class Object>
int destroy(Object* object) {
  const int error = error_of(ask(Op::kDestroy, Target{object->handle}));
  if (error == 0) delete object;
  return error;
}

/// For an object with a descriptor for its events: returns the call's result.
std::int64_t create_with_fd(Op op, Handle parent, int& fd, void* reply = nullptr,
                            std::size_t reply_bytes = 0);

/// Waits for the next event behind a descriptor. False with errno.
template <class Event>
bool next_event(int fd, Op op, Handle source, Event& event) {
  for (;;) {
    if (!preload::take_event(fd)) return false;
    const std::int64_t result = ask(op, Target{source}, event);
    if (result != -EAGAIN) return error_of(result) == 0;  // or it has been withdrawn
  }
}

/// An object is not freed until the program has acknowledged the events that it took.
class Unacknowledged {
 public:
  void add() { ++count_; }
  void remove(unsigned count);
  void await_none();

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t none_ = PTHREAD_COND_INITIALIZER;
  unsigned count_ = 0;
};

template <class Object>
int destroy_after_events(Object* object) {
  if (const int error = error_of(ask(Op::kDestroy, Target{object->handle}))) return error;
  object->events.await_none();
  delete object;
  return 0;
}

struct Context : verbs_context {
  static Context& of(ibv_context* its) { return *static_cast<Context*>(verbs_get_ctx(its)); }

  Handle handle = 0;
};

struct Cq : ibv_cq_ex {
  static Cq* of(ibv_cq* cq) { return static_cast<Cq*>(reinterpret_cast<ibv_cq_ex*>(cq)); }

  Unacknowledged events;
  Completion current{};  ///< between ibv_start_poll() and ibv_end_poll()
};

struct Srq : ibv_srq {
  Unacknowledged events;
};

struct Mw : ibv_mw {
  /// The NIC wants it for the next binding, and the program need not keep it for type 2.
  std::uint32_t present_key = 0;
};

template <class Object>
Object* object_of(Cookie cookie) {
  return reinterpret_cast<Object*>(cookie);  // NOLINT(performance-no-int-to-ptr)
}
inline Cookie cookie_of(const void* object) { return reinterpret_cast<Cookie>(object); }

Gid gid_of(const ibv_gid& gid);
ibv_gid to_ibv(const Gid& gid);
bool is_ipv4(const Gid& gid);
/// ::ffff:a.b.c.d
Gid ipv4_gid(const void* address);

// Each file puts its functions into a new context.
void offer_domains(verbs_context& context);
void offer_cqs(verbs_context& context);
void offer_qps(verbs_context& context);
void offer_posting(verbs_context& context);

}  // namespace rnicsim::verbs::library
