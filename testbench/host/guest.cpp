#include "testbench/host/guest.h"

#include "model/protocol/bytes.h"
#include "pcie/address_map.h"
#include "testbench/host/cpu_port.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kBar64 = 0x4;

}  // namespace

Guest::Guest(Host& host, MemoryPort& memory_port, const VfLayout& layout, std::uint16_t vf)
    : host_(host),
      machine_(host.platform()),
      domains_(memory_port.domains()),
      vf_(vf),
      device_id_(layout.device_id),
      bars_{{{pcie::kConfigBar0, layout.registers}, {pcie::kConfigBar2, layout.doorbells}}} {
  memory_port.accept_interrupts(vf);
  if (!machine_.on_post.has_listeners()) return;
  on_post.listen([this](std::uint32_t qpn, std::uint16_t wqe, std::uint64_t began) {
    machine_.on_post(qpn, wqe, began);
  });
  on_poll.listen([this](std::uint32_t qpn, std::uint16_t wqe) { machine_.on_poll(qpn, wqe); });
}

Guest::Bar* Guest::bar_at(std::uint32_t offset) {
  for (Bar& bar : bars_) {
    if (offset == bar.offset || offset == bar.offset + 4) return &bar;
  }
  return nullptr;
}

std::uint32_t Guest::config_read(std::uint32_t offset) {
  if (offset == pcie::kConfigVendorId) return std::uint32_t{device_id_} << 16U | pcie::kVendorId;
  const Bar* bar = bar_at(offset);
  if (bar == nullptr)
    return machine_.mmio_read(pcie::config_address(vf_, offset % pcie::kConfigSpaceBytes));
  return static_cast<std::uint32_t>(offset == bar->offset ? bar->placed | kBar64
                                                          : bar->placed >> 32U);
}

void Guest::config_write(std::uint32_t offset, std::uint32_t value) {
  if (Bar* bar = bar_at(offset)) {
    const unsigned shift = offset == bar->offset ? 0 : 32;
    const std::uint64_t others = bar->placed & ~(std::uint64_t{UINT32_MAX} << shift);
    bar->placed = (others | std::uint64_t{value} << shift) & ~(bar->real.bytes - 1);
    return;
  }
  std::array<std::uint8_t, 4> bytes{};
  protocol::store_le32(bytes.data(), value);
  machine_.mmio_write(pcie::config_address(vf_, offset % pcie::kConfigSpaceBytes), bytes);
  CpuPort::drain(host_.thread(), "a configuration write");
}

std::optional<std::uint64_t> Guest::translate(std::uint64_t address, std::uint64_t bytes) const {
  for (const Bar& bar : bars_) {
    const std::uint64_t offset = address - bar.placed;
    if (offset < bar.real.bytes && bytes <= bar.real.bytes - offset) {
      return bar.real.of(vf_) + offset;
    }
  }
  return std::nullopt;
}

std::uint32_t Guest::mmio_read(std::uint64_t address) {
  const std::optional<std::uint64_t> real = translate(address, sizeof(std::uint32_t));
  return real ? machine_.mmio_read(*real) : UINT32_MAX;
}

void Guest::mmio_write(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  if (const auto real = translate(address, bytes.size())) machine_.mmio_write(*real, bytes);
}

void Guest::mmio_push(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  if (const auto real = translate(address, bytes.size())) machine_.mmio_push(*real, bytes);
}

Buffer Guest::allocate_dma(std::uint64_t bytes) {
  const Buffer buffer = machine_.allocate_dma(bytes);
  domains_.assign(buffer.address, vf_);
  return buffer;
}

PinnedPages Guest::pin(const Buffer& buffer) {
  PinnedPages pages = machine_.pin(buffer);
  if (!pages.addresses.empty()) domains_.assign(pages.addresses.front(), vf_);
  return pages;
}

}  // namespace rnicsim::testbench
