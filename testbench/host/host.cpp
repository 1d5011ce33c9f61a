#include "testbench/host/host.h"

#include <algorithm>

#include <mutex>
#include <stdexcept>

#include "pcie/address_map.h"
#include "testbench/host/cpu_port.h"
#include "testbench/host/driver_watch.h"
#include "testbench/host/hypervisor.h"
#include "testbench/host/memory_port.h"
#include "testbench/host/thread_lock.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kGigahertz = 1'000'000'000;
constexpr std::uint64_t kBarWindow = 0x8'0000'0000;
static_assert(kBarWindow < Memory::kFirstDmaAddress);
// Each is a process, of which a block can have 2^16.
constexpr std::size_t kMaxThreads = 60'000;

}  // namespace

/// The host as its driver sees it: each call acts for, and costs, the thread that makes it.
class Host::Machine final : public Platform {
 public:
  Machine(Host& host, const HostParams& params, std::uint32_t index,
          tlm::tlm_target_socket<>& cpu_socket, tlm::tlm_initiator_socket<>& memory_socket,
          std::unique_ptr<MemoryBacking> backing)
      : host_(host),
        params_(params),
        index_(index),
        address_(address_of_host(index, params.driver.roce)),
        memory_(params.page_bytes, std::move(backing)),
        cpu_port_(host.wheel(), cpu_socket),
        memory_port_(host, params_, memory_, memory_socket),
        cores_(params.cores) {}

  Thread& thread() {
    if (software_.running == nullptr)
      throw std::logic_error("only a thread of the host can use its CPU");
    return *software_.running;
  }

  std::uint32_t config_read(std::uint32_t offset) override {
    return mmio_read(pcie::config_address(0, offset));
  }
  void config_write(std::uint32_t offset, std::uint32_t value) override {
    std::array<std::uint8_t, 4> bytes{};
    protocol::store_le32(bytes.data(), value);
    mmio_write(pcie::config_address(0, offset), bytes);
    CpuPort::drain(thread(), "a configuration write");
  }
  [[nodiscard]] std::uint64_t bar_window() const override { return kBarWindow; }

  std::uint32_t mmio_read(std::uint64_t address) override {
    thread().spend(params_.mmio_ns);
    return cpu_port_.read(thread(), address);
  }
  void mmio_write(std::uint64_t address, std::span<const std::uint8_t> bytes) override {
    cpu_port_.write(thread(), address, bytes);
    thread().charge(params_.mmio_ns);
  }
  void mmio_push(std::uint64_t address, std::span<const std::uint8_t> bytes) override {
    for (std::size_t at = 0; at < bytes.size(); at += pcie::kWriteCombiningBytes) {
      cpu_port_.write(thread(), address + at, bytes.subspan(at, pcie::kWriteCombiningBytes));
      thread().charge(params_.write_combine_ns);
    }
  }

  Buffer allocate_dma(std::uint64_t bytes) override { return memory_.allocate_dma(bytes); }
  void free_dma(const Buffer& buffer) override { memory_.free_dma(buffer); }
  PinnedPages pin(const Buffer& buffer) override { return memory_.pin(buffer); }
  void unpin(std::uint64_t handle) override { memory_.unpin(handle); }

  void spend(CpuWork work, std::uint32_t count) override;
  [[nodiscard]] std::uint64_t now_ns() const override { return host_.now(); }
  void sleep_ns(std::uint64_t duration) override { thread().sleep_until(host_.now() + duration); }
  void wait_for_write(std::span<const std::uint8_t> bytes, const char* what) override {
    memory_port_.wait_for_write(thread(), bytes, what);
  }
  void wait_for_any_write(std::span<const std::uint8_t* const> bytes, std::uint64_t deadline_ns,
                          const char* what) override {
    if (deadline_ns != kForever) thread().wake_at(deadline_ns);
    memory_port_.wait_for_any_write(thread(), bytes, what);
  }

  InterruptMessage interrupt_message(std::uint32_t vector) override {
    return {MemoryPort::kInterruptAddress, vector};
  }
  [[nodiscard]] std::uint64_t interrupts(std::uint32_t vector) const override {
    return memory_port_.interrupts(vector);
  }
  void wait_for_interrupt(std::uint32_t vector, std::uint64_t seen, const char* what) override {
    memory_port_.wait_for_interrupt(thread(), vector, seen, what);
  }

  void lock() override { lock_.lock(thread()); }
  void unlock() override { lock_.unlock(); }

 private:
  friend class Host;

  Host& host_;
  HostParams params_;
  std::uint32_t index_;
  PortAddress address_;
  Memory memory_;
  CpuPort cpu_port_;
  MemoryPort memory_port_;
  std::vector<Core> cores_;
  std::uint32_t cores_dealt_ = 0;
  Software software_{.before_each = memory_port_.before_software};
  ThreadLock lock_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<DriverWatch> watch_;
  Hypervisor hypervisor_{host_, memory_port_};
  std::vector<std::unique_ptr<Thread>> threads_;
};

void Host::Machine::spend(CpuWork work, std::uint32_t count) {
  Thread& caller = thread();
  const std::uint64_t items = count;
  switch (work) {
    case CpuWork::kPostSend:
      CpuPort::drain(caller, "PCIe credits for a doorbell");
      return caller.spend(params_.post_ns + (items - 1) * params_.post_next_ns);
    case CpuWork::kPostReceive:
      return caller.spend(items * params_.post_recv_ns);
    case CpuWork::kPoll:
      return caller.spend(items * params_.poll_ns);
    case CpuWork::kTakeCompletions:
      return caller.charge(items * params_.completion_ns);
  }
}

Host::Host(const sc_core::sc_module_name& name, sim::Wheel& wheel, const HostParams& params,
           std::uint32_t index, tlm::tlm_target_socket<>& cpu_socket,
           tlm::tlm_initiator_socket<>& memory_socket, std::unique_ptr<MemoryBacking> backing)
    : HostClock{{wheel, kGigahertz}},
      Block(name, nanoseconds, sim::Phase::kSoftware),
      machine_(std::make_unique<Machine>(*this, params, index, cpu_socket, memory_socket,
                                         std::move(backing))) {}

Host::~Host() {
  for (const auto& one : machine_->threads_) one->cancel();
}

const HostParams& Host::params() const { return machine_->params_; }
const PortAddress& Host::address() const { return machine_->address_; }
const std::vector<Core>& Host::cores() const { return machine_->cores_; }
Memory& Host::memory() { return machine_->memory_; }
pcie::DirectMemory& Host::direct_memory() { return machine_->memory_port_; }
void Host::catch_up_dma() { machine_->software_.prepare(); }
Platform& Host::platform() { return *machine_; }
Thread& Host::thread() { return machine_->thread(); }
std::uint32_t Host::next_core() { return machine_->cores_dealt_++ % params().cores; }

Thread& Host::spawn(std::string name, std::function<void()> body, std::uint32_t core) {
  Machine& machine = *machine_;
  if (machine.threads_.size() == kMaxThreads) throw std::length_error("too many threads on a host");
  return *machine.threads_.emplace_back(
      std::make_unique<Thread>(*this, machine.cores_[core % machine.cores_.size()],
                               machine.software_, std::move(name), std::move(body)));
}

bool Host::finished() const {
  return std::ranges::all_of(machine_->threads_, [](const auto& one) { return one->finished(); });
}

void Host::watch_driver() {
  if (machine_->watch_) return;
  machine_->watch_ = std::make_unique<DriverWatch>(*this);
  machine_->watch_->on_fatal.listen(
      [this](const Symptom& symptom) { machine_->hypervisor_.abandon(symptom.text); });
}

DriverWatch* Host::watch() const { return machine_->watch_.get(); }

Device& Host::device() {
  Machine& machine = *machine_;
  if (machine.watch_) return *machine.watch_->device();
  if (machine.device_) return *machine.device_;
  const std::lock_guard<Platform> guard(machine);
  if (!machine.device_) {
    machine.device_ = std::make_unique<Device>(machine, params().driver, address());
  }
  return *machine.device_;
}

PortAddress Host::address(std::uint16_t function) const {
  return address_of_function(machine_->index_, function, params().driver.roce);
}

Device& Host::device(std::uint16_t function) {
  return function == 0 ? device() : *machine_->hypervisor_.driver(function);
}

std::shared_ptr<Device> Host::shared_device(std::uint16_t function) {
  if (function != 0) return machine_->hypervisor_.driver(function);
  if (machine_->watch_) return machine_->watch_->device();
  return {std::shared_ptr<Device>(), &device()};  // it lasts as long as the host
}

Platform& Host::platform(std::uint16_t function) {
  return function == 0 ? platform() : machine_->hypervisor_.platform(function);
}

void Host::reset_vf(std::uint16_t vf) { machine_->hypervisor_.reset(vf); }

void Host::report(sim::Report& report) const {
  for (const auto& one : machine_->threads_) {
    if (!one->finished()) report.waits_for(one->waits_for() + (" in thread " + one->name()));
  }
}

}  // namespace rnicsim::testbench
