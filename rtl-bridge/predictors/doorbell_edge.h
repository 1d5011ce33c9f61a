// The interfaces of module `doorbell`. docs/blocks/doorbell.md says what each field means.
#pragma once

#include <algorithm>
#include <span>

#include "rtl-bridge/predictors/flat_record.h"

namespace rnicsim::rtl::doorbell {

/// Places in the Edge.
enum Port : std::uint8_t { kSettings, kWrite, kReleased, kSend, kEvent };

/// A `write` ends in this many bytes of data, and a `send` in a WQE. Byte 0 has the highest bits.
inline constexpr std::uint32_t kPieceBytes = 64;
inline constexpr std::uint32_t kWqeBytes = 256;

struct Settings {
  std::uint64_t push_buffers = 0, timeout = 0;

  static constexpr auto kFields =
      std::to_array<flat::Field>({{"push_buffers", 8}, {"timeout", 24}});
};

struct Write {
  std::uint64_t function = 0, page = 0, offset = 0, length = 0;

  static constexpr auto kFields =
      std::to_array<flat::Field>({{"function", 16}, {"page", 12}, {"offset", 12}, {"length", 8}});
};

struct Released {
  std::uint64_t buffers = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"buffers", 8}});
};

struct Send {
  std::uint64_t function = 0, page = 0, queue = 0, producer = 0, index = 0, pushed_blocks = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"function", 16},
                                                              {"page", 12},
                                                              {"queue", 24},
                                                              {"producer", 16},
                                                              {"index", 16},
                                                              {"pushed_blocks", 4}});
};

struct Event {
  enum Kind : std::uint8_t { kCqArm, kEqArm, kEqUpdate };

  std::uint64_t kind = 0, function = 0, page = 0, queue = 0, consumer_index = 0, sequence = 0;
  std::uint64_t solicited_only = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"kind", 2},
                                                              {"function", 16},
                                                              {"page", 12},
                                                              {"queue", 24},
                                                              {"consumer_index", 24},
                                                              {"sequence", 2},
                                                              {"solicited_only", 1}});
};

/// A record that ends in `kBytes` of data, of which those beyond `data` are zero.
template <std::uint32_t kBytes, class Bytes = std::vector<std::uint8_t>, class R>
Bytes pack_with(const R& head, std::span<const std::uint8_t> data) {
  auto record = flat::pack<Bytes>(head, kBytes);
  std::reverse_copy(data.begin(), data.end(), record.data() + kBytes - data.size());
  return record;
}

template <class R, std::uint32_t kBytes>
struct WithData {
  explicit WithData(const std::uint8_t* record) : head(flat::unpack<R>(record + kBytes)) {
    std::reverse_copy(record, record + kBytes, data.begin());
  }

  R head;
  std::array<std::uint8_t, kBytes> data{};
};
using WholeWrite = WithData<Write, kPieceBytes>;
using WholeSend = WithData<Send, kWqeBytes>;

}  // namespace rnicsim::rtl::doorbell
