#include "rtl-bridge/buses/link.h"

#include <algorithm>
#include <utility>

#include "rtl-bridge/predictors/dma_edge.h"

namespace rnicsim::rtl {

WireTlp WireTlp::request(bool write, std::uint64_t address, std::uint32_t bytes, std::uint8_t tag) {
  constexpr std::uint64_t kFirstFunctionId = 0x0100;
  const bool is_long = address > UINT32_MAX;
  const std::uint64_t words = (address % 4 + bytes + 3) / 4;
  const std::uint64_t first = 0xFU << address % 4 & 0xFU;
  const std::uint64_t last = 0xFU >> (3 - (address + bytes - 1) % 4);
  const std::uint64_t low = address & 0xFFFFFFFCU;
  const dma::TxHeader header{.format = (write ? 2U : 0U) | (is_long ? 1U : 0U),
                             .length = words % 1024,
                             .requester = kFirstFunctionId,
                             .tag = tag,
                             .last_be = words == 1 ? 0 : last,
                             .first_be = words == 1 ? first & last : first,
                             .word2 = is_long ? address >> 32U : low,
                             .word3 = is_long ? low : 0};
  WireTlp tlp{flat::pack(header), std::vector<std::uint8_t>(write ? 4 * words : 0)};
  std::ranges::reverse(tlp.header);
  return tlp;
}

std::uint32_t WireTlp::payload_bytes() const {
  if ((header[0] & 0x40U) == 0) return 0;
  const std::uint32_t words = (header[2] & 3U) << 8U | header[3];
  return 4 * (words == 0 ? 1024 : words);
}

void put_output(Exchange& exchange, std::uint32_t index, std::vector<std::uint8_t> bytes,
                sim::Cycle first, sim::Cycle last) {
  exchange.put(index, {.bytes = std::move(bytes), .first = first, .last = last});
}

bool Link::has_room() const {
  return exchange_.has_room(dma::kTxHeader) && exchange_.has_room(dma::kTxPayload);
}

void Link::send(WireTlp tlp, sim::Cycle first, sim::Cycle last) {
  std::ranges::reverse(tlp.header);
  put_output(exchange_, dma::kTxHeader, std::move(tlp.header), first, last);
  if (tlp.payload.empty()) return;
  put_output(exchange_, dma::kTxPayload, std::move(tlp.payload), first, last);
}

std::optional<WireTlp> Link::receive(sim::Cycle cycle) {
  if (!arriving_) {
    const Transaction* header = exchange_.offer(dma::kRxHeader);
    if (header == nullptr) return {};
    arriving_ = WireTlp();
    std::ranges::reverse_copy(header->bytes, arriving_->header.begin());
    exchange_.taken(dma::kRxHeader, cycle);
  }
  if (arriving_->payload_bytes() != 0) {
    const Transaction* payload = exchange_.offer(dma::kRxPayload);
    if (payload == nullptr) return {};
    arriving_->payload = payload->bytes;
    exchange_.taken(dma::kRxPayload, cycle);
  }
  return std::exchange(arriving_, std::nullopt);
}

}  // namespace rnicsim::rtl
