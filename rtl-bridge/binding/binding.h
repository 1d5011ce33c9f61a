// How the ports of some RTL stand for the interfaces of a golden module. See docs/bindings.md.
// Ports and fields are still text here, each with the place where it was written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rtl-bridge/binding/bus_binding.h"
#include "rtl-bridge/edge/comparison.h"
#include "rtl-bridge/edge/stimulus.h"
#include "traces/text/document.h"

namespace rnicsim::rtl {

/// A port's name, or a slice of one; absent if its `text` is empty.
using PortRef = Entry;
/// `spelled` is the port, and `text` what it carries.
using Assignment = Entry;

/// Ports that are valid together.
struct ChannelBinding {
  PortRef valid;
  PortRef ready;
  std::vector<Assignment> fields;
  Entry when;  ///< the inputs that come this way; all if it is empty
};

struct InterfaceBinding {
  enum class Role : std::uint8_t { kLeftOut, kMapped, kModel };
  enum class Start : std::uint8_t { kEthernet, kIp, kUdp, kBth, kPayload, kMasked };
  enum class Trailer : std::uint8_t { kAsGolden, kAbsent, kAppended, kZeros };

  Role role = Role::kLeftOut;
  Entry section;        ///< where it starts, for messages
  bool on_bus = false;  ///< then its ports are the reference's, and exist only in memory
  std::string clock;
  Comparison comparison;
  /// The first has the handshake of the data; the others are side channels.
  std::vector<ChannelBinding> channels{1};

  PortRef data;
  PortRef keep;
  PortRef count;
  PortRef empty;
  PortRef first;
  PortRef last;
  PortRef bad;
  std::uint32_t data_bits = 0;  ///< 0 for any
  bool high_lane_first = false;
  bool fields_at_last = false;
  std::uint32_t gap = 0;

  Start starts_at = Start::kEthernet;
  Trailer icrc = Trailer::kAsGolden;
  Trailer fcs = Trailer::kAsGolden;
  Entry absent_if;
  Entry waive;
  std::vector<Assignment> assume;  ///< `spelled` is the field

  /// Whether the design's outputs tell the golden block's in full, so that they can be judged.
  [[nodiscard]] bool can_be_judged(const Interface& interface) const {
    return role == Role::kMapped && starts_at == Start::kEthernet && icrc == Trailer::kAsGolden &&
           absent_if.text.empty() && waive.items.empty() &&
           (interface.kind != Interface::Kind::kPackets || !data.text.empty());
  }
};

struct ClockBinding {
  PortRef port;
  double mhz = 0;  ///< 0 for that of the golden module
};

struct ResetBinding {
  PortRef port;
  bool active_high = false;
};

struct SetUpStep {
  std::vector<Assignment> set;
  Entry bus;
  std::vector<Assignment> writes;  ///< `spelled` is the address
  PortRef until;
  std::uint32_t cycles = 1;
};

struct Binding {
  std::string path;  ///< empty for reference RTL
  std::string top;
  std::vector<std::string> arguments;  ///< for Verilator
  std::vector<std::string> tables;

  bool show_warnings = false;
  bool fatal_warnings = false;

  std::vector<ClockBinding> clocks;
  std::vector<ResetBinding> resets;
  std::uint32_t reset_cycles = 8;
  PortRef idle;
  PortRef now;
  PortRef wake;
  std::uint32_t quiet_cycles = 256;
  std::uint32_t hang_cycles = 65536;

  std::vector<Assignment> ties;
  std::vector<Assignment> loops;  ///< `text` is the output
  Entry ignored;
  std::vector<SetUpStep> set_up;
  std::vector<BusBinding> buses;

  Limits limits;
  std::vector<InterfaceBinding> interfaces;  ///< one for each of the edge

  [[nodiscard]] bool is_reference() const { return path.empty(); }
};

/// RTL that is busy for this many cycles without a transfer hangs, unless a binding says otherwise.
inline constexpr std::uint32_t kReferenceHangCycles = 4096;

/// The conventions of the reference RTL.
Binding reference_binding(std::string top, const Edge& edge, const Geometry& geometry);

/// A binding file, read as far as it can be without the golden module's edge.
class BindingFile {
 public:
  /// Throws InputError.
  explicit BindingFile(const std::string& path);

  /// The name of the golden module, which exists.
  [[nodiscard]] const std::string& module() const { return module_; }
  /// Throws InputError.
  [[nodiscard]] Binding bind(const Edge& edge) const;

 private:
  Document document_;
  std::string module_;
};

/// The name of the golden module that `name`, a module or a block of only one, stands for. Throws
/// InputError.
std::string golden_module(std::string_view name);

/// "exact", "in-order", "per-qp", "latency MOST" or "latency LEAST..MOST". Throws InputError.
Comparison parse_comparison(std::string_view text);
std::string to_string(const Comparison& comparison);

/// "a, b, c"
std::string listed(const std::vector<std::string>& words);

}  // namespace rnicsim::rtl
