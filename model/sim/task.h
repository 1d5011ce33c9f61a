// Sequential hardware, written as coroutines: an Engine is a state machine whose states are the
// places where its Task waits. Every wait is for a modelled resource or a stated number of cycles.
#pragma once

#include <coroutine>
#include <cstddef>
#include <utility>

#include "model/sim/countdown.h"
#include "model/sim/credit_pool.h"
#include "model/sim/process.h"
#include "model/sim/report.h"

namespace rnicsim::sim {

namespace detail {

/// Coroutine frames are recycled, so that calling a task does not allocate.
void* allocate_frame(std::size_t bytes);
void free_frame(void* frame, std::size_t bytes);

struct PromiseBase {
  struct ResumeCaller : std::suspend_always {
    template <class Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> task) noexcept {
      return task.promise().caller;
    }
  };

  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized operator delete is its match
  static void* operator new(std::size_t bytes) { return allocate_frame(bytes); }
  static void operator delete(void* frame, std::size_t bytes) { free_frame(frame, bytes); }
  std::suspend_always initial_suspend() noexcept { return {}; }
  ResumeCaller final_suspend() noexcept { return {}; }
  void unhandled_exception() { throw; }

  std::coroutine_handle<> caller = std::noop_coroutine();
};

template <class T>
struct Result {
  void return_value(T result) { value = std::move(result); }
  T take() { return std::move(value); }
  T value{};
};

template <>
struct Result<void> {
  void return_void() {}
  void take() {}
};

}  // namespace detail

/// A coroutine that starts when it is awaited.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::PromiseBase, detail::Result<T> {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
  };
  using Handle = std::coroutine_handle<promise_type>;

  Task() = default;
  /// One that is over already: a function that seldom waits need not be a coroutine every time.
  static Task done(detail::Result<T> result = {}) {
    Task task;
    task.result_ = std::move(result);
    return task;
  }
  Task(Task&& other) noexcept
      : handle_(std::exchange(other.handle_, nullptr)), result_(std::move(other.result_)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(result_, other.result_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] bool await_ready() const noexcept { return !handle_; }
  Handle await_suspend(std::coroutine_handle<> caller) noexcept {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() { return handle_ ? handle_.promise().take() : result_.take(); }

 private:
  friend class Engine;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
  [[no_unique_address]] detail::Result<T> result_;
};

/// A process that runs one task, from its first wake-up on.
class Engine : public Process, public Part {
 public:
  Engine(Block& block, Clock& clock, Phase phase) : Process(block, clock, phase), Part(block) {}

  /// `co_await until(what, ready)` goes on once `ready()` is true. It is asked now and at every
  /// wake-up, and must see to it that the engine is woken. `what` completes "waits for" in a stall
  /// report; it is null where waiting means being idle.
  template <class Ready>
  auto until(const char* what, Ready ready) {
    return Wait<Ready>{*this, what, ready};
  }
  /// Goes on at the next wake-up, whatever its cause.
  auto woken(const char* what) {
    return until(what, [asked = false]() mutable { return std::exchange(asked, true); });
  }
  auto until_cycle(Cycle cycle) {
    return until("a later cycle", [this, cycle] {
      if (now() >= cycle) return true;
      wake_at(cycle);
      return false;
    });
  }
  auto cycles(Cycle count) { return until_cycle(now() + count); }
  auto finish(const char* what, Countdown& countdown) {
    return until(what, [this, &countdown] { return countdown.done(*this); });
  }
  auto take(const char* what, CreditPool& pool, std::uint32_t amount) {
    return until(what, [this, &pool, amount] { return pool.take(*this, amount); });
  }

  void report(Report& report) const override;

 protected:
  virtual Task<> run() = 0;
  /// Destroys the task. An engine whose task's locals refer to its members calls this first.
  void halt() { task_ = {}; }

 private:
  template <class Ready>
  struct Wait {
    bool await_ready() { return ready(); }
    void await_suspend(std::coroutine_handle<> task) {
      engine.suspended_ = task;
      engine.waits_for_ = what;
      engine.condition_ = &ready;
      engine.is_met_ = [](void* condition) { return (*static_cast<Ready*>(condition))(); };
    }
    void await_resume() {}

    Engine& engine;
    const char* what;
    Ready ready;
  };

  void step() final;

  std::coroutine_handle<> suspended_;
  void* condition_ = nullptr;
  bool (*is_met_)(void*) = nullptr;
  const char* waits_for_ = nullptr;
  Task<> task_;
};

}  // namespace rnicsim::sim
