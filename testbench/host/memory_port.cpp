#include "testbench/host/memory_port.h"

#include <algorithm>

#include "model/protocol/bytes.h"
#include "pcie/function_extension.h"

namespace rnicsim::testbench {

MemoryPort::MemoryPort(sim::Block& host, const HostParams& params, Memory& memory,
                       tlm::tlm_initiator_socket<>& root_complex)
    : Process(host, host.clock(), sim::Phase::kSoftware),
      params_(params),
      memory_(memory),
      path_(host, params),
      jitter_(host.random("memory")),
      delivered_(kVectors) {
  socket_.bind(static_cast<tlm::tlm_fw_transport_if<>&>(*this));
  root_complex.bind(socket_);
}

void MemoryPort::b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  if (payload.get_byte_enable_ptr() != nullptr) {
    payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
    return;
  }
  const std::span<std::uint8_t> bytes(payload.get_data_ptr(), payload.get_data_length());
  const auto* requester = payload.get_extension<pcie::FunctionExtension>();
  const std::uint16_t function = requester != nullptr ? requester->function : 0;
  const Range range{function, payload.get_address(), payload.get_data_length()};
  bool mapped = true;
  if (payload.is_write()) {
    mapped = write_and_wake(function, range.address, bytes, delay);
    if (!mapped) ++faults_;
  } else if (payload.is_read()) {
    mapped = read(function, range.address, bytes);
  }
  payload.set_response_status(mapped ? tlm::TLM_OK_RESPONSE : tlm::TLM_ADDRESS_ERROR_RESPONSE);
  const sim::Time arrival = time_of(delay);
  delay += tlm_time_.delay(finish(range, payload.is_write(), arrival) - arrival);
}

sim::Time MemoryPort::finish(const Range& range, bool write, sim::Time arrival) {
  const sim::Time latency =
      (params_.memory_ns + jitter_.below(params_.memory_jitter_ns + 1)) * sim::kNanosecond;
  if (path_.is_direct() || range.address == kInterruptAddress) return arrival + latency;
  return path_.finish({range.address, range.bytes, write, memory_.is_pinned(range.address)},
                      arrival, latency);
}

bool MemoryPort::read(std::uint16_t function, std::uint64_t address, std::span<std::uint8_t> out) {
  if (!domains_.reaches(function, address) || memory_.dma_read(address, out) == nullptr) {
    ++faults_;
    return false;
  }
  read_bytes_ += out.size();
  return true;
}

bool MemoryPort::is_quiet(const Range& range) const {
  const std::uint8_t* data = memory_.find_for_late_write(range.address, range.bytes);
  return data != nullptr && domains_.reaches(range.function, range.address) &&
         std::ranges::none_of(
             watches_, [&](const Watch& watch) { return watch.overlaps(data, range.bytes); });
}

void MemoryPort::write(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  memory_.dma_write(address, bytes);
  write_bytes_ += bytes.size();
}

tlm::tlm_sync_enum MemoryPort::nb_transport_fw(tlm::tlm_generic_payload& payload,
                                               tlm::tlm_phase& /*phase*/, sc_core::sc_time& delay) {
  b_transport(payload, delay);
  return tlm::TLM_COMPLETED;
}

bool MemoryPort::write_and_wake(std::uint16_t function, std::uint64_t address,
                                std::span<const std::uint8_t> bytes,
                                const sc_core::sc_time& delay) {
  if (address == kInterruptAddress) return raise(function, bytes, delay);
  if (!domains_.reaches(function, address)) return false;
  const std::uint8_t* data = memory_.dma_write(address, bytes);
  if (data == nullptr) return false;
  write_bytes_ += bytes.size();
  for (const Watch& watch : watches_) {
    if (watch.overlaps(data, bytes.size())) watch.thread->wake_at(cycle_after(delay));
  }
  return true;
}

void MemoryPort::accept_interrupts(std::uint16_t function) {
  delivered_.resize(std::max<std::size_t>(delivered_.size(), remap(function, 0) + kVectors));
}

bool MemoryPort::raise(std::uint16_t function, std::span<const std::uint8_t> message,
                       const sc_core::sc_time& delay) {
  if (message.size() != sizeof(std::uint32_t)) return false;
  const std::uint32_t vector = protocol::load_le32(message.data());
  if (vector >= kVectors || remap(function, vector) >= delivered_.size()) return false;
  ++interrupts_;
  wake_at(
      under_way_.push({cycle_after(delay) + params_.interrupt_ns, remap(function, vector)}).due);
  return true;
}

sim::Time MemoryPort::time_of(const sc_core::sc_time& delay) const {
  const sim::Wheel& wheel = clock().wheel();
  return wheel.now() - wheel.ahead_of_kernel() + tlm_time_.picoseconds(delay);
}

void MemoryPort::step() {
  while (!under_way_.empty() && under_way_.front().due <= now()) {
    const std::uint32_t vector = under_way_.pop().vector;
    ++delivered_[vector];
    std::erase_if(sleepers_, [vector](const Sleeper& sleeper) {
      if (sleeper.vector == vector) sleeper.thread->wake_next();
      return sleeper.vector == vector;
    });
  }
  if (!under_way_.empty()) wake_at(under_way_.front().due);
}

void MemoryPort::wait_for_write(Thread& thread, std::span<const std::uint8_t> bytes,
                                const char* what) {
  const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data());
  watches_.push_back({&thread, begin, begin + bytes.size()});
  thread.suspend(what);
  std::erase_if(watches_, [&thread](const Watch& watch) { return watch.thread == &thread; });
}

void MemoryPort::wait_for_any_write(Thread& thread, std::span<const std::uint8_t* const> bytes,
                                    const char* what) {
  for (const std::uint8_t* byte : bytes) {
    const auto begin = reinterpret_cast<std::uintptr_t>(byte);
    watches_.push_back({&thread, begin, begin + 1});
  }
  thread.suspend(what);
  std::erase_if(watches_, [&thread](const Watch& watch) { return watch.thread == &thread; });
}

void MemoryPort::wait_for_interrupt(Thread& thread, std::uint32_t vector, std::uint64_t seen,
                                    const char* what) {
  if (interrupts(vector) > seen) return;
  sleepers_.push_back({&thread, vector});
  while (interrupts(vector) <= seen) thread.suspend(what);
  thread.spend(params_.wake_up_ns);
}

}  // namespace rnicsim::testbench
