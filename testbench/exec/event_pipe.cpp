#include "testbench/exec/event_pipe.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <cerrno>

namespace rnicsim::exec {

std::optional<EventPipe> EventPipe::open(int pid, int fd) {
  const std::string path = fmt::format("/proc/{}/fd/{}", pid, fd);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode)) return std::nullopt;
  Descriptor end(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  if (!end.is_open()) return std::nullopt;
  return EventPipe(std::move(end));
}

bool EventPipe::is_read() const {
  pollfd watched{end_.get()};
  return poll(&watched, 1, 0) == 0;
}

bool EventPipe::put(std::span<const std::uint8_t> bytes) const {
  return write(end_.get(), bytes.data(), bytes.size()) >= 0 || errno != EPIPE;
}

// A reading end that stayed open would hide that the program has closed its own.
bool EventPipe::take_back(std::span<std::uint8_t> bytes) const {
  const std::string path = fmt::format("/proc/self/fd/{}", end_.get());
  const Descriptor reader(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return read(reader.get(), bytes.data(), bytes.size()) == std::ssize(bytes);
}

}  // namespace rnicsim::exec
