#include "testbench/libverbs/library.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace rnicsim::verbs::library {
namespace {

constexpr Gid kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
constexpr std::size_t kIpv4At = 12;

}  // namespace

std::int64_t create_with_fd(Op op, Handle parent, int& fd, void* reply, std::size_t reply_bytes) {
  if (!preload::attached()) return -ENODEV;
  fd = preload::make_event_fd();
  if (fd < 0) return -errno;
  const Target request{parent, static_cast<std::uint32_t>(fd)};
  const std::int64_t result =
      preload::call(static_cast<std::uint32_t>(op), &request, sizeof request, reply, reply_bytes);
  if (result < 0) close(fd);
  return result;
}

void Unacknowledged::remove(unsigned count) {
  pthread_mutex_lock(&mutex_);
  count_ -= std::min(count, count_);
  pthread_cond_broadcast(&none_);
  pthread_mutex_unlock(&mutex_);
}

void Unacknowledged::await_none() {
  pthread_mutex_lock(&mutex_);
  while (count_ != 0) pthread_cond_wait(&none_, &mutex_);
  pthread_mutex_unlock(&mutex_);
}

Gid gid_of(const ibv_gid& gid) {
  Gid bytes{};
  std::memcpy(bytes.data(), gid.raw, bytes.size());
  return bytes;
}

ibv_gid to_ibv(const Gid& gid) {
  ibv_gid converted{};
  std::memcpy(converted.raw, gid.data(), gid.size());
  return converted;
}

bool is_ipv4(const Gid& gid) { return std::memcmp(gid.data(), kIpv4Prefix.data(), kIpv4At) == 0; }

Gid ipv4_gid(const void* address) {
  Gid gid = kIpv4Prefix;
  std::memcpy(&gid[kIpv4At], address, gid.size() - kIpv4At);
  return gid;
}

}  // namespace rnicsim::verbs::library
