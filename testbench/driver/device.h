#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "model/firmware/settings_commands.h"
#include "testbench/driver/platform.h"
#include "testbench/driver/queues.h"
#include "testbench/driver/verbs.h"
#include "testbench/driver/vf_types.h"

namespace rnicsim::testbench {

/// The driver of one NIC, which it reaches only over PCIe. Calls block, and throw DriverError if
/// the driver or the firmware refuses. The device owns its queues; destroying it frees their
/// memory and sends no command.
class Device {
 public:
  /// Enumerates the function, places its BARs, sets up MSI-X, waits for the firmware, lends it
  /// context memory, and gives the port its address.
  Device(Platform& platform, const DriverParams& params, const PortAddress& address);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  [[nodiscard]] const PortAddress& address() const;
  [[nodiscard]] DeviceLimits limits(const DriverParams& params) const;
  /// The core clock's cycle count.
  std::uint64_t read_clock();
  PortStatus query_port();
  /// Returns its index in the port's address table, which has 16 entries.
  std::uint8_t add_address(const SourceAddress& source);
  void remove_address(std::uint8_t index);
  /// By index.
  [[nodiscard]] std::span<const std::optional<SourceAddress>> addresses() const;
  [[nodiscard]] Ah create_ah(const AhAttributes& attributes) const;

  /// The NIC starts with the settings of its parameters. A change takes effect under traffic.
  rnic_pfc_settings query_pfc();
  void set_pfc(const rnic_pfc_settings& settings);
  rnic_ets_settings query_ets();
  void set_ets(const rnic_ets_settings& settings);
  rnic_dcqcn_settings query_dcqcn();
  void set_dcqcn(const rnic_dcqcn_settings& settings);

  Pd alloc_pd();
  void dealloc_pd(Pd pd);

  Mr reg_mr(Pd pd, const Buffer& buffer, std::uint32_t access = kAccessAll);
  /// As reg_mr(), but in place of `mr`, whose key it keeps. Refused, it changes nothing.
  Mr rereg_mr(const Mr& mr, Pd pd, const Buffer& buffer, std::uint32_t access);
  /// For a FastMr too.
  void dereg_mr(const Mr& mr);
  FastMr alloc_fast_mr(Pd pd, std::uint32_t max_pages);
  /// Pins the pages that the next kRegister request maps, and lets go of the last ones. The region
  /// must not be registered at the time.
  void map_fast_mr(FastMr& mr, const Buffer& buffer);
  Mw alloc_mw(Pd pd, MwType type);
  void dealloc_mw(const Mw& mw);

  /// For the PF. Host::device() does all this for the VFs that it is asked for. See docs/sriov.md.
  VfLayout enable_vfs();
  void disable_vfs();
  void set_vf(std::uint16_t vf, const VfConfig& config);
  /// 0 Mb/s is no limit.
  void set_vf_rate(std::uint16_t vf, std::uint32_t mbps, std::uint32_t burst_bytes);

  Cq& create_cq(const CqConfig& config = {});
  /// Holds an event back until `count` completions or `period_us` have gone by. Zeros turn it off.
  void moderate_cq(Cq& cq, std::uint32_t count, std::uint32_t period_us);
  /// Refused if the completions that have not been polled would not fit. No thread may be waiting
  /// on the CQ.
  void resize_cq(Cq& cq, std::uint32_t entries);
  void destroy_cq(Cq& cq);
  /// Sleeps until the event that Cq::arm() asked for, and acknowledges it.
  void wait_cq_event(Cq& cq);
  /// The same without waiting: false if no event has been delivered.
  bool poll_cq_event(Cq& cq);
  /// For an interrupt handler: sleeps until `Cq::vector()` has an interrupt. poll_cq_event() then
  /// tells which CQs it was for.
  void wait_interrupt(std::uint32_t vector);
  /// Polls until one of the CQs has a completion, and returns the first such; null at the timeout.
  Cq* wait_any(std::span<Cq* const> cqs, std::uint64_t timeout_ns = Platform::kForever,
               const char* what = "a completion");
  /// The same, but it also returns null when something else wakes the thread.
  Cq* wait_any_once(std::span<Cq* const> cqs, std::uint64_t timeout_ns, const char* what);

  Srq& create_srq(const SrqConfig& config);
  /// Asks for one event when a message leaves fewer than `limit` receives. 0 cancels it.
  void arm_srq(Srq& srq, std::uint32_t limit);
  SrqStatus query_srq(Srq& srq);
  void destroy_srq(Srq& srq);

  Qp& create_qp(const QpConfig& config);
  /// As ibv_modify_qp(): a missing or surplus attribute refuses the call and changes nothing.
  void modify_qp(Qp& qp, const QpAttributes& attributes, std::uint32_t mask);
  /// The same with the attributes that the change needs; for SQD, with `notify_drained`.
  void modify_qp(Qp& qp, QpState state, const QpAttributes& attributes = {});
  /// From RESET through INIT and RTR to RTS.
  void connect_qp(Qp& qp, const QpAttributes& attributes);
  /// The same for a UD or Ethernet QP. QP 1 always gets kGsiQkey.
  void activate_qp(Qp& qp, std::uint32_t qkey = 0, QpAttributes attributes = {});
  QpStatus query_qp(Qp& qp);
  /// Refused while it is in a multicast group.
  void destroy_qp(Qp& qp);
  void attach_multicast(Qp& qp, const protocol::Gid& group);
  void detach_multicast(Qp& qp, const protocol::Gid& group);

  std::optional<AsyncEvent> poll_async_event();
  AsyncEvent wait_async_event();

  /// Why the device needs a reset, and refuses every command; empty while all is well.
  [[nodiscard]] const std::string& failure() const;
  void abandon(const std::string& why);

  /// A word of BAR0, at an offset from the register map.
  std::uint32_t read_register(std::uint32_t offset);
  void write_register(std::uint32_t offset, std::uint32_t value);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rnicsim::testbench
