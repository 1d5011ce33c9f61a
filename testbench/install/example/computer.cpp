#include "computer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "pcie/address_map.h"

namespace {

using Word = std::array<std::uint8_t, 4>;

constexpr std::uint64_t kRamBytes = 16U << 20U;
constexpr std::uint32_t kPageBytes = 4096;
constexpr std::uint64_t kInterruptAddress = 0xFEE0'0000;
constexpr std::uint64_t kMemoryNs = 80;
constexpr std::uint64_t kWorkNs = 50;

sc_core::sc_time ns(std::uint64_t count) { return {static_cast<double>(count), sc_core::SC_NS}; }

}  // namespace

Computer::Computer(const sc_core::sc_module_name& name, std::function<void(Computer&)> software)
    : sc_module(name),
      software_(std::move(software)),
      ram_(kRamBytes + kPageBytes),
      next_free_(kPageBytes) {
  memory.register_b_transport(this, &Computer::serve_dma);
  SC_THREAD(run);
}

void Computer::access(tlm::tlm_command command, std::uint64_t address,
                      std::span<std::uint8_t> bytes) {
  tlm::tlm_generic_payload payload;
  payload.set_command(command);
  payload.set_address(address);
  payload.set_data_ptr(bytes.data());
  payload.set_data_length(static_cast<unsigned>(bytes.size()));
  payload.set_streaming_width(static_cast<unsigned>(bytes.size()));
  sc_core::sc_time delay;
  cpu->b_transport(payload, delay);
  wait(delay);
}

std::uint32_t Computer::config_read(std::uint32_t offset) {
  return mmio_read(rnicsim::pcie::config_address(0, offset));
}

void Computer::config_write(std::uint32_t offset, std::uint32_t value) {
  mmio_write(rnicsim::pcie::config_address(0, offset), std::bit_cast<Word>(value));
}

std::uint32_t Computer::mmio_read(std::uint64_t address) {
  Word word{};
  access(tlm::TLM_READ_COMMAND, address, word);
  return std::bit_cast<std::uint32_t>(word);
}

void Computer::mmio_write(std::uint64_t address, Bytes bytes) {
  std::vector<std::uint8_t> copy(bytes.begin(), bytes.end());
  access(tlm::TLM_WRITE_COMMAND, address, copy);
}

void Computer::mmio_push(std::uint64_t address, Bytes bytes) {
  for (std::size_t done = 0; done < bytes.size(); done += rnicsim::pcie::kWriteCombiningBytes) {
    mmio_write(address + done, bytes.subspan(done, rnicsim::pcie::kWriteCombiningBytes));
  }
}

/// Address 0 is the first byte of `ram_` that starts a page, as the driver needs.
std::uint8_t* Computer::at(std::uint64_t address) {
  return ram_.data() + -reinterpret_cast<std::uintptr_t>(ram_.data()) % kPageBytes + address;
}

Computer::Buffer Computer::allocate_dma(std::uint64_t bytes) {
  if (bytes > kRamBytes - next_free_) throw std::length_error("the computer's memory is full");
  const std::uint64_t address = next_free_;
  next_free_ += (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
  return {at(address), address, bytes};
}

rnicsim::testbench::PinnedPages Computer::pin(const Buffer& buffer) {
  rnicsim::testbench::PinnedPages pages{.page_bytes = kPageBytes};
  for (std::uint64_t page = buffer.address / kPageBytes * kPageBytes;
       page < buffer.address + buffer.bytes; page += kPageBytes) {
    pages.addresses.push_back(page);
  }
  return pages;
}

void Computer::serve_dma(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  const std::uint64_t address = payload.get_address();
  const std::uint32_t length = payload.get_data_length();
  payload.set_response_status(tlm::TLM_OK_RESPONSE);
  if (address == kInterruptAddress && payload.is_write() && length == sizeof(std::uint32_t)) {
    std::uint32_t vector = 0;
    std::memcpy(&vector, payload.get_data_ptr(), length);
    ++interrupts_[vector];
  } else if (address > kRamBytes - length) {
    payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
  } else if (payload.is_write()) {
    std::memcpy(at(address), payload.get_data_ptr(), length);
  } else {
    std::memcpy(payload.get_data_ptr(), at(address), length);
    delay += ns(kMemoryNs);
  }
  if (payload.is_write()) written_.notify(delay);
}

void Computer::spend(rnicsim::testbench::CpuWork /*work*/, std::uint32_t count) {
  sleep_ns(count * kWorkNs);
}

std::uint64_t Computer::now_ns() const { return sc_core::sc_time_stamp().value() / ns(1).value(); }

void Computer::sleep_ns(std::uint64_t nanoseconds) { wait(ns(nanoseconds)); }

void Computer::wait_for_any_write(std::span<const std::uint8_t* const> /*bytes*/,
                                  std::uint64_t deadline_ns, const char* /*what*/) {
  if (deadline_ns == kForever) return wait(written_);
  wait(ns(deadline_ns - std::min(deadline_ns, now_ns())), written_);
}

rnicsim::testbench::InterruptMessage Computer::interrupt_message(std::uint32_t vector) {
  return {kInterruptAddress, vector};
}

std::uint64_t Computer::interrupts(std::uint32_t vector) const {
  const auto found = interrupts_.find(vector);
  return found == interrupts_.end() ? 0 : found->second;
}

void Computer::wait_for_interrupt(std::uint32_t vector, std::uint64_t seen, const char* /*what*/) {
  while (interrupts(vector) <= seen) wait(written_);
}
