// The wires of a block's interfaces, named as the reference RTL names its ports.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "rtl-bridge/predictors/header_layout.h"
#include "rtl-bridge/verilate/shim/module_abi.h"

namespace rnicsim::rtl {

class VerilatedModule;

/// The ports of one block: those of a Verilated module, or plain memory for a model's waveform.
class PinBank {
 public:
  struct Pin {
    std::string name;
    const std::uint8_t* data = nullptr;
    std::uint32_t bits = 0;
    const ItemLayout* layout = nullptr;  ///< if it holds a record
  };

  PinBank() = default;
  explicit PinBank(const VerilatedModule& module) : module_(&module) {}

  /// The port whose name is `stem` and then "i" or "o". Throws InputError if the module has no such
  /// port.
  std::uint8_t* add(const std::string& stem, std::uint32_t bits, SignalKind direction,
                    const ItemLayout* layout = nullptr);

  [[nodiscard]] const std::vector<Pin>& pins() const { return pins_; }

 private:
  const VerilatedModule* module_ = nullptr;
  std::vector<Pin> pins_;
  std::vector<std::vector<std::uint8_t>> memory_;
};

struct Handshake {
  /// `prefix` is "headers_" or "frames_t"; `direction` is that of the data.
  Handshake(PinBank& bank, const std::string& prefix, SignalKind direction);

  [[nodiscard]] bool transfers() const { return *valid != 0 && *ready != 0; }

  std::uint8_t* valid;
  std::uint8_t* ready;
};

/// AXI4-Stream, with the first byte in the lowest lane.
struct BytePins : Handshake {
  BytePins(PinBank& bank, const std::string& name, SignalKind direction, std::uint32_t lanes);

  /// Unused lanes get junk, so that RTL which reads them is found out.
  void show(std::span<const std::uint8_t> bytes, bool is_last, bool error) const;
  /// Only for widths up to 64 bytes.
  [[nodiscard]] std::uint64_t keep_bits() const;

  std::uint32_t width;
  std::uint8_t* data;
  std::uint8_t* keep;
  std::uint8_t* last;
  std::uint8_t* user;
};

struct ItemPins : Handshake {
  ItemPins(PinBank& bank, const std::string& name, SignalKind direction, const ItemLayout& fields);

  const ItemLayout* layout;
  std::uint8_t* data;
};

/// tkeep for a beat of 1 to 64 bytes.
constexpr std::uint64_t keep_for(std::uint32_t bytes) { return ~std::uint64_t{0} >> (64 - bytes); }

}  // namespace rnicsim::rtl
