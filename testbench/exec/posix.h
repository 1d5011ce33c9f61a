// What the simulator needs of the real machine to keep real processes.
#pragma once

#include <unistd.h>

#include <string>
#include <utility>

namespace rnicsim::exec {

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] bool is_open() const { return fd_ >= 0; }

 private:
  int fd_;
};

/// Throws std::system_error, from errno, if `result` is negative.
int checked(long result, const char* what);

/// Makes this process the parent of orphans, keeps it and its children on the present CPU, since
/// they take turns, and gives children fixed addresses. Returns whether the last was allowed.
bool prepare_to_keep_programs();

/// A handle that never comes to mean another process, as a pid can.
class RealProcess {
 public:
  explicit RealProcess(int pid);

  [[nodiscard]] int pid() const { return pid_; }
  /// Waits for up to `milliseconds`. Once it is true, the parent has its SIGCHLD.
  [[nodiscard]] bool has_ended(int milliseconds = 0) const;
  /// The letter in /proc, or 'X' if the thread is gone.
  [[nodiscard]] char state_of(int thread) const;
  void kill() const;
  /// For a child of ours.
  void reap() const;

 private:
  int pid_;
  Descriptor handle_;
};

}  // namespace rnicsim::exec
