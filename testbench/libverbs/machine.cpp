// How programs find the device's address: among the network interfaces, or through sysfs.
#include <dlfcn.h>
#include <net/if.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

#include "testbench/libverbs/cm.h"
#pragma GCC visibility push(default)
#include <ifaddrs.h>
#pragma GCC visibility pop

using namespace rnicsim;
using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

namespace {

template <class Function>
Function* next_definition(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

struct Interface {
  void describe(const char* its_name, unsigned flags, const Gid& its_address, int prefix_bytes) {
    const auto family = static_cast<std::uint16_t>(is_ipv4(its_address) ? AF_INET : AF_INET6);
    Gid bits{};
    std::memset(bits.data(), 0xFF, prefix_bytes);
    address = socket_address_of({its_address, 0, family});
    mask = socket_address_of({bits, 0, family});
    std::snprintf(name.data(), name.size(), "%s", its_name);
    entry.ifa_name = name.data();
    entry.ifa_flags = flags | IFF_UP | IFF_RUNNING;
    entry.ifa_addr = reinterpret_cast<sockaddr*>(&address);
    entry.ifa_netmask = reinterpret_cast<sockaddr*>(&mask);
  }

  ifaddrs entry{};
  sockaddr_storage address{};
  sockaddr_storage mask{};
  std::array<char, IFNAMSIZ> name{};
};

/// /sys/class/infiniband stands for a folder beside this library. Other paths stay as they are.
class Path {
 public:
  explicit Path(const char* given) : path_(given) {
    constexpr std::string_view kClass = "/sys/class/infiniband";
    Dl_info library{};
    if (path_ == nullptr || std::strncmp(path_, kClass.data(), kClass.size()) != 0) return;
    const char* rest = given + kClass.size();
    if ((*rest != '\0' && *rest != '/') || !preload::attached() ||
        dladdr(reinterpret_cast<void*>(&ipv4_gid), &library) == 0) {
      return;
    }
    const std::string_view file = library.dli_fname;
    std::snprintf(moved_.data(), moved_.size(), "%.*srnicsim-sysfs%s",
                  static_cast<int>(file.rfind('/') + 1), file.data(), rest);
    path_ = moved_.data();
  }
  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;

  [[nodiscard]] const char* get() const { return path_; }

 private:
  const char* path_;
  std::array<char, PATH_MAX> moved_;
};

}  // namespace

// One block, which the C library's freeifaddrs() frees.
int getifaddrs(ifaddrs** list) noexcept {  // NOLINT(readability-inconsistent-declaration-*)
  Identity identity;
  if (ask(Op::kIdentify, Target{}, identity) < 0) {
    return next_definition<int(ifaddrs**)>("getifaddrs")(list);
  }
  using Both = std::array<Interface, 2>;
  void* block = std::malloc(sizeof(Both));
  if (block == nullptr) return -1;
  auto& [loopback, port] = *new (block) Both;
  const std::uint32_t one = htonl(INADDR_LOOPBACK);
  loopback.describe("lo", IFF_LOOPBACK, ipv4_gid(&one), 13);
  port.describe("rnic0", IFF_MULTICAST, identity.address, is_ipv4(identity.address) ? 15 : 8);
  loopback.entry.ifa_next = &port.entry;
  *list = &loopback.entry;
  return 0;
}

// These take the names of functions of the C library, without its declarations.
#define RNICSIM_EXPORT_AS(name) __asm__(name) __attribute__((visibility("default")))
int redirected_stat(const char* path, void* status) RNICSIM_EXPORT_AS("stat");
int redirected_stat64(const char* path, void* status) RNICSIM_EXPORT_AS("stat64");
int redirected_statx(int folder, const char* path, int flags, unsigned mask, void* status)
    RNICSIM_EXPORT_AS("statx");
void* redirected_opendir(const char* path) RNICSIM_EXPORT_AS("opendir");

int redirected_stat(const char* path, void* status) {
  static auto* const kNext = next_definition<decltype(redirected_stat)>("stat");
  return kNext(Path(path).get(), status);
}

int redirected_stat64(const char* path, void* status) { return redirected_stat(path, status); }

int redirected_statx(int folder, const char* path, int flags, unsigned mask, void* status) {
  static auto* const kNext = next_definition<decltype(redirected_statx)>("statx");
  return kNext(folder, Path(path).get(), flags, mask, status);
}

void* redirected_opendir(const char* path) {
  static auto* const kNext = next_definition<decltype(redirected_opendir)>("opendir");
  return kNext(Path(path).get());
}
