// What the tests of virtual functions share.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "testbench/tests/common.h"

namespace rnicsim::testbench::vfs {

using Bytes = std::vector<std::uint8_t>;

inline constexpr std::uint64_t kQuietNs = 50'000;

/// Two hosts with three VFs each, and applications on some of their functions.
struct Rig {
  explicit Rig(Settings settings = {}) : system(settings.set("pcie.vfs", "3")) {}

  void run(const std::function<void()>& program, unsigned host = 0) {
    system.host(host).spawn("test", program);
    system.run_until_idle();
  }
  void run(const Side& side, const std::function<void()>& program) {
    side.host->spawn("test", program);
    system.run_until_idle();
  }

  /// On a thread of the side's host.
  static void open(Side& side, std::uint16_t function, QpType type) {
    side.device = &side.host->device(function);
    side.pd = side.device->alloc_pd();
    side.mr = side.device->reg_mr(side.pd, side.buffer);
    side.cq = &side.device->create_cq();
    side.qp = &side.device->create_qp({side.pd, side.cq, side.cq, 128, 128, 1, 1, 0, false, type});
    if (type != QpType::kRc) side.device->activate_qp(*side.qp, kQkey);
  }
  Side& add(unsigned host, std::uint16_t function, QpType type = QpType::kRc) {
    Side& side = sides.emplace_back();
    side.host = &system.host(host);
    side.peer = &side;
    side.buffer = side.host->memory().allocate(1U << 16U);
    std::fill_n(side.buffer.data, side.buffer.bytes, static_cast<std::uint8_t>(sides.size()));
    run(side, [&] { open(side, function, type); });
    return side;
  }
  void aim(Side& from, Side& to, const PortAddress& address) {
    from.peer = &to;
    run(from, [&] {
      from.device->connect_qp(*from.qp, {.destination = address,
                                         .destination_qp = to.qp->number(),
                                         .ack_timeout = 3,
                                         .retry_count = 1});
    });
  }
  void connect(Side& a, Side& b) {
    aim(a, b, b.device->address());
    aim(b, a, a.device->address());
  }
  WcStatus outcome(Side& side, const SendRequest& request) {
    WcStatus status{};
    run(side, [&] {
      side.post(request);
      status = side.cq->next().status;
    });
    return status;
  }
  std::size_t completions(Side& side) {
    std::array<WorkCompletion, 16> found{};
    std::size_t count = 0;
    run(side, [&] { count = side.cq->poll(found); });
    return count;
  }
  [[nodiscard]] std::uint64_t count(const std::string& name) const { return system.counter(name); }

  System system;
  std::deque<Side> sides;
};

inline bool untouched(const Side& side) {
  return side.bytes(0, side.buffer.bytes) == Bytes(side.buffer.bytes, side.buffer.data[0xFFFF]);
}

/// The message of the refusal, or "accepted".
inline std::string refusal(const std::function<void()>& call) {
  try {
    call();
  } catch (const DriverError& error) {
    return error.what();
  }
  return "accepted";
}

inline void expect(const char* words, const std::function<void()>& call) {
  const std::string message = refusal(call);
  INFO("'" << message << "' should say '" << words << "'");
  CHECK(message.find(words) != std::string::npos);
}

}  // namespace rnicsim::testbench::vfs
