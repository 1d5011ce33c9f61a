#include "testbench/preload/descriptors.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "testbench/preload/files.h"
#include "testbench/preload/processes.h"
#include "testbench/preload/sockets.h"
#include "testbench/preload/waits.h"

namespace rnicsim::preload {
namespace {

using exec::kData;
using exec::kRoom;

enum class Kind : std::uint8_t { kPlain, kRandom, kOutput, kLocal, kSocket };

Kind kind_of(int fd) {
  struct stat status {};
  if (kernel(SYS_fstat, fd, &status) != 0) return Kind::kPlain;
  if (S_ISSOCK(status.st_mode)) return Kind::kSocket;
  if (S_ISFIFO(status.st_mode)) {
    const bool printed = status.st_ino == slot().outputs[0] || status.st_ino == slot().outputs[1];
    return printed ? Kind::kOutput : Kind::kLocal;
  }
  if (S_ISCHR(status.st_mode)) {
    const bool random = status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9);
    return random ? Kind::kRandom : Kind::kPlain;
  }
  return (status.st_mode & S_IFMT) == 0 ? Kind::kLocal : Kind::kPlain;  // as an eventfd is
}

int message_flags(const SystemCall& call) {
  switch (call.number) {
    case SYS_recvmsg:
    case SYS_sendmsg:
      return call.integer(2);
    case SYS_recvfrom:
    case SYS_sendto:
    case SYS_recvmmsg:
    case SYS_sendmmsg:
      return call.integer(3);
    default:
      return 0;
  }
}

/// One direction of a pipe, a socket or the like, for the length of a call.
class Stream {
 public:
  Stream(const SystemCall& call, Kind kind, bool sends)
      : fd_(call.integer(0)),
        flags_(kernel(SYS_fcntl, fd_, F_GETFL)),
        blocks_((flags_ & O_NONBLOCK) == 0 && (message_flags(call) & MSG_DONTWAIT) == 0),
        news_((sends ? kData : kRoom) | (kind == Kind::kSocket ? exec::kRemote : 0U)),
        wait_{.news = sends ? kRoom : kData, .at_deadline = -EAGAIN, .restartable = true} {
    timeval limit{};
    socklen_t size = sizeof limit;
    if (kind == Kind::kSocket) {
      kernel(SYS_getsockopt, fd_, SOL_SOCKET, sends ? SO_SNDTIMEO : SO_RCVTIMEO, &limit, &size);
    }
    if (to_nanoseconds(limit) != 0) wait_.deadline = deadline_after(to_nanoseconds(limit));
    if (!blocks_) wait_.deadline = 0;
  }

  [[nodiscard]] bool blocks() const { return blocks_; }

  /// Waits until `call` has moved something. Nobody sees the flag change, as nobody else runs.
  [[nodiscard]] long move(const SystemCall& call) const {
    const long moved = retry(call, wait_, [&] {
      if (blocks_) kernel(SYS_fcntl, fd_, F_SETFL, flags_ | O_NONBLOCK);
      const long result = call.pass();
      if (blocks_) kernel(SYS_fcntl, fd_, F_SETFL, flags_);
      return result;
    });
    if (moved >= 0) slot().news |= news_;
    return moved;
  }

  /// Moves the rest of `pieces`, of which `done` bytes are, and returns the total.
  [[nodiscard]] long finish(const SystemCall& call, long number, std::span<const iovec> pieces,
                            long done) const {
    long start = 0;
    for (const iovec& piece : pieces) {
      const long end = start + word(piece.iov_len);
      while (done < end) {
        const long at = word(piece.iov_base) + done - start;
        const long moved = move({number, {fd_, at, end - done, message_flags(call)}, call.context});
        if (moved <= 0) return done;
        done += moved;
      }
      start = end;
    }
    return done;
  }

 private:
  int fd_;
  long flags_;
  bool blocks_;
  std::uint32_t news_;
  Wait wait_;
};

/// `single` holds the piece of a call that has no list.
std::span<const iovec> pieces_of(const SystemCall& call, iovec& single) {
  switch (call.number) {
    case SYS_write:
    case SYS_sendto:
    case SYS_recvfrom:
      single = {call.at<void>(1), static_cast<std::size_t>(call.arguments[2])};
      return {&single, 1};
    case SYS_writev:
      return {call.at<const iovec>(1), static_cast<std::size_t>(call.integer(2))};
    case SYS_sendmsg:
    case SYS_recvmsg:
      return {call.at<msghdr>(1)->msg_iov, call.at<msghdr>(1)->msg_iovlen};
    default:
      return {};
  }
}

bool is_byte_stream(int fd) {
  int type = 0;
  socklen_t size = sizeof type;
  kernel(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &size);
  return type == SOCK_STREAM;
}

std::uint64_t deadline_in_milliseconds(int milliseconds) {
  return milliseconds < 0 ? exec::kNoDeadline : deadline_after(milliseconds * 1'000'000ULL);
}

long some_or_again(long ready) { return ready == 0 ? -EAGAIN : ready; }

/// `attempt` is the form of `call` that does not wait.
long lock_file(const SystemCall& call, int attempt) {
  return retry(call, {.news = kData, .restartable = true}, [&] {
    const long result = call.pass_with(1, attempt);
    return result == -EACCES ? -EAGAIN : result;
  });
}

}  // namespace

long receive(const SystemCall& call) {
  const Kind kind = kind_of(call.integer(0));
  if (kind == Kind::kRandom && call.number == SYS_read) {
    return fill_randomly(call.at<std::uint8_t>(1), call.arguments[2]);
  }
  const int flags = message_flags(call);
  if ((kind != Kind::kLocal && kind != Kind::kSocket) || (flags & (MSG_OOB | MSG_ERRQUEUE)) != 0) {
    return call.pass();
  }
  const Stream stream(call, kind, false);
  const long done = stream.move(call);
  const bool wants_all = (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && stream.blocks();
  if (done <= 0 || !wants_all || !is_byte_stream(call.integer(0))) return done;
  iovec single{};
  return stream.finish(call, SYS_recvfrom, pieces_of(call, single), done);
}

long transmit(const SystemCall& call) {
  const Kind kind = kind_of(call.integer(0));
  if (kind == Kind::kOutput) slot().news |= exec::kOutput;
  if (kind != Kind::kLocal && kind != Kind::kSocket) return call.pass();
  if ((message_flags(call) & MSG_OOB) != 0) slot().news |= exec::kSignal;
  iovec single{};
  const std::span<const iovec> pieces = pieces_of(call, single);
  if (kind == Kind::kSocket && !pieces.empty() && loses_write(call.integer(0))) {
    long bytes = 0;
    for (const iovec& piece : pieces) bytes += word(piece.iov_len);
    return bytes;
  }
  const Stream stream(call, kind, true);
  const long done = stream.move(call);
  if (done <= 0 || !stream.blocks()) return done;
  return stream.finish(call, kind == Kind::kSocket ? SYS_sendto : SYS_write, pieces, done);
}

long release(const SystemCall& call) {
  const bool replaces = call.number == SYS_dup2 || call.number == SYS_dup3;
  const bool many = call.number == SYS_close_range;
  const bool remote = many || kind_of(call.integer(replaces ? 1 : 0)) == Kind::kSocket;
  slot().news |= kData | kRoom | (remote ? exec::kRemote : 0U);
  return call.pass();
}

long wait_in_poll(const SystemCall& call) {
  const bool precise = call.number == SYS_ppoll;
  const Wait wait{.news = kData | kRoom,
                  .deadline = precise ? deadline_after(call.at<timespec>(2))
                                      : deadline_in_milliseconds(call.integer(2)),
                  .mask = precise ? call.at<SignalSet>(3) : nullptr};
  return retry(call, wait, [&] {
    return some_or_again(kernel(SYS_poll, call.arguments[0], call.arguments[1], 0));
  });
}

long wait_in_select(const SystemCall& call) {
  if (call.integer(0) < 0) return -EINVAL;
  const bool precise = call.number == SYS_pselect6;
  Wait wait{.news = kData | kRoom};
  if (call.arguments[4] != 0) {
    wait.deadline = deadline_after(precise ? to_nanoseconds(*call.at<timespec>(4))
                                           : to_nanoseconds(*call.at<timeval>(4)));
  }
  if (precise && call.arguments[5] != 0) wait.mask = *call.at<const SignalSet*>(5);

  // Each attempt overwrites the sets.
  const int count = std::min(call.integer(0), FD_SETSIZE);
  const std::size_t bytes = (static_cast<std::size_t>(count) + 63) / 64 * 8;
  std::array<fd_set, 3> asked{};
  const auto copy_sets = [&](bool restore) {
    for (std::size_t i = 0; i < asked.size(); ++i) {
      auto* given = call.at<fd_set>(i + 1);
      if (given == nullptr) continue;
      std::memcpy(restore ? given : &asked[i], restore ? &asked[i] : given, bytes);
    }
  };
  copy_sets(false);
  const long ready = retry(call, wait, [&] {
    copy_sets(true);
    timeval no_time{};
    return some_or_again(kernel(SYS_select, count, call.arguments[1], call.arguments[2],
                                call.arguments[3], &no_time));
  });
  if (ready < 0) copy_sets(true);
  if (wait.deadline == exec::kNoDeadline) return ready;
  if (precise) {
    *call.at<timespec>(4) = to_timespec(time_left(wait.deadline));
  } else {
    *call.at<timeval>(4) = to_timeval(time_left(wait.deadline));
  }
  return ready;
}

long wait_in_epoll(const SystemCall& call) {
  const Wait wait{.news = kData | kRoom,
                  .deadline = call.number == SYS_epoll_pwait2
                                  ? deadline_after(call.at<timespec>(3))
                                  : deadline_in_milliseconds(call.integer(3)),
                  .mask = call.number == SYS_epoll_wait ? nullptr : call.at<SignalSet>(4)};
  return retry(call, wait, [&] {
    return some_or_again(
        kernel(SYS_epoll_wait, call.arguments[0], call.arguments[1], call.arguments[2], 0));
  });
}

long control_file(const SystemCall& call) {
  const int command = call.integer(1);
  if (call.number == SYS_flock) {
    slot().news |= kData;
    return (command & LOCK_NB) != 0 ? call.pass() : lock_file(call, command | LOCK_NB);
  }
  switch (command) {
    case F_SETOWN:
      return call.pass_with(2, real_pid(call.integer(2)));
    case F_SETLK:
    case F_OFD_SETLK:
      slot().news |= kData;
      return call.pass();
    case F_SETLKW:
    case F_OFD_SETLKW:
      slot().news |= kData;
      return lock_file(call, command == F_SETLKW ? F_SETLK : F_OFD_SETLK);
    default:
      return call.pass();
  }
}

}  // namespace rnicsim::preload
