// The functional bins that all packet stages share.
#pragma once

#include <cstdint>
#include <string>

#include "rtl-bridge/kits/frame_limits.h"

namespace rnicsim::rtl {

/// Opcodes, encapsulations, and lengths against the beat.
class HeaderBins {
 public:
  HeaderBins(const FrameLimits& limits, Coverage& coverage);
  void see(const protocol::PacketHeaders& headers);

 private:
  Coverage& coverage_;
  std::uint32_t beat_bytes_;
  std::uint32_t shortest_;
  std::uint32_t longest_;
};

/// For a module whose interface 0 takes frames: their kinds, faults and good ones' headers.
class FrameCoverage final : public CoverageModel {
 public:
  FrameCoverage(const Limits& limits, bool has_icrc, Coverage& coverage);
  void see(const Transaction& transaction) override;

 private:
  void see_frame(protocol::Bytes frame);

  FrameLimits limits_;
  HeaderBins headers_;
  bool has_icrc_;
  Coverage& coverage_;
};

std::string bin_of(FrameKind kind);

}  // namespace rnicsim::rtl
