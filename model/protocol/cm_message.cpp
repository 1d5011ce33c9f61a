#include "model/protocol/cm_message.h"

#include <algorithm>

namespace rnicsim::protocol {
namespace {

/// Base version 1, class 7 (CM), class version 2, method 3 (send).
constexpr std::array<std::uint8_t, 4> kCmSend{1, 7, 2, 3};
constexpr unsigned kHeaderBytes = 24;

/// Copies fields into a MAD or out of it, so that each layout is written once. A field starts
/// `bit` bits below the top of byte `byte`, as in the specification's tables.
class Fields {
 public:
  Fields(std::uint8_t* bytes, bool writes) : bytes_(bytes), writes_(writes) {}

  [[nodiscard]] Fields from(unsigned byte) const { return {bytes_ + byte, writes_}; }

  template <class Value>
  void operator()(unsigned byte, unsigned bit, unsigned width, Value& value) const {
    std::uint64_t found = 0;
    for (unsigned i = 0; i < width; ++i) {
      std::uint8_t& place = bytes_[byte + (bit + i) / 8];
      const unsigned shift = 7 - (bit + i) % 8;
      if (writes_) place |= ((static_cast<std::uint64_t>(value) >> (width - 1 - i)) & 1U) << shift;
      found = found << 1U | ((place >> shift) & 1U);
    }
    value = static_cast<Value>(found);
  }

  void operator()(unsigned byte, MutableBytes value) const {
    for (unsigned i = 0; i < value.size(); ++i) (*this)(byte + i, 0, 8, value[i]);
  }

 private:
  std::uint8_t* bytes_;
  bool writes_;
};

void lay_out_path(const Fields& field, CmPath& path) {
  field(0, 0, 16, path.local_lid);
  field(2, 0, 16, path.remote_lid);
  field(4, path.local_gid);
  field(20, path.remote_gid);
  field(36, 0, 20, path.flow_label);
  field(39, 2, 6, path.rate);
  field(40, 0, 8, path.traffic_class);
  field(41, 0, 8, path.hop_limit);
  field(42, 0, 4, path.service_level);
  field(42, 4, 1, path.subnet_local);
  field(43, 0, 5, path.ack_timeout);
}

void lay_out_request(const Fields& field, CmMessage& message) {
  field(5, 0, 24, message.vendor);
  field(8, 0, 64, message.service_id);
  field(16, 0, 64, message.guid);
  field(28, 0, 32, message.qkey);
  field(32, 0, 24, message.qpn);
  field(35, 0, 8, message.responder_resources);
  field(39, 0, 8, message.initiator_depth);
  field(43, 0, 5, message.remote_timeout);
  field(43, 5, 2, message.transport);
  field(43, 7, 1, message.flow_control);
  field(44, 0, 24, message.psn);
  field(47, 0, 5, message.local_timeout);
  field(47, 5, 3, message.retry_count);
  field(48, 0, 16, message.pkey);
  field(50, 0, 4, message.mtu_code);
  field(50, 5, 3, message.rnr_retry);
  field(51, 0, 4, message.cm_retries);
  field(51, 4, 1, message.srq);
  lay_out_path(field.from(52), message.path);
  lay_out_path(field.from(96), message.alternate_path);
}

void lay_out_reply(const Fields& field, CmMessage& message) {
  field(8, 0, 32, message.qkey);
  field(12, 0, 24, message.qpn);
  field(20, 0, 24, message.psn);
  field(24, 0, 8, message.responder_resources);
  field(25, 0, 8, message.initiator_depth);
  field(26, 0, 5, message.ack_delay);
  field(26, 5, 2, message.failover);
  field(26, 7, 1, message.flow_control);
  field(27, 0, 3, message.rnr_retry);
  field(27, 3, 1, message.srq);
  field(28, 0, 64, message.guid);
}

void lay_out_resolution(const Fields& field, CmMessage& message) {
  if (message.kind == CmKind::kSidrReq) {
    field(0, 0, 32, message.local_id);
    field(4, 0, 16, message.pkey);
    field(8, 0, 64, message.service_id);
    return;
  }
  field(0, 0, 32, message.remote_id);
  field(4, 0, 8, message.status);
  field(8, 0, 24, message.qpn);
  field(12, 0, 64, message.service_id);
  field(20, 0, 32, message.qkey);
}

void lay_out(const Fields& header, CmMessage& message) {
  header(8, 0, 64, message.transaction);
  header(16, 0, 16, message.kind);
  header(20, 0, 32, message.modifier);
  message.private_data.resize(private_bytes(message.kind));
  header(kMadBytes - private_bytes(message.kind), message.private_data);

  const Fields field = header.from(kHeaderBytes);
  if (message.kind >= CmKind::kSidrReq) return lay_out_resolution(field, message);
  field(0, 0, 32, message.local_id);
  if (message.kind != CmKind::kReq) field(4, 0, 32, message.remote_id);
  if (message.kind == CmKind::kReq) {
    lay_out_request(field, message);
  } else if (message.kind == CmKind::kRep) {
    lay_out_reply(field, message);
  } else if (message.kind == CmKind::kDreq) {
    field(8, 0, 24, message.qpn);
  } else if (message.kind == CmKind::kMra) {
    field(8, 0, 2, message.subject);
    field(9, 0, 5, message.service_timeout);
  } else if (message.kind == CmKind::kRej) {
    field(8, 0, 2, message.subject);
    field(9, 0, 7, message.reject_info_bytes);
    field(10, 0, 16, message.reason);
    field(12, message.reject_info);
  }
}

}  // namespace

std::uint32_t private_bytes(CmKind kind) {
  constexpr std::array<std::uint32_t, 9> kBytes{92, 222, 148, 196, 224, 220, 224, 216, 136};
  return kBytes.at(static_cast<unsigned>(kind) - static_cast<unsigned>(CmKind::kReq));
}

Mad build_cm_message(CmMessage message) {
  Mad mad{};
  std::ranges::copy(kCmSend, mad.begin());
  lay_out({mad.data(), true}, message);
  return mad;
}

std::optional<CmMessage> parse_cm_message(Bytes mad) {
  if (mad.size() < kMadBytes || !std::ranges::equal(mad.first(kCmSend.size()), kCmSend)) return {};
  return decode_cm_message(mad);
}

std::optional<CmMessage> decode_cm_message(Bytes mad) {
  Mad copy{};
  std::copy_n(mad.begin(), std::min<std::size_t>(mad.size(), kMadBytes), copy.begin());
  const auto kind = static_cast<CmKind>(load_be16(&copy[16]));
  if (kind < CmKind::kReq || kind > CmKind::kSidrRep) return {};
  CmMessage message;
  lay_out({copy.data(), false}, message);
  return message;
}

// Here an IPv4 address has only zeros before it.

std::vector<std::uint8_t> build_ip_cm_header(const IpCmHeader& header) {
  const bool ipv4 = is_ipv4(header.source);
  const unsigned skipped = ipv4 ? 12 : 0;
  std::vector<std::uint8_t> bytes(IpCmHeader::kBytes);
  bytes[1] = ipv4 ? 0x40 : 0x60;
  store_be16(&bytes[2], header.source_port);
  std::copy(header.source.begin() + skipped, header.source.end(), &bytes[4 + skipped]);
  std::copy(header.destination.begin() + skipped, header.destination.end(), &bytes[20 + skipped]);
  return bytes;
}

std::optional<IpCmHeader> parse_ip_cm_header(Bytes private_data) {
  if (private_data.size() < IpCmHeader::kBytes || private_data[0] != 0) return {};
  const unsigned version = private_data[1] >> 4U;
  if (version != 4 && version != 6) return {};
  const auto address_at = [&](unsigned offset) {
    Gid gid{};
    std::copy_n(&private_data[offset], gid.size(), gid.begin());
    return version == 4 ? ipv4_gid(ipv4_address(gid)) : gid;
  };
  return IpCmHeader{load_be16(&private_data[2]), address_at(4), address_at(20)};
}

}  // namespace rnicsim::protocol
