// Virtual functions: their configuration space, and resets.
// sriov_test.py has the traffic and the rate limits.
#include <fmt/core.h>
#include <linux/pci_regs.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "model/firmware/firmware.h"
#include "pcie/address_map.h"
#include "rnic_registers.h"
#include "testbench/driver/command_queue.h"
#include "testbench/tests/sriov_rig.h"

namespace rnicsim::testbench::vfs {
namespace {

using enum SendOpcode;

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
}  // namespace rnicsim::testbench::vfs
