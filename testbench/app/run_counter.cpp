#include "testbench/app/run_counter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace rnicsim::app {
namespace {

constexpr const char* kClearLine = "\r\033[K";

}  // namespace

RunCounter::RunCounter(std::size_t stored, std::size_t to_run)
    : stored_(stored), to_run_(to_run), terminal_(isatty(STDERR_FILENO) != 0) {
  if (stored != 0 && to_run != 0)
    std::fputs(fmt::format("{} of {} runs are stored already\n", stored, stored + to_run).c_str(),
               stderr);
}

RunCounter::~RunCounter() {
  if (drawn_) std::fputs(kClearLine, stderr);
}

void RunCounter::update(std::size_t ended) {
  const Clock::time_point now = Clock::now();
  if (now - last_said_ < std::chrono::milliseconds(terminal_ ? 250 : 5000)) return;
  last_said_ = now;
  std::string line = fmt::format("{} of {} runs", stored_ + ended, stored_ + to_run_);
  if (ended != 0) {
    const auto left =
        std::chrono::ceil<std::chrono::seconds>((now - start_) / ended * (to_run_ - ended)).count();
    line += fmt::format(", about {}:{:02} left", left / 60, left % 60);
  }
  drawn_ = terminal_;
  std::fputs((terminal_ ? kClearLine + line : line + "\n").c_str(), stderr);
}

}  // namespace rnicsim::app
