#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "model/protocol/ethernet.h"
#include "rtl-bridge/edge/predictor.h"
#include "rtl-bridge/predictors/mac_ports.h"

namespace rnicsim::rtl::mac {

std::unique_ptr<Predictor> make_tx_predictor(const Geometry& geometry);
std::unique_ptr<Predictor> make_rx_predictor(const Geometry& geometry);
std::unique_ptr<Predictor> make_arbiter_predictor(const Geometry& geometry);

/// `frame` with its padding and FCS.
std::vector<std::uint8_t> on_the_wire(protocol::Bytes frame);
bool ends_in_good_fcs(protocol::Bytes frame);
/// The first field or byte in which two frames differ. `fcs_bytes` of `expected` are its FCS.
std::optional<Difference> compare_frames(protocol::Bytes expected, protocol::Bytes actual,
                                         std::uint32_t fcs_bytes);

/// Judges the pause frames that a design sends, whenever it sends them. Each priority must be
/// announced in the states that were requested, in their order; brief ones may be skipped.
class PauseFrameJudge {
 public:
  void write(const RegisterWrite& write);
  void request(unsigned priorities);
  /// From now on the design may also resume, or stop pausing, of its own accord.
  void excuse() { excused_ = true; }

  /// `frame` has its FCS.
  std::optional<Difference> judge(protocol::Bytes frame);
  [[nodiscard]] std::string owed() const;

 private:
  /// One priority, or the link.
  struct Lane {
    bool announced = false;
    bool requested = false;
    bool ever_requested = false;
    bool ever_announced = false;
    std::uint32_t changes = 0;  // of the request, since the state that was announced
  };
  /// Not all of so many changes were too brief to announce.
  static constexpr std::uint32_t kManyChanges = 16;
  static constexpr std::size_t kLink = protocol::kPriorities;

  [[nodiscard]] std::optional<Difference> announce(Lane& lane, std::uint16_t quanta,
                                                   const std::string& field) const;

  protocol::MacAddress source_{};
  std::uint16_t quanta_ = 0xFFFF;
  std::optional<bool> global_;  // if no register says, the first frame does
  bool excused_ = false;
  std::array<Lane, kLink + 1> lanes_;
};

}  // namespace rnicsim::rtl::mac
