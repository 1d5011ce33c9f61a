#include "testbench/exec/task.h"

#include <algorithm>
#include <stdexcept>

#include "testbench/exec/event_pipe.h"
#include "testbench/exec/stand_in.h"
#include "testbench/host/host.h"

namespace rnicsim::exec {
namespace {

using testbench::Buffer;
using testbench::Memory;

constexpr std::uint64_t kPageBytes = 4096;

/// To the host it is a buffer like any other, but its pages are never touched.
class ProgramRange final : public DmaRange, private testbench::WriteObserver {
 public:
  ProgramRange(Task& task, std::uint64_t address, std::uint64_t bytes)
      : task_(task),
        base_(address - address % kPageBytes),
        pages_(task.host().memory().allocate(
            sim::ceil_div(address + bytes, kPageBytes) * kPageBytes - base_)),
        range_{pages_.data + (address - base_), address, bytes} {
    task.host().memory().observe(pages_, this);
  }
  ~ProgramRange() override { task_.host().memory().release(pages_); }

  [[nodiscard]] Buffer buffer() const override { return range_; }

 private:
  bool on_read(std::uint64_t offset, std::span<std::uint8_t> out) override {
    task_.memory().dma_read(base_ + offset, out, range_.address + range_.bytes);
    return true;
  }
  bool on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) override {
    task_.memory().dma_write(base_ + offset, bytes);
    for (StandIn* thread : task_.threads) thread->sleeper().see_write(base_ + offset, bytes.size());
    return false;
  }
  [[nodiscard]] bool allows_late_writes() const override {
    return std::ranges::none_of(
        task_.threads, [](StandIn* thread) { return thread->sleeper().waits_for_writes(); });
  }

  Task& task_;
  std::uint64_t base_;
  Buffer pages_;
  Buffer range_;
};

/// An event is a byte.
class PipedEvents final : public EventFd {
 public:
  PipedEvents(Machine& machine, EventPipe pipe) : machine_(machine), pipe_(std::move(pipe)) {}

  void post() override {
    if (pipe_.put(event_)) machine_.hear(kData | kNotice);
  }
  bool take() override { return pipe_.take_back(event_); }

 private:
  Machine& machine_;
  EventPipe pipe_;
  std::array<std::uint8_t, 1> event_{};
};

}  // namespace

void Task::end() {
  if (std::exchange(ended_, true)) return;
  memory_.close();
  for (StandIn* thread : threads) thread->sleeper().wake();
}

std::unique_ptr<DmaRange> Task::map(std::uint64_t address, std::uint64_t bytes, bool writable) {
  const bool fits = bytes <= Memory::kMaxBufferBytes - 2 * kPageBytes;
  if (!fits || !memory_.is_mapped(address, bytes, writable)) return nullptr;
  return std::make_unique<ProgramRange>(*this, address, bytes);
}

bool Task::read(std::uint64_t address, std::span<std::uint8_t> out) {
  return memory_.read(address, out);
}

bool Task::write(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  return memory_.write(address, bytes);
}

std::unique_ptr<EventFd> Task::open_event_fd(int fd) {
  std::optional<EventPipe> pipe = EventPipe::open(real_.pid(), fd);
  if (!pipe) return nullptr;
  return std::make_unique<PipedEvents>(machine_, std::move(*pipe));
}

bool Task::poll(const std::uint8_t* byte, const std::function<bool()>& look) {
  return caller().poll(byte, look);
}

bool Task::wait(const std::function<bool()>& met, const char* what, std::uint64_t deadline_ns) {
  while (!met()) {
    if (ended_ || machine_.now_ns() >= deadline_ns) return false;
    caller().expect({.what = what, .news = kNotice, .deadline_ns = deadline_ns});
    caller().sleep();
  }
  return true;
}

void Task::notify() { machine_.hear(kNotice); }

Sleeper& Task::caller() const {
  for (StandIn* thread : threads) {
    if (&thread->thread() == &host().thread()) return thread->sleeper();
  }
  throw std::logic_error("only a call of a process can wait for it");
}

}  // namespace rnicsim::exec
