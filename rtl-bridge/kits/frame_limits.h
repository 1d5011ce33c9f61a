// Which frames a block accepts, read from the limits of its binding. docs/cosim.md has the keys.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/protocol/frame.h"
#include "rtl-bridge/edge/stimulus.h"

namespace rnicsim::rtl {

/// The values of the limit `frames`.
enum class FrameKind : std::uint8_t {
  kGood,
  kPadded,  ///< bytes follow the ICRC
  kBadIcrc,
  kTruncated,
  kMalformed,
  kOversize,  ///< more than 4,096 bytes of payload
  kUnknownOpcode,
  kNotRoce,
  kWrongLength,  ///< a payload that is not as long as its descriptor says
  kMarked,       ///< any of the others, with tuser
};

std::string_view name(FrameKind kind);
/// Of a frame that has its ICRC.
FrameKind kind_of(protocol::Bytes frame);

class FrameLimits {
 public:
  /// Throws sim::InputError for a bad value, or limits that leave nothing. Ignores unknown keys.
  explicit FrameLimits(const Limits& limits);
  /// Throws sim::InputError for a key that is neither a limit on frames nor one of `others`.
  static void check_keys(const Limits& limits, std::vector<std::string> others = {});

  [[nodiscard]] bool allows(FrameKind kind) const;
  [[nodiscard]] bool allows(std::string_view field, std::uint64_t value) const;
  /// Every field that they carry, and the payload's length unless it is oversize.
  [[nodiscard]] bool allows(const protocol::PacketHeaders& headers) const;
  /// Its kind, and its headers as far as they can be read. The frame has its ICRC.
  [[nodiscard]] bool allows_frame(protocol::Bytes frame) const;

  /// One of the field's allowed values, or `otherwise` if it is not limited.
  std::uint64_t draw(std::string_view field, sim::Random& random, std::uint64_t otherwise) const;

  [[nodiscard]] std::uint32_t beat_bytes() const { return beat_bytes_; }
  /// The known opcodes that are allowed.
  [[nodiscard]] const std::vector<protocol::Opcode>& opcodes() const { return opcodes_; }
  /// The allowed payload lengths up to 4,096, in rising order.
  [[nodiscard]] const std::vector<std::uint32_t>& lengths() const { return lengths_; }
  /// The least allowed length that is not below `wanted`, or else the greatest.
  [[nodiscard]] std::uint32_t nearest_length(std::uint32_t wanted) const;

 private:
  struct Range {
    std::uint64_t least;
    std::uint64_t most;
  };

  void read(const std::string& key, const std::vector<std::string>& words);

  std::uint32_t beat_bytes_;
  std::uint32_t kinds_ = ~0U;  // bit n: FrameKind n
  std::map<std::string, std::vector<Range>, std::less<>> fields_;
  std::vector<protocol::Opcode> opcodes_;
  std::vector<std::uint32_t> lengths_;
};

}  // namespace rnicsim::rtl
