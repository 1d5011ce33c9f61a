#include "testbench/exec/program.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "model/sim/error.h"
#include "testbench/exec/channel.h"

namespace rnicsim::exec {
namespace {

constexpr int kPipeBytes = 1 << 20;
constexpr std::size_t kLongestLine = 1U << 16U;
constexpr int kCannotRun = 2;

bool is_program(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::vector<std::string> environment_with(const std::string& setting, const std::string& library) {
  const std::string preload = "LD_PRELOAD=";
  const std::string channel = std::string(kChannelVariable) + "=";
  std::vector<std::string> lines;
  for (char** line = environ; *line != nullptr; ++line) {
    const std::string_view text = *line;
    if (!text.starts_with(preload) && !text.starts_with(channel)) lines.emplace_back(text);
  }
  const char* others = std::getenv("LD_PRELOAD");
  lines.push_back(preload + (others != nullptr ? std::string(others) + ":" : "") + library);
  lines.push_back(setting);
  return lines;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// In the child. A group of its own keeps the terminal's Ctrl-C for the simulator.
void prepare_process(int output, int errors) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int number = 1; number < SIGRTMIN; ++number) std::signal(number, SIG_DFL);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (is_program(name)) return name;
    const bool exists = access(name.c_str(), F_OK) == 0;
    throw sim::InputError(fmt::format("cannot run '{}': {}", name,
                                      exists ? "not an executable file" : "no such file"));
  }
  const char* variable = std::getenv("PATH");
  const std::string folders = variable != nullptr ? variable : "/usr/bin:/bin";
  for (std::size_t from = 0, end = 0; end != std::string::npos; from = end + 1) {
    end = folders.find(':', from);
    const std::string folder = folders.substr(from, end - from);
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (is_program(path)) return path;
  }
  throw sim::InputError(fmt::format("cannot run '{}': no such program in PATH", name));
}

Program::~Program() {
  if (pid_ == 0) return;
  // The first process has not been reaped, so the number is still this group's.
  kill(-pid_, SIGKILL);
  while (waitpid(-pid_, nullptr, 0) > 0 || errno == EINTR) continue;
}

std::string Program::name() const { return spec_.path.substr(spec_.path.rfind('/') + 1); }

std::string Program::title() const { return fmt::format("{} on host{}", name(), spec_.host); }

std::array<std::uint64_t, 2> Program::output_inodes() {
  std::array<std::uint64_t, 2> inodes{};
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    Stream& stream = streams_[i];
    if (!stream.reader.is_open()) {
      std::array<int, 2> ends{};
      checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
      stream = {Descriptor(ends[0]), Descriptor(ends[1])};
      fcntl(ends[0], F_SETFL, O_NONBLOCK);
      fcntl(ends[0], F_SETPIPE_SZ, kPipeBytes);
    }
    struct stat status {};
    fstat(stream.reader.get(), &status);
    inodes[i] = status.st_ino;
  }
  return inodes;
}

void Program::start(const std::string& setting, std::int32_t& pid) {
  std::vector<std::string> words = spec_.arguments;
  std::vector<std::string> lines = environment_with(setting, options_.library);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> environment = pointers_to(lines);
  pid_ = checked(fork(), "cannot start a program");
  if (pid_ == 0) {
    pid = getpid();
    prepare_process(streams_[0].writer.get(), streams_[1].writer.get());
    execve(spec_.path.c_str(), arguments.data(), environment.data());
    dprintf(STDERR_FILENO, "cannot run '%s': %s\n", spec_.path.c_str(), std::strerror(errno));
    _exit(kCannotRun);
  }
  setpgid(pid_, pid_);
  for (Stream& stream : streams_) stream.writer = Descriptor();
}

void Program::print_output(bool all) {
  print(streams_[0], false, all);
  print(streams_[1], true, all);
}

void Program::print(Stream& stream, bool is_error, bool all) {
  std::array<char, 4096> piece;
  for (ssize_t got = 0; (got = read(stream.reader.get(), piece.data(), piece.size())) > 0;) {
    stream.text.append(piece.data(), got);
  }
  std::string lines;
  std::string_view rest = stream.text;
  while (!rest.empty()) {
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos && !all && rest.size() < kLongestLine) break;
    lines += fmt::format("[host{}] {}\n", spec_.host, rest.substr(0, end));
    rest.remove_prefix(std::min(end, rest.size() - 1) + 1);
  }
  stream.text.erase(0, stream.text.size() - rest.size());
  if (!lines.empty()) options_.print(lines, is_error);
}

void Program::note_end() {
  siginfo_t info{};
  waitid(P_PID, pid_, &info, WEXITED | WNOWAIT);
  ending_ = {true, info.si_code == CLD_EXITED ? info.si_status : 0,
             info.si_code == CLD_EXITED ? 0 : info.si_status};
}

}  // namespace rnicsim::exec
