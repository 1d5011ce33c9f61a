// Transaction layer packets, with headers laid out as in the PCI Express base specification
// (non-flit mode, traffic class 0, no attributes, no ECRC).
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "model/protocol/bytes.h"
#include "model/sim/buffer.h"

namespace rnicsim::pcie {

inline constexpr std::uint32_t kWordBytes = 4;
inline constexpr std::uint32_t kDataCreditBytes = 16;
/// No request may cross a multiple of this.
inline constexpr std::uint32_t kRequestBoundary = 4096;
inline constexpr std::uint16_t kRootId = 0x0000;
/// The device is on bus 1, and its functions count up from there as with ARI.
inline constexpr std::uint16_t kFirstFunctionId = 0x0100;

constexpr std::uint16_t id_of_function(std::uint16_t function) {
  return static_cast<std::uint16_t>(kFirstFunctionId + function);
}
constexpr std::uint16_t function_of_id(std::uint16_t id) {
  return static_cast<std::uint16_t>(id - kFirstFunctionId);
}

/// Bytes before `address` in its word.
constexpr std::uint32_t lead_bytes(std::uint64_t address) { return address % kWordBytes; }
/// Bytes in the whole words that cover a range.
constexpr std::uint32_t padded_bytes(std::uint64_t address, std::uint32_t bytes) {
  return (lead_bytes(address) + bytes + kWordBytes - 1) & ~(kWordBytes - 1);
}
/// How much of a range goes into a TLP of at most `limit` bytes. A cut falls on a multiple of
/// `boundary`, which is a power of two.
constexpr std::uint32_t first_piece(std::uint64_t address, std::uint32_t bytes, std::uint32_t limit,
                                    std::uint32_t boundary) {
  if (lead_bytes(address) + bytes <= limit) return bytes;
  return limit - static_cast<std::uint32_t>(address & (boundary - 1));
}

/// The first header byte: format and type. A 64-bit address adds kLongHeader.
enum class TlpType : std::uint8_t {
  kMemoryRead = 0x00,
  kMemoryWrite = 0x40,
  kConfigRead = 0x04,
  kConfigWrite = 0x44,
  kCompletion = 0x0A,
  kCompletionWithData = 0x4A,
};
inline constexpr std::uint8_t kLongHeader = 0x20;

enum class FlowClass : std::uint8_t { kPosted, kNonPosted, kCompletion };
inline constexpr std::size_t kFlowClasses = 3;

enum class CompletionStatus : std::uint8_t { kSuccess = 0, kUnsupportedRequest = 1 };

struct Request {
  TlpType type = TlpType::kMemoryRead;
  std::uint16_t requester = 0;
  std::uint16_t tag = 0;
  /// Of the first enabled byte. For configuration: the target's ID << 12 | the offset.
  std::uint64_t address = 0;
  std::uint32_t bytes = 0;  // 1 to 4096

  bool operator==(const Request&) const = default;
};

struct Completion {
  CompletionStatus status = CompletionStatus::kSuccess;
  std::uint16_t completer = 0;
  std::uint16_t requester = 0;
  std::uint16_t tag = 0;
  std::uint32_t byte_count = 0;    // still to come, this completion included: 1 to 4096
  std::uint8_t lower_address = 0;  // seven bits of the first byte's address
  std::uint32_t payload_bytes = 0;

  bool operator==(const Completion&) const = default;
};

struct Tlp {
  std::array<std::uint8_t, 16> header{};
  sim::Slice payload;  // whole words

  [[nodiscard]] TlpType type() const { return static_cast<TlpType>(header[0] & ~kLongHeader); }
  [[nodiscard]] std::uint32_t header_bytes() const {
    return (header[0] & kLongHeader) != 0 ? 16 : 12;
  }
  [[nodiscard]] FlowClass flow_class() const {
    switch (type()) {
      case TlpType::kMemoryWrite:
        return FlowClass::kPosted;
      case TlpType::kCompletion:
      case TlpType::kCompletionWithData:
        return FlowClass::kCompletion;
      default:
        return FlowClass::kNonPosted;
    }
  }

  /// Of a request.
  [[nodiscard]] std::uint16_t requester() const { return protocol::load_be16(&header[4]); }
  /// Of a memory request.
  [[nodiscard]] std::uint64_t word_address() const {
    return header_bytes() == 16 ? protocol::load_be64(&header[8]) : word(2);
  }

  /// The EP bit: the payload is known to be bad.
  [[nodiscard]] bool poisoned() const { return (header[2] & kPoisoned) != 0; }
  void poison() { header[2] |= kPoisoned; }

  inline void encode(const Request& request);
  inline void encode(const Completion& completion);
  [[nodiscard]] inline Request request() const;
  [[nodiscard]] inline Completion completion() const;

 private:
  static constexpr std::uint8_t kPoisoned = 0x40;

  [[nodiscard]] bool is_config() const {
    return type() == TlpType::kConfigRead || type() == TlpType::kConfigWrite;
  }
  [[nodiscard]] std::uint32_t word(std::size_t index) const {
    return protocol::load_be32(&header[index * kWordBytes]);
  }
  void set_word(std::size_t index, std::uint32_t value) {
    protocol::store_be32(&header[index * kWordBytes], value);
  }
  // Tag bits 9 and 8 were added later, in what had been reserved bits of the first word.
  void set_first_word(std::uint32_t type, std::uint32_t tag, std::uint32_t words) {
    set_word(0, type << 24U | (tag & 0x200U) << 14U | (tag & 0x100U) << 11U | (words & 0x3FFU));
  }
  [[nodiscard]] std::uint16_t tag(std::uint32_t low) const {
    return static_cast<std::uint16_t>((header[1] & 0x80U) << 2U | (header[1] & 0x08U) << 5U | low);
  }
  /// A length field of 0 means 1,024 words.
  [[nodiscard]] std::uint32_t length_bytes() const {
    return (((word(0) - 1) & 0x3FFU) + 1) * kWordBytes;
  }
};

/// Room for the words that cover a range, with the bytes outside the range set to zero.
inline sim::Slice blank_payload(sim::BufferPool& pool, std::uint64_t address, std::uint32_t bytes) {
  sim::Slice payload = pool.slice(padded_bytes(address, bytes));
  std::memset(payload.data(), 0, kWordBytes);
  std::memset(payload.data() + payload.length - kWordBytes, 0, kWordBytes);
  return payload;
}

inline sim::Slice copy_payload(sim::BufferPool& pool, std::uint64_t address,
                               std::span<const std::uint8_t> data) {
  sim::Slice payload = blank_payload(pool, address, static_cast<std::uint32_t>(data.size()));
  std::memcpy(payload.data() + lead_bytes(address), data.data(), data.size());
  return payload;
}

inline void Tlp::encode(const Request& request) {
  const std::uint32_t lead = lead_bytes(request.address);
  const std::uint32_t padded = padded_bytes(request.address, request.bytes);
  std::uint32_t first_enables = (0xFU << lead) & 0xFU;
  std::uint32_t last_enables = 0xFU >> (padded - lead - request.bytes);
  if (padded == kWordBytes) first_enables &= std::exchange(last_enables, 0);

  const auto high = static_cast<std::uint32_t>(request.address >> 32U);
  const auto low = static_cast<std::uint32_t>(request.address) - lead;
  set_first_word(static_cast<std::uint32_t>(request.type) | (high != 0 ? kLongHeader : 0U),
                 request.tag, padded / kWordBytes);
  set_word(1, std::uint32_t{request.requester} << 16U | (request.tag & 0xFFU) << 8U |
                  last_enables << 4U | first_enables);
  if (high != 0) {
    set_word(2, high);
    set_word(3, low);
  } else {
    set_word(2, is_config() ? (low >> 12U) << 16U | (low & 0xFFFU) : low);
  }
}

inline Request Tlp::request() const {
  const std::uint32_t first_enables = header[7] & 0xFU;
  const std::uint32_t length = length_bytes();
  const std::uint32_t last_enables = length == kWordBytes ? first_enables : header[7] >> 4U;
  const auto lead = static_cast<std::uint32_t>(std::countr_zero(first_enables));
  const auto trail = kWordBytes - static_cast<std::uint32_t>(std::bit_width(last_enables));

  std::uint64_t address = word_address();
  if (is_config()) address = (address >> 16U) << 12U | (address & 0xFFFU);
  return {type(), requester(), tag(header[6]), address + lead, length - lead - trail};
}

inline void Tlp::encode(const Completion& completion) {
  const TlpType type =
      completion.payload_bytes != 0 ? TlpType::kCompletionWithData : TlpType::kCompletion;
  set_first_word(static_cast<std::uint32_t>(type), completion.tag,
                 completion.payload_bytes / kWordBytes);
  set_word(1, std::uint32_t{completion.completer} << 16U |
                  static_cast<std::uint32_t>(completion.status) << 13U |
                  (completion.byte_count & 0xFFFU));
  set_word(2, std::uint32_t{completion.requester} << 16U | (completion.tag & 0xFFU) << 8U |
                  (completion.lower_address & 0x7FU));
}

inline Completion Tlp::completion() const {
  return {static_cast<CompletionStatus>(header[6] >> 5U),
          protocol::load_be16(&header[4]),
          protocol::load_be16(&header[8]),
          tag(header[10]),
          ((word(1) - 1) & 0xFFFU) + 1,
          header[11],
          type() == TlpType::kCompletionWithData ? length_bytes() : 0};
}

}  // namespace rnicsim::pcie
