// The interfaces of module `dma`. docs/blocks/dma.md says what each field means.
#pragma once

#include <memory>

#include "rtl-bridge/edge/predictor.h"
#include "rtl-bridge/predictors/flat_record.h"

namespace rnicsim::rtl::dma {

/// Places in the Edge.
enum Port : std::uint8_t {
  kSettings,
  kRequest,
  kWriteData,
  kRxHeader,
  kRxPayload,
  kReturned,
  kFetch,
  kPlace,
  kSlot,
  kTxHeader,
  kTxPayload,
  kReadData,
  kWriteStatus,
  kReadStatus,
};

inline constexpr std::uint32_t kChannels = 16;

enum Kind : std::uint8_t { kRead, kWrite, kFence, kAnswer };

struct Settings {
  std::uint64_t bus_master = 0, ten_bit_tags = 0;
  std::uint64_t max_payload = 0, max_read_request = 0;  // 128 << n bytes, as in Device Control
  std::uint64_t tags = 0, reserved_tags = 0, completion_buffer = 0, reserved_bytes = 0;
  std::uint64_t transmit_buffer = 0;
  // 0 is infinite.
  std::uint64_t posted_headers = 0, posted_data = 0, non_posted_headers = 0;
  std::uint64_t completion_headers = 0, completion_data = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"bus_master", 1},
                                                              {"ten_bit_tags", 1},
                                                              {"max_payload", 3},
                                                              {"max_read_request", 3},
                                                              {"tags", 10},
                                                              {"reserved_tags", 10},
                                                              {"completion_buffer", 24},
                                                              {"reserved_bytes", 24},
                                                              {"transmit_buffer", 24},
                                                              {"posted_headers", 16},
                                                              {"posted_data", 16},
                                                              {"non_posted_headers", 16},
                                                              {"completion_headers", 16},
                                                              {"completion_data", 16}});
};

constexpr std::uint32_t size_of_code(std::uint64_t code) { return 128U << code; }

struct Request {
  std::uint64_t channel = 0, kind = 0, function = 0, id = 0, address = 0, length = 0;

  static constexpr auto kFields = std::to_array<flat::Field>(
      {{"channel", 8}, {"kind", 2}, {"function", 16}, {"id", 16}, {"address", 64}, {"length", 20}});
};

/// Some bytes of a request, on `fetch` and `place`.
struct Piece {
  std::uint64_t id = 0, offset = 0, length = 0, error = 0;

  static constexpr auto kFields =
      std::to_array<flat::Field>({{"id", 16}, {"offset", 20}, {"length", 13}, {"error", 1}});
};

struct Slot {
  std::uint64_t channel = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"channel", 8}});
};

struct Status {
  std::uint64_t id = 0, error = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"id", 16}, {"error", 1}});
};

struct Returned {
  std::uint64_t posted_headers = 0, posted_data = 0, non_posted_headers = 0;
  std::uint64_t completion_headers = 0, completion_data = 0, transmit_buffer = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"posted_headers", 16},
                                                              {"posted_data", 16},
                                                              {"non_posted_headers", 16},
                                                              {"completion_headers", 16},
                                                              {"completion_data", 16},
                                                              {"transmit_buffer", 24}});
};

// Both headers are as on the wire, with the first byte in the highest bits.
struct TxHeader {
  std::uint64_t format = 0, type = 0, tag9 = 0, traffic_class = 0, tag8 = 0, flags = 0, length = 0;
  std::uint64_t requester = 0, tag = 0, last_be = 0, first_be = 0, word2 = 0, word3 = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"format", 3},
                                                              {"type", 5},
                                                              {"tag9", 1},
                                                              {"traffic_class", 3},
                                                              {"tag8", 1},
                                                              {"flags", 9},
                                                              {"length", 10},
                                                              {"requester", 16},
                                                              {"tag", 8},
                                                              {"last_be", 4},
                                                              {"first_be", 4},
                                                              {"word2", 32},
                                                              {"word3", 32}});
};

struct RxHeader {
  std::uint64_t format = 0, type = 0, tag9 = 0, traffic_class = 0, tag8 = 0, flags = 0, length = 0;
  std::uint64_t completer = 0, status = 0, modified = 0, byte_count = 0;
  std::uint64_t requester = 0, tag = 0, lower_address = 0;

  static constexpr auto kFields = std::to_array<flat::Field>({{"format", 3},
                                                              {"type", 5},
                                                              {"tag9", 1},
                                                              {"traffic_class", 3},
                                                              {"tag8", 1},
                                                              {"flags", 9},
                                                              {"length", 10},
                                                              {"completer", 16},
                                                              {"status", 3},
                                                              {"modified", 1},
                                                              {"byte_count", 12},
                                                              {"requester", 16},
                                                              {"tag", 8},
                                                              {"lower_address", 8}});
};

std::unique_ptr<Predictor> make_predictor(const Geometry& geometry);

}  // namespace rnicsim::rtl::dma
