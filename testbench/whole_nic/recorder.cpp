#include "testbench/whole_nic/recorder.h"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "model/nic/nic.h"
#include "pcie/tlp.h"
#include "rtl-bridge/dpi/rnicsim.h"
#include "testbench/host/host.h"

namespace rnicsim::testbench {
namespace {

using enum Call::Kind;
constexpr std::uint64_t kMappingBytes = Memory::kFirstDmaAddress;

int make(rnicsim_model* nic, const Call& call) {
  const char* words = call.words.c_str();
  const std::uint8_t* bytes = call.bytes.data();
  const auto length = static_cast<int>(call.bytes.size());
  // clang-format off
  switch (call.kind) {
    case kAddQp: return rnicsim_nic_add_qp(nic, words);
    case kFailQp: return rnicsim_nic_fail_qp(nic, words);
    case kAddRegion: return rnicsim_nic_add_region(nic, words);
    case kRemoveRegion: return rnicsim_nic_remove_region(nic, words);
    case kPostSend: return rnicsim_nic_post_send(nic, words);
    case kPostReceive: return rnicsim_nic_post_receive(nic, words);
    case kHostWrite: return rnicsim_nic_host_write(nic, call.address, bytes, length);
    case kFrameIn: return rnicsim_nic_frame_in(nic, bytes, length);
    case kFrameOut: return rnicsim_nic_frame_out(nic, bytes, length);
    case kMemoryWrite: return rnicsim_nic_memory_write(nic, call.address, bytes, length);
    case kCqe: return rnicsim_nic_cqe(nic, bytes, length);
  }
  // clang-format on
  return RNICSIM_ERROR;
}

std::string segment_words(std::span<const Sge> segments) {
  std::string words = " sge=";
  for (const Sge& sge : segments)
    words += fmt::format("{}:{}:{},", sge.address, sge.length, sge.lkey);
  return words;
}

std::string operation_words(const SendRequest& request) {
  using enum SendOpcode;
  const std::string remote =
      fmt::format(" remote_address={} rkey={}", request.remote_address, request.rkey);
  const std::string immediate = fmt::format(" immediate={}", request.immediate);
  // clang-format off
  switch (request.opcode) {
    case kSend: return "send";
    case kSendImmediate: return "send" + immediate;
    case kWrite: return "write" + remote;
    case kWriteImmediate: return "write" + remote + immediate;
    case kRead: return "read" + remote;
    case kFetchAdd: return fmt::format("fetch_add{} add={}", remote, request.compare_add);
    default: return fmt::format("compare_swap{} compare={} swap={}", remote, request.compare_add, request.swap);
  }
  // clang-format on
}

}  // namespace

Judgement judge(const Calls& calls) {
  const std::unique_ptr<rnicsim_model, int (*)(rnicsim_model*)> nic(rnicsim_open("nic", nullptr),
                                                                    rnicsim_close);
  for (const Call& call : calls) {
    if (make(nic.get(), call) == RNICSIM_ERROR) throw std::runtime_error(rnicsim_error());
  }
  const bool passed = rnicsim_finish(nic.get()) == RNICSIM_OK;
  Judgement judgement{rnicsim_count(nic.get(), "compared")};
  if (passed) return judgement;
  judgement.field = rnicsim_mismatch(nic.get(), 0, "field");
  judgement.text = rnicsim_mismatch(nic.get(), 0, "text");
  return judgement;
}

Recorder::Recorder(Pair& pair, unsigned host, const PairOptions& options)
    : side(host == 0 ? pair.a : pair.b), options_(options) {
  describe_memory();
  const auto record = [this](Call::Kind kind) {
    return [this, kind](const Frame& frame) {
      if (!has_good_fcs(frame)) return;
      const auto bytes = frame.without_fcs();
      calls.push_back({kind, {}, 0, {bytes.begin(), bytes.end()}});
    };
  };
  Nic& nic = pair.system.nic(host);
  nic.mac().on_receive.listen(record(kFrameIn));
  nic.mac().on_transmit.listen(record(kFrameOut));
  nic.mac().on_discard.listen(record(kFrameOut));
  nic.pcie().upstream_probe().listen(
      [this](sim::Time, auto header, auto payload) { on_tlp(header, payload); });
}

/// The driver keeps its bus addresses to itself, so they are found by what lies there.
void Recorder::describe_memory() {
  Memory& memory = side.host->memory();
  const PinnedPages again = memory.pin(side.buffer);
  memory.unpin(again.handle);
  for (std::uint64_t mapping = 1; mapping < again.handle; ++mapping) {
    std::array<std::uint8_t, protocol::kCqeBytes> start{};
    const std::uint8_t* place = memory.dma_read(mapping * kMappingBytes, start);
    if (place == side.buffer.data) {
      region_mapping_ = mapping;
    } else if (start.back() == protocol::kCqeInitialOwnerByte) {
      cq_mapping_ = mapping;
    }
  }
  std::string pages;
  std::uint64_t offset = 0;
  for (const std::uint64_t twin : again.addresses) {
    const std::uint64_t page = region_mapping_ * kMappingBytes + twin % kMappingBytes;
    const std::uint64_t bytes =
        std::min<std::uint64_t>(again.page_bytes, side.buffer.bytes - offset);
    pages += fmt::format("{},", page);
    calls.push_back({kHostWrite, {}, page, side.bytes(offset, bytes)});
    offset += bytes;
  }
  calls.push_back(
      {kAddRegion, fmt::format("key={} address={} length={} page_bytes={} pages={}", side.mr.key,
                               side.mr.address, side.mr.length, again.page_bytes, pages)});
}

void Recorder::on_tlp(std::span<const std::uint8_t> header, std::span<const std::uint8_t> payload) {
  pcie::Tlp tlp;
  std::ranges::copy(header, tlp.header.begin());
  if (tlp.type() != pcie::TlpType::kMemoryWrite) return;
  const pcie::Request request = tlp.request();
  const auto bytes = payload.subspan(pcie::lead_bytes(request.address), request.bytes);
  if (request.address / kMappingBytes == region_mapping_) {
    calls.push_back({kMemoryWrite, {}, request.address, {bytes.begin(), bytes.end()}});
  } else if (request.address / kMappingBytes == cq_mapping_) {
    for (std::size_t at = 0; at < bytes.size(); at += protocol::kCqeBytes) {
      const auto entry = bytes.subspan(at, protocol::kCqeBytes);
      calls.push_back({kCqe, {}, 0, {entry.begin(), entry.end()}});
    }
  }
}

std::string Recorder::peer_words(std::uint32_t qpn) const {
  const PortAddress& peer = side.peer->host->address();
  return fmt::format(" peer_mac={} peer_ip={} peer_qpn={} dscp={} priority={} hop_limit={}",
                     protocol::to_string(peer.mac), protocol::to_string(peer.gid), qpn,
                     options_.attributes.dscp, options_.attributes.priority,
                     options_.attributes.hop_limit);
}

void Recorder::add_qp(const Qp& qp, const Qp& peer, std::uint32_t first_psn) {
  const QpAttributes& set = options_.attributes;
  const SourceAddress& own = side.device->addresses()[0].value();
  std::string words = fmt::format(
      "qpn={} mac={} ip={} roce={} mtu={} send_psn={} receive_psn={} access={} max_reads_in={} "
      "max_reads_out={} retry_count={} rnr_retry={}",
      qp.number(), protocol::to_string(side.host->address().mac), protocol::to_string(own.gid),
      own.roce_v1 ? 1 : 2, set.mtu, first_psn, first_psn, set.access, set.max_reads_in,
      set.max_reads_out, set.retry_count, set.rnr_retry);
  if (own.vlan != DriverParams::kNoVlan) words += fmt::format(" vlan={}", own.vlan);
  if (options_.qp.type == QpType::kUd) {
    words += fmt::format(" type=ud qkey={}", kQkey);
  } else {
    const std::uint32_t label = protocol::flow_label_for(qp.number(), peer.number());
    words += fmt::format("{} type={} flow_label=0 udp_source_port={}", peer_words(peer.number()),
                         options_.qp.type == QpType::kRc ? "rc" : "uc",
                         protocol::udp_source_port_for(label));
  }
  calls.push_back({kAddQp, words});
}

void Recorder::post(Qp& qp, const SendRequest& request) {
  const auto flag = [&](std::uint8_t bit) { return (request.flags & bit) != 0 ? 1 : 0; };
  std::string words = fmt::format("qpn={} wr_id={} signaled={} solicited={} fence={} opcode={}",
                                  qp.number(), qp.next_wqe_index(), flag(kSendSignaled),
                                  flag(kSendSolicited), flag(kSendFence), operation_words(request));
  words += segment_words(request.gather);
  if (flag(kSendInline) != 0) words += " inline=";
  for (const std::uint8_t byte : request.inline_data) words += fmt::format("{:02x}", byte);
  if (options_.qp.type == QpType::kUd) {
    words += fmt::format("{} qkey={}", peer_words(request.remote_qpn), request.remote_qkey);
  }
  if (!qp.post_send(request).ok()) throw std::runtime_error("a request was refused");
  calls.push_back({kPostSend, words});
}

void Recorder::post_receive(Qp& qp, std::span<const Sge> scatter) {
  const Call call{kPostReceive, fmt::format("qpn={} wr_id={}{}", qp.number(),
                                            receives_[qp.number()]++, segment_words(scatter))};
  // In error the driver waits for the flush; otherwise the NIC sees the receive as the call ends.
  const bool flushed_at_once = qp.state() == QpState::kError;
  if (flushed_at_once) calls.push_back(call);
  if (!qp.post_recv({0, scatter}).ok()) throw std::runtime_error("a receive was refused");
  if (!flushed_at_once) calls.push_back(call);
}

}  // namespace rnicsim::testbench
