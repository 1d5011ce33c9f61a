// What a bench tells the whole-NIC scoreboard, in the terms of the verbs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/protocol/cqe.h"
#include "model/protocol/headers.h"
#include "rtl-bridge/scoreboard/regions.h"

namespace rnicsim::scoreboard {

/// Where packets go. What is absent is the design's choice.
struct Peer {
  protocol::MacAddress mac{};
  protocol::Gid gid{};
  std::uint32_t qpn = 0;
  std::optional<std::uint8_t> dscp;
  std::optional<std::uint8_t> priority;
  std::optional<std::uint8_t> hop_limit;
  std::optional<std::uint16_t> udp_source_port;
  std::optional<std::uint32_t> flow_label;
};

struct QpConfig {
  std::uint32_t qpn = 0;
  protocol::Transport transport = protocol::Transport::Rc;
  protocol::Encapsulation encapsulation = protocol::Encapsulation::V2Ipv4;
  protocol::MacAddress mac{};
  protocol::Gid gid{};
  std::optional<std::uint16_t> vlan;
  Peer peer;  ///< unless it is UD
  std::uint32_t pd = 0;
  std::uint32_t access = kAllAccess;
  std::uint32_t mtu = 0;
  std::uint32_t qkey = 0;
  std::uint16_t pkey = protocol::kDefaultPkey;
  protocol::Psn send_psn;
  protocol::Psn receive_psn;
  std::uint32_t max_reads_out = 0;
  std::uint32_t max_reads_in = 0;
  std::uint32_t retry_count = 0;
  std::uint32_t rnr_retry = 0;
  bool may_drop = false;  ///< the design may lose a frame that it was given
};

struct SendWork {
  std::uint64_t wr_id = 0;
  protocol::WqeOpcode opcode = protocol::WqeOpcode::Send;
  bool signaled = true;
  bool solicited = false;
  bool fence = false;
  std::vector<protocol::DataSegment> gather;
  std::vector<std::uint8_t> inline_data;
  std::uint64_t remote_address = 0;
  std::uint32_t rkey = 0;
  std::uint32_t immediate = 0;
  std::uint64_t swap_add = 0;
  std::uint64_t compare = 0;
  Peer peer;  ///< UD, as is the next
  std::uint32_t qkey = 0;
};

/// An absent field is not judged, except that no `immediate` means that there was none.
struct Completion {
  std::uint32_t qpn = 0;
  bool receive = false;
  std::uint64_t wr_id = 0;
  protocol::CqeSyndrome status = protocol::CqeSyndrome::None;
  std::optional<protocol::Operation> operation;
  std::optional<std::uint32_t> byte_len;
  std::optional<std::uint32_t> immediate;
  std::optional<std::uint32_t> source_qp;
  std::optional<bool> solicited;
};

}  // namespace rnicsim::scoreboard
