// Virtual functions: their configuration space, each way from one function to another, and resets.
// sriov_test.py has the traffic and the rate limits.
#include <fmt/core.h>
#include <linux/pci_regs.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>

#include "model/firmware/firmware.h"
#include "model/protocol/doorbell.h"
#include "pcie/address_map.h"
#include "rnic_registers.h"
#include "testbench/driver/command_queue.h"
#include "testbench/tests/common.h"

namespace rnicsim::testbench {
namespace {

using Bytes = std::vector<std::uint8_t>;
using enum SendOpcode;

constexpr std::uint64_t kQuietNs = 50'000;

/// The function that has something, and the one that tries to get at it.
struct Functions {
  std::uint16_t owner;
  std::uint16_t other;
};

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

bool untouched(const Side& side) {
  return side.bytes(0, side.buffer.bytes) == Bytes(side.buffer.bytes, side.buffer.data[0xFFFF]);
}

/// The message of the refusal, or "accepted".
std::string refusal(const std::function<void()>& call) {
  try {
    call();
  } catch (const DriverError& error) {
    return error.what();
  }
  return "accepted";
}

void expect(const char* words, const std::function<void()>& call) {
  const std::string message = refusal(call);
  INFO("'" << message << "' should say '" << words << "'");
  CHECK(message.find(words) != std::string::npos);
}

std::uint32_t config(Host& host, std::uint16_t function, std::uint32_t offset) {
  const std::uint32_t word =
      host.platform().mmio_read(pcie::config_address(function, offset & ~3U));
  return word >> (8 * (offset % 4));
}

/// What lspci makes of a dump of the PF and of VF 2.
std::string ask_lspci(Rig& rig) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("rnicsim-lspci-{}", getpid());
  std::ofstream dump(path);
  rig.run([&] {
    for (const std::uint16_t function : {0, 2}) {
      dump << "01:00." << function << " NIC";
      for (std::uint32_t at = 0; at < pcie::kConfigSpaceBytes; at += 4) {
        if (at % 16 == 0) dump << fmt::format("\n{:03x}:", at);
        const std::uint32_t word = config(rig.system.host(0), function, at);
        for (unsigned byte = 0; byte < 4; ++byte) {
          dump << fmt::format(" {:02x}", (word >> (8 * byte)) & 0xFFU);
        }
      }
      dump << "\n\n";
    }
  });
  dump.close();
  std::string text;
  FILE* lspci = popen(fmt::format("lspci -vvv -F '{}' 2>&1", path.string()).c_str(), "r");
  for (int letter = 0; (letter = std::fgetc(lspci)) != EOF;) text += static_cast<char>(letter);
  pclose(lspci);
  std::filesystem::remove(path);
  return text;
}

TEST_CASE("SR-IOV: the capability is where and what Linux expects") {
  Rig rig;
  Host& host = rig.system.host(0);
  rig.run([&] {
    Platform& pf = host.platform();
    std::uint32_t sriov = PCI_CFG_SPACE_SIZE;
    CHECK(PCI_EXT_CAP_ID(pf.config_read(sriov)) == PCI_EXT_CAP_ID_ARI);
    sriov = PCI_EXT_CAP_NEXT(pf.config_read(sriov));
    CHECK(PCI_EXT_CAP_ID(pf.config_read(sriov)) == PCI_EXT_CAP_ID_SRIOV);
    CHECK((config(host, 0, sriov + PCI_SRIOV_TOTAL_VF) & 0xFFFFU) == 3);
    CHECK(config(host, 1, PCI_CLASS_REVISION) == ~0U);

    // The BARs grow to the system's page size.
    for (const auto& [page_bit, size] :
         {std::pair(1U, 1U << 16U), {0x400U, 1U << 22U}, {1U, 1U << 16U}}) {
      pf.config_write(sriov + PCI_SRIOV_SYS_PGSIZE, page_bit);
      pf.config_write(sriov + PCI_SRIOV_BAR + 8, ~0U);
      CHECK(pf.config_read(sriov + PCI_SRIOV_BAR + 8) ==
            (~(size - 1) | PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH));
    }
    pf.config_write(sriov + PCI_SRIOV_BAR + 4, 9);
    pf.config_write(sriov + PCI_SRIOV_NUM_VF, 2);
    pf.config_write(sriov + PCI_SRIOV_CTRL, PCI_SRIOV_CTRL_VFE);
    pf.config_write(sriov + PCI_SRIOV_NUM_VF, 3);
    CHECK(pf.config_read(sriov + PCI_SRIOV_NUM_VF) == 2);
    CHECK(config(host, 2, PCI_CLASS_REVISION) == config(host, 0, PCI_CLASS_REVISION));
    CHECK(config(host, 2, PCI_VENDOR_ID) == ~0U);
    CHECK(config(host, 2, PCI_BASE_ADDRESS_0) == 0);
    CHECK(config(host, 3, PCI_CLASS_REVISION) == ~0U);

    const auto queue_of = [](std::uint64_t vf) {
      return (9ULL << 32U) + (vf - 1) * pcie::kBar0Bytes + RNIC_INIT_QUEUE_HIGH;
    };
    CHECK(pf.mmio_read(queue_of(2)) == ~0U);
    pf.config_write(sriov + PCI_SRIOV_CTRL, PCI_SRIOV_CTRL_VFE | PCI_SRIOV_CTRL_MSE);
    pf.sleep_ns(kQuietNs);
    pf.mmio_write(queue_of(2), Bytes{7, 0, 0, 0});
    CHECK(pf.mmio_read(queue_of(1)) == 0);
    CHECK(pf.mmio_read(queue_of(2)) == 7);
    CHECK(pf.mmio_read(queue_of(3)) == ~0U);
  });
  const std::string text = ask_lspci(rig);
  INFO(text);
  for (const char* words :
       {"Single Root I/O Virtualization (SR-IOV)", "Enable+ Migration- Interrupt- MSE+",
        "Initial VFs: 3, Total VFs: 3, Number of VFs: 2",
        "VF offset: 1, stride: 1, Device ID: 0002",
        "Supported Page Size: 00000553, System Page Size: 00000001",
        "Region 0: Memory at 0000000900000000 (64-bit, non-prefetchable)"}) {
    CHECK(text.find(words) != std::string::npos);
  }
  for (const char* words : {"FLReset+", "MSI-X: Enable-", "(ARI)"}) {
    CHECK(text.find(words, text.find("01:00.2")) != std::string::npos);
  }
}

TEST_CASE("SR-IOV: a NIC without VFs has no capability") {
  System system;
  Host& host = system.host(0);
  host.spawn("test", [&] {
    CHECK(host.platform().config_read(PCI_CFG_SPACE_SIZE) == 0);
    expect("there is no VF 1: pcie.vfs is 0", [&] { host.device(1); });
    expect("out of range", [&] { host.device().set_vf_rate(1, 1000, 0); });
  });
  system.run();
}

TEST_CASE("SR-IOV: no command reaches an object of another function") {
  const Functions functions = GENERATE(values<Functions>({{1, 2}, {2, 1}, {0, 1}, {1, 0}}));
  Rig rig;
  Side& owner = rig.add(0, functions.owner);
  Side& other = rig.add(0, functions.other);
  Side& far = rig.add(1, 0);
  rig.connect(owner, far);
  rig.run([&] {
    Srq& srq = owner.device->create_srq({owner.pd});
    Device& device = *other.device;
    const char* const absent = "no such object";
    expect(absent, [&] { device.query_qp(*owner.qp); });
    expect(absent, [&] { device.modify_qp(*owner.qp, QpState::kError); });
    expect(absent, [&] { device.destroy_qp(*owner.qp); });
    expect(absent, [&] { device.attach_multicast(*owner.qp, protocol::ipv4_gid(0xE0000001)); });
    expect(absent, [&] { device.moderate_cq(*owner.cq, 1, 1); });
    expect(absent, [&] { device.destroy_cq(*owner.cq); });
    expect(absent, [&] { device.arm_srq(srq, 1); });
    expect(absent, [&] { device.destroy_srq(srq); });
    expect(absent, [&] { device.dealloc_mw({owner.mr.key}); });
    expect(absent, [&] { device.dealloc_pd(owner.pd); });
    expect(absent, [&] { device.reg_mr(owner.pd, other.buffer); });
    expect(absent, [&] { device.create_srq({owner.pd}); });
    expect(absent, [&] { device.create_qp({owner.pd, other.cq, other.cq}); });
    expect(absent, [&] { device.create_qp({other.pd, owner.cq, other.cq}); });
    expect(absent, [&] { device.create_qp({other.pd, other.cq, owner.cq}); });
    expect(absent, [&] {
      device.create_qp({.pd = other.pd, .send_cq = other.cq, .receive_cq = other.cq, .srq = &srq});
    });
    expect("in use", [&] { device.add_address({owner.device->address().gid}); });
  });
  CHECK(rig.outcome(owner, owner.request(kWrite, 0, 64)) == WcStatus::kSuccess);
}

TEST_CASE("SR-IOV: a VF has its own EQs and pages, and may not give the PF's commands") {
  Rig rig;
  rig.add(0, 0);
  rig.add(0, 1);
  Host& host = rig.system.host(0);
  rig.run([&] {
    const PciFunction function(host.platform(2));
    CommandQueue commands(host.platform(2), function);
    const auto set_mac = [&](const protocol::MacAddress& mac) {
      rnic_set_port_mac_in in{RNIC_OP_SET_PORT_MAC};
      std::ranges::copy(mac, in.mac);
      commands.run("", in);
    };
    expect("no such object", [&] { commands.run("", RNIC_OP_DESTROY_EQ, 1); });
    expect("no such object", [&] { commands.run("", RNIC_OP_FREE_UAR, 0); });
    expect("no such object", [&] {
      commands.query<rnic_query_qp_out>("", rnic_object_in{RNIC_OP_QUERY_QP, 1});
    });
    expect("not permitted", [&] { commands.run("", rnic_set_vf_in{RNIC_OP_SET_VF, 2, 9999}); });
    expect("not permitted", [&] { commands.run("", rnic_set_vf_rate_in{RNIC_OP_SET_VF_RATE, 2}); });
    expect("not permitted", [&] { set_mac(host.address(1).mac); });
    expect("accepted", [&] { set_mac(host.address(2).mac); });
    for (unsigned page = 0; page < RNIC_VF_UARS; ++page)
      CHECK(commands.run("", RNIC_OP_ALLOC_UAR) == page);
    expect("none left", [&] { commands.run("", RNIC_OP_ALLOC_UAR); });

    // The firmware's registers are out of its reach.
    function.write(RNIC_FUNCTION_SETUP, 2 | RNIC_FUNCTION_SETUP_LOAD_MAC);
    CHECK(function.read(RNIC_CORE_KHZ) == 0);
    expect("in use", [&] { host.device().set_vf(2, {host.address(1).mac}); });
    expect("in use", [&] { host.device().set_vf(2, {host.address().mac}); });
    expect("out of range", [&] { host.device().set_vf(4, {host.address(4).mac}); });
  });
  CHECK(rig.count("nic0.control.unmapped_accesses") == 2);
}

TEST_CASE("SR-IOV: quotas are set aside, and bind each function alone") {
  Rig rig(Settings()
              .set("host.vf_qps", "2,3")
              .set("host.vf_cqs", "1")
              .set("host.vf_mrs", "1")
              .set("host.vf_srqs", "0")
              .set("host.max_qps", "7"));
  Side& one = rig.add(0, 1);
  Side& two = rig.add(0, 2);
  Side& pf = rig.add(0, 0);
  const auto fill = [](Side& side) {
    unsigned qps = 0;
    while (refusal([&] { side.device->create_qp({side.pd, side.cq, side.cq}); }) == "accepted")
      ++qps;
    return qps;
  };
  rig.run([&] {
    CHECK(fill(pf) == 7 - 2 - 3 - 1);
    CHECK(fill(one) == 1);
    CHECK(fill(two) == 2);
    expect("host.vf_cqs", [&] { one.device->create_cq(); });
    expect("host.vf_mrs", [&] { one.device->reg_mr(one.pd, one.buffer); });
    expect("host.vf_srqs", [&] { one.device->create_srq({one.pd}); });
    one.device->destroy_qp(*one.qp);
    CHECK(fill(two) == 0);
    CHECK(fill(one) == 1);

    expect("none left", [&] { pf.host->device(3); });
    const protocol::MacAddress mac = one.device->address().mac;
    expect("in use", [&] { pf.device->set_vf(1, {mac, 1, 1, 1, 0}); });
    expect("in use", [&] { pf.device->set_vf(1, {{2, 9}, 2, 1, 1, 0}); });
    pf.device->set_vf(1, {mac, 2, 1, 1, 1});
    expect("accepted", [&] { one.device->create_srq({one.pd}); });
  });
}

TEST_CASE("SR-IOV: a doorbell from another function's page of the same number is refused") {
  const Functions functions = GENERATE(values<Functions>({{1, 2}, {0, 1}, {1, 0}}));
  Rig rig;
  Side& owner = rig.add(0, functions.owner);
  rig.add(0, functions.other);
  rig.connect(owner, rig.add(1, 0));
  const auto ring_from = [&](std::uint16_t function) {
    rig.run([&] {
      Platform& platform = owner.host->platform(function);
      const auto ring = [&](std::uint32_t offset, std::uint32_t first, std::uint32_t second) {
        std::array<std::uint8_t, 8> bytes{};
        protocol::store_be32(bytes.data(), first);
        protocol::store_be32(&bytes[4], second);
        platform.mmio_write(platform.bar_window() + offset, bytes);
      };
      ring(protocol::kUarCqDoorbell, 0, owner.cq->number());
      ring(protocol::kUarBlueFlame, 0, owner.qp->number() << 8U | 1U);
    });
  };
  for (const std::uint16_t function : {functions.other, functions.owner}) {
    ring_from(function);
    CHECK(rig.count("nic0.completion.bad_doorbells") == 1);
    CHECK(rig.count("nic0.scheduler.bad_doorbells") == 1);
    CHECK(rig.count("nic0.scheduler.doorbells") == (function == functions.owner ? 1 : 0));
  }
}

TEST_CASE("SR-IOV: another function's key opens nothing, locally or from the wire") {
  Rig rig;
  Side& owner = rig.add(0, GENERATE(0, 1));
  Side& other = rig.add(0, 2);
  Side& far = rig.add(1, 1);
  rig.connect(other, far);
  const SendOpcode opcode = GENERATE(kWrite, kRead, kFetchAdd);
  if (GENERATE(true, false)) {
    const SendRequest request = other.request(opcode, 0, 8);
    other.gather = owner.sge(0, 8);
    CHECK(rig.outcome(other, request) == WcStatus::kLocalProtection);
  } else {
    SendRequest request = far.request(opcode, 0, 8);
    request.rkey = owner.mr.key;
    request.remote_address = owner.mr.address;
    request.compare_add = 1;
    CHECK(rig.outcome(far, request) == WcStatus::kRemoteAccess);
    // Only the function whose QP it was hears of it.
    rig.run([&] {
      CHECK(other.events() == Events{EventType::QpAccessError});
      CHECK(owner.events().empty());
    });
  }
  CHECK(rig.count("nic0.translation.bad_domain") == 1);
  CHECK((untouched(owner) && untouched(far)));
}

TEST_CASE("SR-IOV: a key of one's own cannot map another function's memory") {
  const Functions functions = GENERATE(values<Functions>({{1, 2}, {0, 1}, {1, 0}, {1, 1}}));
  Rig rig;
  Side& owner = rig.add(0, functions.owner);
  Side& other = rig.add(0, functions.other);
  Side& far = rig.add(1, 0);
  rig.connect(other, far);
  FastMr region;
  rig.run([&] {
    region = other.device->alloc_fast_mr(other.pd, 1);
    other.device->map_fast_mr(region, other.buffer.part(0, 4096));
    const Buffer list = other.host->platform(functions.other).allocate_dma(64);
    protocol::store_le64(list.data,
                         owner.host->platform(functions.owner).pin(owner.buffer).addresses[0]);
    region.page_list = list.address;
    const KeyChange change = registration(region, kAccessAll);
    other.post({.opcode = kRegister, .flags = kSendSignaled, .key_change = &change});
    CHECK(other.cq->next().status == WcStatus::kSuccess);
  });
  const bool same = functions.owner == functions.other;
  // A refused write is posted, so the NIC never learns of it.
  for (const SendOpcode opcode : {kRead, kWrite}) {
    const SendRequest request = other.request(opcode, 0, 64);
    other.gather.lkey = region.key;
    CHECK(rig.outcome(other, request) ==
          (opcode == kRead || same ? WcStatus::kSuccess : WcStatus::kLocalProtection));
  }
  CHECK(rig.count("host0.dma_faults") == (same ? 0 : 2));
  CHECK(untouched(owner) == !same);
  CHECK(untouched(far));
}

TEST_CASE("SR-IOV: a packet reaches only a QP of the function that it is addressed to") {
  const Functions functions = GENERATE(values<Functions>({{1, 2}, {0, 1}, {1, 0}}));
  Rig rig;
  Side& owner = rig.add(0, functions.owner);
  Side& other = rig.add(0, functions.other);
  Side& sender = rig.add(GENERATE(0, 1), 3);
  rig.aim(owner, sender, sender.device->address());
  rig.aim(sender, owner, {other.device->address().mac, owner.device->address().gid});
  CHECK(rig.outcome(sender, sender.request(kWrite, 0, 64)) == WcStatus::kRetriesExceeded);
  CHECK(rig.count(functions.owner == 0 ? "nic0.pf.foreign_packets" : "nic0.vf1.foreign_packets") ==
        2);
  CHECK(untouched(owner));
}

TEST_CASE("SR-IOV: each function has a QP 1") {
  Rig rig;
  for (const std::uint16_t function : {0, 1, 2}) {
    Side& side = rig.add(0, function, QpType::kGsi);
    rig.run([&] {
      side.post_receive(0, 256);
      expect("in use", [&] { Rig::open(rig.sides.emplace_back(side), function, QpType::kGsi); });
      rig.sides.pop_back();
    });
  }
  Side& sender = rig.add(1, 3, QpType::kGsi);
  for (std::uint16_t to = 0; to < 4; ++to) {
    const Ah ah = sender.device->create_ah({.destination = rig.system.host(0).address(to)});
    SendRequest request = sender.request(kSend, 0, 10 + to);
    request.ah = &ah;
    request.remote_qpn = kGsiQpn;
    request.remote_qkey = kGsiQkey;
    CHECK(rig.outcome(sender, request) == WcStatus::kSuccess);
  }
  rig.run([&] {
    for (std::uint32_t function = 0; function < 3; ++function) {
      const WorkCompletion arrival = rig.sides[function].cq->next();
      CHECK(arrival.byte_len == 40 + 10 + function);
      CHECK(arrival.source_qp == kGsiQpn);
    }
  });
  CHECK(rig.count("nic0.receive.dropped_packets") == 1);
}

TEST_CASE("SR-IOV: plain frames go by their address, and a VF cannot forge them") {
  Rig rig;
  Side& sender = rig.add(0, 1, QpType::kEthernet);
  rig.add(0, 0, QpType::kEthernet);
  rig.add(0, 2, QpType::kEthernet);
  rig.add(1, 2, QpType::kEthernet);
  for (Side& side : rig.sides) rig.run(side, [&] { side.post_receive(1024, 256); });
  const Host& host = *sender.host;
  const protocol::MacAddress all{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
  struct Case {
    protocol::MacAddress to;
    std::uint16_t from;
    std::uint16_t ether_type;
    std::vector<std::size_t> arrivals;
  };
  const std::vector<Case> cases{{all, 1, 0x88B5, {0, 1, 1, 1}},
                                {host.address(0).mac, 1, 0x88B5, {0, 1, 0, 0}},
                                {host.address(2).mac, 1, 0x88B5, {0, 0, 1, 0}},
                                {rig.system.host(1).address(2).mac, 1, 0x88B5, {0, 0, 0, 1}},
                                {all, 2, 0x88B5, {}},
                                {all, 1, 0x8808, {}},   // a pause
                                {all, 1, 0x8915, {}}};  // RoCEv1
  const Case& frame = cases[GENERATE(range(0, 7))];
  std::ranges::copy(frame.to, sender.buffer.data);
  std::ranges::copy(host.address(frame.from).mac, sender.buffer.data + 6);
  protocol::store_be16(sender.buffer.data + 12, frame.ether_type);
  const bool forged = frame.arrivals.empty();
  CHECK(rig.outcome(sender, sender.request(kSend, 0, 100)) ==
        (forged ? WcStatus::kLocalProtection : WcStatus::kSuccess));
  CHECK(rig.count("nic0.transmit_queue.packets") == (forged ? 0 : 1));
  for (std::size_t i = 0; i < frame.arrivals.size(); ++i) {
    CHECK(rig.completions(rig.sides[i]) == frame.arrivals[i]);
  }
}

TEST_CASE("SR-IOV: bus mastering and interrupt masks are each VF's own") {
  Rig rig;
  Side& one = rig.add(0, 1);
  Side& two = rig.add(0, 2);
  rig.connect(one, two);
  Host& host = *one.host;
  rig.run([&] {
    Platform& masked = host.platform(1);
    const std::uint32_t enabled = masked.config_read(pcie::kMsixCapability);
    masked.config_write(pcie::kMsixCapability, enabled | PCI_MSIX_FLAGS_MASKALL << 16U);
    for (Side* side : {&one, &two}) {
      side->cq->arm();
      side->post(kWrite, 0, 0);
      side->cq->next();
    }
    two.device->wait_cq_event(*two.cq);
    masked.sleep_ns(kQuietNs);
    CHECK(masked.interrupts(1) + host.platform().interrupts(1) == 0);
    masked.config_write(pcie::kMsixCapability, enabled);
    one.device->wait_cq_event(*one.cq);
    CHECK(host.platform(2).interrupts(1) == 1);

    // Once the translation is cached, nothing but bus mastering is in the way.
    one.post(kWrite, 0, 1);
    one.cq->next();
    masked.sleep_ns(kQuietNs);
    two.buffer.data[0] = two.buffer.data[1];
    masked.config_write(PCI_COMMAND, 0);
    two.post(kWrite, 0, 64);
    two.post(kRead, 64, 64);
    CHECK(two.statuses(2) == Statuses{WcStatus::kSuccess, WcStatus::kRemoteOperation});
  });
  CHECK((untouched(one) && untouched(two)));
  CHECK(rig.count("host0.dma_faults") == 0);
}

/// The rate of a flow on VF 2, beside VF 1, which may be reset while it sends and receives.
double beside_a_reset(std::optional<std::uint64_t> reset_after_ns) {
  Rig rig(Settings()
              .set("host.cores", "4")
              .set("host.vf_gbps", "20")
              .set("host.vf_qps", "40")
              .set("host.vf_cqs", "1")
              .set("host.vf_mrs", "2")
              .set("host.vf_srqs", "1"));
  Side& doomed = rig.add(0, 1);
  Side& far = rig.add(1, 1);
  rig.connect(doomed, far);
  Host& host = *doomed.host;
  const auto use_up = [&] {
    Srq& srq = doomed.device->create_srq({doomed.pd});
    doomed.device->alloc_mw(doomed.pd, MwType::k1);
    for (unsigned made = 1; made < 40; ++made) {
      Qp& qp = doomed.device->create_qp({.pd = doomed.pd,
                                         .send_cq = doomed.cq,
                                         .receive_cq = doomed.cq,
                                         .type = QpType::kUd,
                                         .srq = &srq});
      for (unsigned group = 0; made == 1 && group < RNIC_VF_ATTACHMENTS; ++group) {
        doomed.device->attach_multicast(qp, protocol::ipv4_gid(0xE0000001 + group));
      }
      if (made == 2)
        expect("none left",
               [&] { doomed.device->attach_multicast(qp, protocol::ipv4_gid(0xE0000001)); });
    }
  };
  rig.run(use_up);

  Flow& flow = rig.system.add_flow(
      {.sizes = {16384}, .iterations = 60, .client_function = 2, .server_function = 2});
  const auto await_start = [&flow](Host& machine) {
    while (flow.progress().messages_done == 0) machine.platform().sleep_ns(1000);
  };
  Statuses seen_from_far;
  far.host->spawn(
      "far",
      [&] {
        await_start(*far.host);
        for (int i = 0; i < 16; ++i) far.post(i % 2 == 0 ? kWrite : kRead, 0, 32768);
        seen_from_far = far.statuses(16);
      },
      2);
  Bytes left;
  host.spawn(
      "doomed",
      [&] {
        await_start(host);
        for (int i = 0; i < 16; ++i) doomed.post(i % 2 == 0 ? kWrite : kRead, 32768, 32768);
        if (!reset_after_ns) return;
        host.platform().sleep_ns(*reset_after_ns);
        host.reset_vf(1);
        CHECK(!flow.finished());
        std::fill_n(doomed.buffer.data, doomed.buffer.bytes, 0x77);
      },
      2);
  rig.system.run_until_idle();
  CHECK((seen_from_far == successes(16)) == !reset_after_ns);
  if (!reset_after_ns) return flow.results().at(0).gbps;

  CHECK(untouched(doomed));
  CHECK(seen_from_far.back() == WcStatus::kFlushed);
  CHECK(rig.count("host0.dma_faults") == 0);

  // It has all its quotas again, but not its old key.
  const Mr old = doomed.mr;
  rig.run([&] {
    Rig::open(doomed, 1, QpType::kRc);
    use_up();
  });
  Side& next = rig.add(1, 3);
  rig.connect(doomed, next);
  CHECK(rig.outcome(next, next.request(kRead, 0, 64)) == WcStatus::kSuccess);
  CHECK(next.bytes(0, 64) == Bytes(64, 0x77));
  SendRequest stale = next.request(kRead, 0, 64);
  stale.rkey = old.key;
  CHECK(old.key >> 8U == doomed.mr.key >> 8U);
  CHECK(rig.outcome(next, stale) == WcStatus::kRemoteAccess);
  return flow.results().at(0).gbps;
}

TEST_CASE("SR-IOV: a reset under traffic takes back all that a VF owned, and the others go on") {
  const double alone = beside_a_reset(std::nullopt);
  for (const std::uint64_t after_ns : {0, 700, 5'000, 31'000}) {
    INFO(after_ns);
    CHECK(beside_a_reset(after_ns) == Approx(alone).epsilon(0.01));
  }
}

TEST_CASE("SR-IOV: a reset in the middle of a command, and disabling the VFs, leave nothing") {
  Rig rig(Settings().set("host.vf_qps", "1").set("host.vf_cqs", "1"));
  Host& host = rig.system.host(0);
  rig.run([&] {
    Platform& platform = host.platform(1);
    for (std::uint64_t after_ns = 0; after_ns < 3000; after_ns += 150) {
      const PciFunction function(platform);
      CommandQueue commands(platform, function);
      const std::uint32_t pd = commands.run("", RNIC_OP_ALLOC_PD);
      CHECK(pd == RNIC_MAX_PDS);
      const rnic_create_key_in key{
          .opcode = RNIC_OP_CREATE_KEY, .pd = pd, .kind = RNIC_KEY_WINDOW_1};
      CHECK(commands.run("", key) >> 8U == 2);

      const DmaMemory queue(platform, 4096);
      rnic_command_entry entry{.type = RNIC_COMMAND_TYPE,
                               .input_length = sizeof key,
                               .input_mailbox = queue.address + 2048 + 16,
                               .output_length = 16,
                               .status_own = RNIC_OWNER_FIRMWARE};
      std::memcpy(entry.input, &key, sizeof entry.input);
      std::memcpy(queue.data + 2048, &key, sizeof key);
      std::memcpy(queue.data, &entry, sizeof entry);
      function.write(RNIC_INIT_QUEUE_HIGH, static_cast<std::uint32_t>(queue.address >> 32U));
      function.write(RNIC_INIT_DOORBELL, 1);
      platform.sleep_ns(after_ns);
      host.reset_vf(1);
    }
  });
  rig.add(0, 1);
  rig.run([&] {
    host.device().disable_vfs();
    CHECK(config(host, 1, PCI_CLASS_REVISION) == ~0U);
    host.platform().sleep_ns(kQuietNs);
    expect("accepted", [&] { host.device().set_vf(1, {{2, 9}}); });
  });
}

}  // namespace
}  // namespace rnicsim::testbench
