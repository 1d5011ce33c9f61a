// A bridge from AXI bursts to the TLPs that module `dma` would send.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "rtl-bridge/buses/axi_slave.h"
#include "rtl-bridge/buses/link.h"
#include "rtl-bridge/predictors/dma_edge.h"

namespace rnicsim::rtl {
namespace {

/// Every MPS and MRRS allows this much.
constexpr std::uint32_t kPieceBytes = 128;
constexpr std::size_t kTags = 256;
constexpr std::size_t kTagsOfABurst = 4096 / kPieceBytes;

class HostMemory final : public Memory {
 public:
  explicit HostMemory(Exchange& exchange) : link_(exchange), free_tags_(kTags) {
    std::iota(free_tags_.rbegin(), free_tags_.rend(), std::uint8_t{0});
  }

  [[nodiscard]] Paces paces() const override { return {dma::kTxHeader, dma::kRxPayload}; }
  [[nodiscard]] bool has_room() const override {
    return link_.has_room() && free_tags_.size() >= kTagsOfABurst;
  }

  void read(const std::shared_ptr<Access>& access, sim::Cycle cycle) override {
    for (std::uint32_t at = 0, bytes = 0; at < access->bytes.size(); at += bytes) {
      bytes = piece(*access, at);
      const std::uint8_t tag = free_tags_.back();
      free_tags_.pop_back();
      reads_.at(tag) = {access, at, bytes};
      ++access->awaited;
      link_.send(WireTlp::request(false, access->address + at, bytes, tag), cycle, cycle);
    }
  }

  /// Each run of strobes is a write of its own.
  void write(const std::shared_ptr<Access>& access, sim::Cycle cycle) override {
    for (std::uint32_t at = 0, bytes = 0; at < access->bytes.size(); at += std::max(bytes, 1U)) {
      const std::uint8_t* good = &access->good[at];
      bytes = static_cast<std::uint32_t>(std::find(good, good + piece(*access, at), 0) - good);
      if (bytes == 0) continue;
      WireTlp tlp = WireTlp::request(true, access->address + at, bytes, 0);
      std::copy_n(&access->bytes[at], bytes, &tlp.payload[(access->address + at) % 4]);
      link_.send(std::move(tlp), access->began, cycle);
    }
  }

  bool collect(sim::Cycle cycle) override {
    constexpr std::size_t kTagByte = 10;
    const std::optional<WireTlp> completion = link_.receive(cycle);
    if (!completion) return false;
    const std::uint8_t tag = completion->header[kTagByte];
    Read& read = reads_.at(tag);
    if (!read.access) return true;
    // One without data has failed, and ends the read.
    std::uint32_t bytes = read.left;
    if (!completion->payload.empty()) {
      const std::uint64_t lead = (read.access->address + read.at) % 4;
      bytes = std::min(bytes, static_cast<std::uint32_t>(completion->payload.size() - lead));
      std::copy_n(&completion->payload[lead], bytes, &read.access->bytes[read.at]);
      std::fill_n(&read.access->good[read.at], bytes, 1);
    }
    read.at += bytes;
    read.left -= bytes;
    if (read.left == 0) {
      --read.access->awaited;
      read.access.reset();
      free_tags_.push_back(tag);
    }
    return true;
  }

 private:
  struct Read {
    std::shared_ptr<Access> access;
    std::uint32_t at = 0;
    std::uint32_t left = 0;
  };

  static std::uint32_t piece(const Access& access, std::uint32_t at) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(
        access.bytes.size() - at, kPieceBytes - (access.address + at) % kPieceBytes));
  }

  Link link_;
  std::vector<std::uint8_t> free_tags_;
  std::array<Read, kTags> reads_;
};

}  // namespace

std::unique_ptr<Memory> make_host_memory(const BusSetting& setting) {
  return std::make_unique<HostMemory>(setting.exchange);
}

}  // namespace rnicsim::rtl
