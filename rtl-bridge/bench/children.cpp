#include "rtl-bridge/bench/children.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <list>
#include <map>
#include <system_error>
#include "rtl-bridge/verilate/child_process.h"

namespace rnicsim::rtl {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kPrintedBytes = 2000;

[[noreturn]] void fail_call(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

class Pipe {
 public:
  Pipe() {
    if (pipe(ends_.data()) != 0) fail_call("cannot make a pipe");
  }
  ~Pipe() {
    for (int& end : ends_) close_end(end);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  [[nodiscard]] int reader() const { return ends_[0]; }
  [[nodiscard]] int writer() const { return ends_[1]; }
  void close_writer() { close_end(ends_[1]); }

  /// Call it when poll() says so. Closes the pipe at its end.
  void read_some() {
    std::array<char, 65536> buffer;
    const ssize_t count = read(reader(), buffer.data(), buffer.size());
    if (count > 0) {
      text.append(buffer.data(), count);
    } else if (count == 0 || errno != EINTR) {
      close_end(ends_[0]);
    }
  }

  std::string text;

 private:
  static void close_end(int& end) {
    if (end >= 0) close(std::exchange(end, -1));
  }

  std::array<int, 2> ends_{-1, -1};
};

Outcome attempt(const std::function<Outcome()>& work) {
  try {
    return work();
  } catch (const sim::InputError& error) {
    return {.bad_input = error.what()};
  } catch (const std::exception& error) {
    return {.failure = Failure{.kind = Failure::Kind::kCrash,
                               .message = std::string("internal error: ") + error.what()}};
  }
}

class Child {
 public:
  Child(std::size_t number, std::chrono::seconds timeout, const std::function<Outcome()>& work)
      : number_(number), timeout_(timeout), process_([&] { return serve(work); }) {
    result_.close_writer();
    console_.close_writer();
  }

  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] std::array<Pipe*, 2> pipes() { return {&result_, &console_}; }

  /// Empty while it runs.
  std::optional<Outcome> outcome() {
    std::string& printed = console_.text;
    if (printed.size() > kPrintedBytes) printed.erase(0, printed.size() - kPrintedBytes);
    const bool running = result_.reader() >= 0 || console_.reader() >= 0;
    if (running && Clock::now() - start_ < timeout_) return {};
    if (running) process_.end();
    Outcome outcome = judge(running, process_.wait());
    if (outcome.failure) outcome.failure->printed = printed;
    return outcome;
  }

 private:
  /// In the child.
  bool serve(const std::function<Outcome()>& work) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(console_.writer(), STDOUT_FILENO);
    dup2(console_.writer(), STDERR_FILENO);
    const std::string bytes = serialise(attempt(work));
    std::FILE* result = fdopen(result_.writer(), "w");
    const bool sent = std::fwrite(bytes.data(), 1, bytes.size(), result) == bytes.size();
    return std::fflush(nullptr) == 0 && sent;
  }

  [[nodiscard]] Outcome judge(bool timed_out, int status) const {
    if (!timed_out && status == 0 && !result_.text.empty()) return deserialise(result_.text);
    Failure failure{.kind = timed_out ? Failure::Kind::kTimeout : Failure::Kind::kCrash};
    if (timed_out) {
      failure.message =
          fmt::format("the run did not end within {} s (--timeout)", timeout_.count());
    } else if (WIFSIGNALED(status)) {
      failure.message = fmt::format("the simulation crashed: {}", strsignal(WTERMSIG(status)));
    } else {
      failure.message = fmt::format("the simulation exited with status {}", WEXITSTATUS(status));
    }
    return {.failure = failure};
  }

  std::size_t number_;
  std::chrono::seconds timeout_;
  Clock::time_point start_ = Clock::now();
  Pipe result_;
  Pipe console_;
  ChildProcess process_;  ///< last, as the child uses the pipes
};

void read_from(std::list<Child>& children) {
  std::vector<Pipe*> pipes;
  std::vector<pollfd> waits;
  for (Child& child : children) {
    for (Pipe* pipe : child.pipes()) {
      pipes.push_back(pipe);
      waits.push_back({.fd = pipe->reader(), .events = POLLIN, .revents = 0});
    }
  }
  constexpr int kPatienceMs = 200;
  if (poll(waits.data(), waits.size(), kPatienceMs) < 0 && errno != EINTR) fail_call("poll");
  for (std::size_t index = 0; index < pipes.size(); ++index) {
    if (waits[index].revents != 0) pipes[index]->read_some();
  }
}

}  // namespace

void Children::run(std::size_t count, const std::function<Outcome(std::size_t)>& work,
                   const std::function<bool(std::size_t, Outcome)>& take) const {
  std::list<Child> running;
  std::map<std::size_t, Outcome> ended;
  for (std::size_t started = 0, taken = 0; taken < count;) {
    for (; started < count && running.size() < jobs; ++started) {
      running.emplace_back(started, timeout, [&] { return work(started); });
    }
    read_from(running);
    if (interrupted && interrupted()) throw Interrupted();
    running.remove_if([&](Child& child) {
      std::optional<Outcome> outcome = child.outcome();
      if (outcome) ended.emplace(child.number(), std::move(*outcome));
      return outcome.has_value();
    });
    for (; ended.contains(taken); ++taken) {
      Outcome outcome = std::move(ended.extract(taken).mapped());
      if (!outcome.bad_input.empty()) throw sim::InputError(outcome.bad_input);
      if (!take(taken, std::move(outcome))) return;
    }
  }
}

Outcome Children::run_one(const std::function<Outcome()>& work) const {
  Outcome result;
  run(
      1, [&](std::size_t) { return work(); },
      [&](std::size_t, Outcome outcome) {
        result = std::move(outcome);
        return true;
      });
  return result;
}

}  // namespace rnicsim::rtl
