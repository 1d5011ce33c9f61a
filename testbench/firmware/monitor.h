#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace rnicsim {
class ContextCache;
namespace core {
class ManagementCore;
}
}  // namespace rnicsim

namespace rnicsim::testbench {

/// gdb's `monitor` commands, which show a NIC's state and change nothing.
class Monitor {
 public:
  /// Reads the host's memory at a DMA address. False if that is not mapped.
  using ReadHost = std::function<bool(std::uint64_t address, std::span<std::uint8_t> bytes)>;

  Monitor(core::ManagementCore& core, ReadHost read_host);

  [[nodiscard]] std::string answer(const std::string& command) const;

 private:
  /// An entry of a table as the hardware would see it, and where that is; empty if there is none.
  template <class Context>
  std::string fetch(const char* cache_name, std::uint32_t number, Context& context) const;
  [[nodiscard]] std::string qp(std::uint32_t number) const;
  [[nodiscard]] std::string cq(std::uint32_t number) const;
  [[nodiscard]] std::string caches() const;
  [[nodiscard]] std::string registers(const std::string& prefix) const;

  core::ManagementCore& core_;
  ReadHost read_host_;
  std::vector<ContextCache*> caches_;
};

}  // namespace rnicsim::testbench
