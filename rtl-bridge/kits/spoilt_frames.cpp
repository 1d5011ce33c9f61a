// The ways to spoil a frame. Most mend the checksums afterwards, so that one check alone can tell.
#include <algorithm>
#include <array>

#include "model/protocol/icrc.h"
#include "rtl-bridge/kits/random_frames.h"

namespace rnicsim::rtl {
namespace {

using protocol::Encapsulation;
using protocol::kIcrcBytes;
using protocol::kIpv4HeaderBytes;
using protocol::kIpv6HeaderBytes;
using protocol::store_be16;

constexpr std::uint32_t kLongestPayload = 64'000;

class Spoiler {
 public:
  Spoiler(const protocol::PacketHeaders& headers, std::uint32_t beat_bytes, sim::Random& random)
      : headers_(headers),
        random_(random),
        beat_bytes_(beat_bytes),
        ip_(protocol::network_offset(headers.has_vlan)),
        bth_(ip_ + protocol::network_bytes(headers.encapsulation)) {
    build();
  }

  Octets spoil() {
    using Way = void (Spoiler::*)();
    static constexpr std::array<Way, 16> kWays{
        &Spoiler::flip_checked_bit, &Spoiler::flip_checked_bit, &Spoiler::flip_checked_bit,
        &Spoiler::flip_checked_bit, &Spoiler::flip_any_bit,     &Spoiler::flip_any_bit,
        &Spoiler::cut_headers,      &Spoiler::cut_end,          &Spoiler::pad,
        &Spoiler::change_length,    &Spoiler::change_length,    &Spoiler::change_header_length,
        &Spoiler::change_opcode,    &Spoiler::change_payload,   &Spoiler::break_one_rule,
        &Spoiler::replace};
    (this->*kWays[random_.below(kWays.size())])();
    if (one_in(random_, 12)) pad();
    return std::move(frame_);
  }

 private:
  [[nodiscard]] bool ipv4() const { return headers_.encapsulation == Encapsulation::V2Ipv4; }
  [[nodiscard]] bool has_udp() const { return headers_.encapsulation != Encapsulation::V1; }
  [[nodiscard]] std::uint32_t udp() const { return bth_ - protocol::kUdpHeaderBytes; }

  void build() {
    frame_ = protocol::build_frame(headers_, random_bytes(random_, headers_.payload_length));
  }

  void flip(std::uint32_t offset) { frame_[offset] ^= 1U << random_.below(8); }

  void mend() {
    if (ipv4()) {
      store_be16(&frame_[ip_ + 10], 0);
      std::uint32_t sum = 0;
      for (std::uint32_t at = 0; at < kIpv4HeaderBytes; at += 2) {
        sum += protocol::load_be16(&frame_[ip_ + at]);
      }
      while (sum > 0xFFFF) sum = (sum & 0xFFFFU) + (sum >> 16U);
      store_be16(&frame_[ip_ + 10], ~sum);
    }
    protocol::store_icrc(frame_);
  }

  void flip_checked_bit() {
    const std::uint32_t length = ip_ + (ipv4() ? 2 : 4);
    const std::array offsets{12U,       13U,        ip_ - 2,   ip_ - 1,   ip_,      ip_,
                             length,    length + 1, ip_ + 6,   ip_ + 6,   ip_ + 7,  ip_ + 9,
                             udp() + 2, udp() + 3,  udp() + 4, udp() + 5, bth_ + 1, bth_ + 1};
    flip(offsets[random_.below(offsets.size())]);
    mend();
  }

  void flip_any_bit() {
    const auto size = static_cast<std::uint32_t>(frame_.size());
    const std::uint32_t choice = random_.below(4);
    flip(choice == 0   ? size - 1 - random_.below(kIcrcBytes)
         : choice == 1 ? random_.below(size)
                       : ip_ + random_.below(bth_ + protocol::kBthBytes - ip_));
  }

  void cut_headers() {
    const std::uint32_t headers = protocol::header_bytes(headers_);
    const std::array places{ip_, ip_ + 4, udp() + 4, headers, 3 + random_.below(headers)};
    frame_.resize(places[random_.below(places.size())] - 2 + random_.below(4));
  }

  void cut_end() {
    const auto size = static_cast<std::uint32_t>(frame_.size());
    frame_.resize(size - 1 - random_.below(one_in(random_, 2) ? 8 : size - 1));
  }

  void pad() {
    const Octets padding =
        random_bytes(random_, 1 + random_.below(one_in(random_, 2) ? 4 : 3 * beat_bytes_));
    frame_.insert(frame_.end(), padding.begin(), padding.end());
  }

  /// All length fields agree on an end near a limit, and the ICRC is right there.
  void change_length() {
    const auto size = static_cast<std::uint32_t>(frame_.size());
    const std::array ends{bth_ + protocol::kBthBytes + kIcrcBytes,
                          protocol::header_bytes(headers_) + kIcrcBytes, size,
                          ip_ + (ipv4() ? 0 : kIpv6HeaderBytes) + 4 + random_.below(20)};
    const std::uint32_t end = ends[random_.below(ends.size())] - 4 + random_.below(9);
    if (ipv4()) {
      store_be16(&frame_[ip_ + 2], end - ip_);
    } else {
      store_be16(&frame_[ip_ + 4], end - ip_ - kIpv6HeaderBytes);
    }
    if (has_udp()) store_be16(&frame_[udp() + 4], end - udp());
    if (end >= bth_) frame_.resize(end);
    mend();
    if (frame_.size() < size && one_in(random_, 2)) frame_.resize(size);
  }

  /// IPv4 options, or a header too short to be one, with the port where its length puts it.
  void change_header_length() {
    if (!ipv4()) return flip_checked_bit();
    const std::uint32_t words = one_in(random_, 2) ? 4 + 2 * random_.below(2) : random_.below(16);
    if (words > 5) {
      const Octets options = random_bytes(random_, 4 * (words - 5));
      frame_.insert(frame_.begin() + udp(), options.begin(), options.end());
      store_be16(&frame_[ip_ + 2], frame_.size() - ip_);
    }
    store_be16(&frame_[ip_ + 4 * words + 2], protocol::kRoceUdpPort);
    frame_[ip_] = 0x40U | words;
    mend();
  }

  void change_opcode() {
    headers_.opcode = static_cast<protocol::Opcode>(random_.below(256));
    build();
  }

  void change_payload() {
    const std::uint32_t choice = random_.below(16);
    headers_.payload_length = choice == 0  ? random_.below(kLongestPayload)
                              : choice < 8 ? protocol::kMaxPathMtu + random_.below(5)
                                           : 1 + random_.below(8);
    build();
  }

  /// The rules that a random bit seldom breaks.
  void break_one_rule() {
    const std::uint32_t choice = random_.below(4);
    if (choice == 0) return flip(ip_ + 10 + random_.below(2));  // the IPv4 checksum
    if (choice == 1) frame_[ip_ + 6] ^= 0x20U;                  // More Fragments, or next header
    if (choice >= 2) {
      headers_.payload_length = 0;
      build();
      frame_[bth_ + 1] |= (1 + random_.below(3)) << 4U;  // a pad with no room for it
    }
    mend();
  }

  void replace() { frame_ = random_bytes(random_, 1 + random_.below(3 * beat_bytes_)); }

  protocol::PacketHeaders headers_;
  sim::Random& random_;
  std::uint32_t beat_bytes_;
  std::uint32_t ip_;
  std::uint32_t bth_;
  Octets frame_;
};

}  // namespace

Octets spoilt_frame(protocol::PacketHeaders headers, std::uint32_t beat_bytes,
                    sim::Random& random) {
  return Spoiler(headers, beat_bytes, random).spoil();
}

}  // namespace rnicsim::rtl
