#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "testbench/host/memory.h"
#include "testbench/verbs/kernel.h"
#include "testbench/verbs/objects.h"

namespace rnicsim::verbs {

/// Pages are mapped whole, so a region takes up to two more than its length.
inline constexpr std::uint64_t kMaxRegionBytes = testbench::Memory::kMaxBufferBytes - 2 * 4096ULL;

/// One call of a program's. Nothing in its request is trusted.
struct Call {
  std::span<const std::uint8_t> take_bytes(std::size_t count) {
    require(count <= request.size());
    const auto bytes = request.first(count);
    request = request.subspan(count);
    return bytes;
  }
  template <class Part>
  Part take() {
    Part part;
    std::memcpy(static_cast<void*>(&part), take_bytes(sizeof part).data(), sizeof part);
    return part;
  }
  /// The object that a Target names, where its value means nothing.
  template <class Kind>
  std::shared_ptr<Kind> take_object() {
    return objects.find<Kind>(take<Target>().handle);
  }
  /// Adds to the reply, as far as the program has room. Returns 0, for success.
  template <class Part>
  std::int64_t give(const Part& part) {
    const std::size_t bytes = std::min(sizeof part, reply.size());
    std::copy_n(reinterpret_cast<const std::uint8_t*>(&part), bytes, reply.begin());
    reply = reply.subspan(bytes);
    return 0;
  }

  Op op;
  std::span<const std::uint8_t> request;
  std::span<std::uint8_t> reply;
  exec::Process& process;
  Kernel& kernel;
  Objects& objects;
};

/// The value of an enumeration, which a program may have set to anything.
template <class Enumeration>
std::uint32_t number_in(const Enumeration& field) {
  std::uint32_t number = 0;
  static_assert(sizeof field == sizeof number);
  std::memcpy(&number, &field, sizeof number);
  return number;
}

ibv_ah_attr ah_attributes_of(const testbench::AhAttributes& path);
/// With all that the NIC knows of them.
ibv_qp_attr qp_attributes_of(const testbench::QpAttributes& attributes);

// Each serves one group of operations, and has a file of its own.
std::int64_t serve_device(Call& call);
std::int64_t serve_domain(Call& call);
std::int64_t serve_cq(Call& call);
std::int64_t serve_qp(Call& call);
std::int64_t serve_post(Call& call);
std::int64_t serve_cm(Call& call);

}  // namespace rnicsim::verbs
