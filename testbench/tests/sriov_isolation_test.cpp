// Each way from one function to another: commands, doorbells, keys, packets and interrupts.
#include <linux/pci_regs.h>

#include "model/firmware/firmware.h"
#include "model/protocol/doorbell.h"
#include "pcie/address_map.h"
#include "rnic_registers.h"
#include "testbench/driver/command_queue.h"
#include "testbench/tests/sriov_rig.h"

namespace rnicsim::testbench::vfs {
namespace {

using enum SendOpcode;

/// The function that has something, and the one that tries to get at it.
struct Functions {
  std::uint16_t owner;
  std::uint16_t other;
};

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

}  // namespace
}  // namespace rnicsim::testbench::vfs
