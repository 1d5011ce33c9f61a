// What a process owns.
#pragma once

#include <cerrno>
#include <deque>
#include <map>
#include <memory>

#include "testbench/driver/device.h"
#include "testbench/exec/handler.h"
#include "testbench/verbs/calls.h"

namespace rnicsim::verbs {

class Kernel;

/// Ends the call with that errno.
[[noreturn]] void refuse(int error);
inline void require(bool holds, int otherwise = EINVAL) {
  if (!holds) refuse(otherwise);
}

/// Events that wait behind a descriptor of the program's.
template <class Event>
class EventQueue {
 public:
  void open(exec::Process& process, std::uint32_t fd) {
    fd_ = process.open_event_fd(static_cast<int>(fd));
    require(fd_ != nullptr, EBADF);
  }
  void push(const Event& event) {
    events_.push_back(event);
    fd_->post();
  }
  /// After the program has read the descriptor. The event may have been withdrawn since.
  Event pop() {
    require(!events_.empty(), EAGAIN);
    const Event event = events_.front();
    events_.pop_front();
    return event;
  }
  template <class Condition>
  std::vector<Event> withdraw(const Condition& condition) {
    std::vector<Event> withdrawn;
    std::erase_if(events_, [&](const Event& event) {
      if (!condition(event)) return false;
      withdrawn.push_back(event);
      fd_->take();
      return true;
    });
    return withdrawn;
  }

 private:
  std::unique_ptr<exec::EventFd> fd_;
  std::deque<Event> events_;
};

struct Context;

struct Object {
  /// An object may use only those of later ranks.
  enum class Rank : std::uint8_t { kId, kQp, kInPd, kCq, kInContext, kContext };

  explicit Object(Rank its_rank) : rank(its_rank) {}
  virtual ~Object() = default;
  /// Frees its part of the NIC, on a thread of the host. If that is refused, nothing has changed.
  virtual void release(Kernel& /*kernel*/) {}

  Rank rank;
  Handle handle = 0;
  Context* context = nullptr;  ///< null for the connection manager's
  Cookie cookie = 0;
};

struct Context : Object {
  Context() : Object(Rank::kContext) { context = this; }
  void release(Kernel& kernel) override;

  EventQueue<AsyncEvent> events;
};

struct Pd : Object {
  Pd() : Object(Rank::kInContext) {}
  void release(Kernel& kernel) override;

  testbench::Pd pd;
};

struct Ah : Object {
  Ah() : Object(Rank::kInPd) {}

  testbench::Ah ah;
};

struct Channel : Object {
  Channel() : Object(Rank::kInContext) {}
  void release(Kernel& /*kernel*/) override { require(users == 0, EBUSY); }

  EventQueue<Cookie> events;
  std::uint32_t users = 0;
};

struct Cq : Object {
  Cq() : Object(Rank::kCq) {}
  void release(Kernel& kernel) override;

  testbench::Cq* cq = nullptr;
  Channel* channel = nullptr;
};

struct Srq : Object {
  Srq() : Object(Rank::kInPd) {}
  void release(Kernel& kernel) override;

  testbench::Srq* srq = nullptr;
};

struct Qp : Object {
  Qp() : Object(Rank::kQp) {}
  void release(Kernel& kernel) override;

  testbench::Qp* qp = nullptr;
  std::vector<Gid> groups;
  bool abandoned = false;  ///< its context is closing, so it leaves its groups
};

/// A call holds each object that it works on, so that no other thread destroys it meanwhile.
class Objects {
 public:
  explicit Objects(Kernel& kernel) : kernel_(kernel) {}

  Handle add(const std::shared_ptr<Object>& object);
  /// Null if there is none of that kind.
  template <class Kind>
  [[nodiscard]] std::shared_ptr<Kind> look_for(Handle handle) const {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : std::dynamic_pointer_cast<Kind>(found->second);
  }
  template <class Kind>
  [[nodiscard]] std::shared_ptr<Kind> find(Handle handle) const {
    std::shared_ptr<Kind> object = look_for<Kind>(handle);
    require(object != nullptr);
    return object;
  }
  /// With a context goes all that is in it.
  void destroy(Handle handle);
  void destroy_all();

 private:
  /// Of one context, or all that there is.
  void destroy_contents(const Context* context);
  std::shared_ptr<Object> take(Handle handle);
  void release(const std::shared_ptr<Object>& object);

  Kernel& kernel_;
  std::map<Handle, std::shared_ptr<Object>> objects_;
};

}  // namespace rnicsim::verbs
