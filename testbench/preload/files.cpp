#include "testbench/preload/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "model/sim/random.h"
#include "testbench/preload/clock.h"
#include "testbench/preload/link.h"
#include "testbench/preload/processes.h"

namespace rnicsim::preload {
namespace {

using Line = std::array<char, 256>;

void append(long fd, const char* text) { kernel(SYS_write, fd, text, std::strlen(text)); }

void describe_cores(long fd) {
  for (unsigned core = 0; core < slot().cores; ++core) {
    Line line{};
    std::snprintf(line.data(), line.size(),
                  "processor\t: %u\nmodel name\t: rnicsim host\ncpu MHz\t\t: %u.000\n"
                  "flags\t\t: tsc rdtscp constant_tsc nonstop_tsc\n\n",
                  core, static_cast<unsigned>(kCyclesPerNanosecond * 1000));
    append(fd, line.data());
  }
}

void name_hosts(long fd) {
  append(fd, "127.0.0.1 localhost\n::1 localhost\n");
  for (unsigned host = 0; host < channel().hosts; ++host) {
    const auto bytes = std::bit_cast<std::array<std::uint8_t, 4>>(channel().ipv4[host]);
    Line line{};
    std::snprintf(line.data(), line.size(), "%d.%d.%d.%d host%u\n", bytes[0], bytes[1], bytes[2],
                  bytes[3], host);
    append(fd, line.data());
  }
}

long make_up(void (*write)(long), int flags) {
  const long fd = kernel(SYS_memfd_create, "rnicsim", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0);
  if (fd < 0) return fd;
  write(fd);
  kernel(SYS_lseek, fd, 0, SEEK_SET);
  return fd;
}

}  // namespace

long open_file(const SystemCall& call) {
  const std::size_t at = call.number == SYS_openat ? 1 : 0;
  if (call.arguments[at] == 0) return -EFAULT;
  const std::string_view path = call.at<const char>(at);
  const int flags = call.integer(at + 1);
  if ((flags & O_ACCMODE) == O_RDONLY) {
    if (path == "/proc/cpuinfo") return make_up(describe_cores, flags);
    if (path == "/etc/hosts") return make_up(name_hosts, flags);
  }
  constexpr std::string_view kProcesses = "/proc/";
  Line real{};
  if (!path.starts_with(kProcesses) || path.size() >= real.size()) return call.pass();
  int pid = 0;
  const char* rest =
      std::from_chars(path.data() + kProcesses.size(), path.data() + path.size(), pid).ptr;
  if (real_pid(pid) == pid) return call.pass();
  std::snprintf(real.data(), real.size(), "/proc/%d%s", real_pid(pid), rest);
  return call.pass_with(at, real.data());
}

long name_machine(const SystemCall& call) {
  const long result = call.pass();
  if (result != 0) return result;
  utsname& names = *call.at<utsname>(0);
  std::snprintf(names.nodename, sizeof names.nodename, "host%u", slot().host);
  return 0;
}

long list_cores(const SystemCall& call) {
  const std::size_t bytes = (std::size_t{slot().cores} + 63) / 64 * 8;
  if (static_cast<unsigned>(call.arguments[1]) < bytes) return -EINVAL;
  auto* mask = call.at<std::uint8_t>(2);
  std::fill_n(mask, bytes, 0);
  for (unsigned core = 0; core < slot().cores; ++core) mask[core / 8] |= 1U << (core % 8);
  return word(bytes);
}

long fill_randomly(std::uint8_t* bytes, long count) {
  sim::Random random(slot().random);
  std::generate_n(bytes, count, [&] { return static_cast<std::uint8_t>(random.next()); });
  slot().random = random.next();
  return count;
}

}  // namespace rnicsim::preload
