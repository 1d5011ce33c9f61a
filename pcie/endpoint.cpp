#include "pcie/endpoint.h"

#include <algorithm>

namespace rnicsim::pcie {

Endpoint::Endpoint(const sc_core::sc_module_name& name, sim::Clock& clock,
                   std::uint32_t width_bytes, const PcieParams& params, Direction& down,
                   ConfigSpace& config, MsixTable& msix, DmaEngine& dma, DoorbellUnit& doorbells)
    : Block(name, clock),
      down_(down),
      config_(config),
      msix_(msix),
      dma_(dma),
      doorbells_(doorbells),
      datapath_(width_bytes),
      register_cycles_(params.register_cycles) {
  down.connect(*this);
}

void Endpoint::receive(Tlp&& tlp, sim::Time arrival) {
  datapath_free_ = std::max(datapath_free_, sim::after_crossing(clock(), arrival)) +
                   datapath_.cycles_for(tlp.payload.length);
  const FlowClass flow = tlp.flow_class();
  const sim::Cycle freed = datapath_free_ + (flow == FlowClass::kNonPosted ? register_cycles_ : 0);
  down_.release(flow, tlp.payload.length, clock().time_of(freed));
  if (flow == FlowClass::kCompletion) {
    dma_.complete(tlp, datapath_free_);
  } else {
    requests_.send(datapath_free_, std::move(tlp));
  }
}

void Endpoint::step() {
  while (requests_.peek() != nullptr) {
    const Tlp tlp = requests_.pop();
    const Request request = tlp.request();
    if (request.type == TlpType::kMemoryWrite) {
      write_memory(request, tlp.payload);
    } else if (request.type == TlpType::kMemoryRead) {
      read_memory(request);
    } else {
      access_config(request, tlp.payload);
    }
  }
}

void Endpoint::write_memory(const Request& request, const sim::Slice& words) {
  const std::span<const std::uint8_t> data(words.data() + lead_bytes(request.address),
                                           request.bytes);
  if (const auto in_bar2 = config_.decode(kConfigBar2, request.address)) {
    doorbells_.write(kFunction, *in_bar2, data);
  } else if (const auto in_bar0 = config_.decode(kConfigBar0, request.address)) {
    write_bar0(*in_bar0, data);
  } else {
    ++unsupported_;
  }
}

void Endpoint::write_bar0(std::uint32_t offset, std::span<const std::uint8_t> data) {
  if (offset % kWordBytes != 0 || data.size() % kWordBytes != 0) {
    ++partial_writes_;
    return;
  }
  for (std::uint32_t at = 0; at < data.size(); at += kWordBytes) {
    ++register_writes_;
    const std::uint32_t value = protocol::load_le32(&data[at]);
    if (offset >= kRegisterBytes) {
      msix_.write(offset + at, value);
      dma_.reconfigure();
    } else if (registers_ != nullptr) {
      registers_->write(kFunction, offset + at, value);
    }
  }
}

std::uint32_t Endpoint::read_bar0(std::uint32_t offset) {
  ++register_reads_;
  if (offset >= kRegisterBytes) return msix_.read(offset);
  return registers_ != nullptr ? registers_->read(kFunction, offset) : 0;
}

void Endpoint::read_memory(const Request& request) {
  const std::uint32_t lead = lead_bytes(request.address);
  const auto in_bar0 = config_.decode(kConfigBar0, request.address - lead);
  if (!in_bar0 && !config_.decode(kConfigBar2, request.address)) {
    answer(request, CompletionStatus::kUnsupportedRequest);
    return;
  }
  // Doorbell pages read as zero.
  std::array<std::uint8_t, kWriteCombiningBytes> words{};
  for (std::uint32_t at = 0; in_bar0 && at < lead + request.bytes; at += kWordBytes) {
    protocol::store_le32(&words.at(at), read_bar0(*in_bar0 + at));
  }
  answer(request, CompletionStatus::kSuccess,
         copy_payload(buffers(), request.address, {&words[lead], request.bytes}));
}

void Endpoint::access_config(const Request& request, const sim::Slice& words) {
  if (request.address / kConfigSpaceBytes != id_of_function(kFunction)) {
    answer(request, CompletionStatus::kUnsupportedRequest);
    return;
  }
  const std::uint32_t lead = lead_bytes(request.address);
  const std::uint32_t offset = request.address % kConfigSpaceBytes - lead;
  const std::uint32_t enabled = (~0U >> (32 - 8 * request.bytes)) << (8 * lead);
  sim::Slice data;
  if (request.type == TlpType::kConfigWrite) {
    const std::uint32_t value = protocol::load_le32(words.data()) & enabled;
    config_.write(offset, value, enabled);
    if (offset == kExpressCapability + kExpressDeviceControl && (value & kDeviceControlReset) != 0)
      reset();
    dma_.reconfigure();
  } else {
    data = buffers().slice(kWordBytes);
    protocol::store_le32(data.data(), config_.read(offset) & enabled);
  }
  answer(request, CompletionStatus::kSuccess, std::move(data));
}

void Endpoint::reset() {
  config_.reset();
  msix_.reset();
  on_reset();
}

void Endpoint::answer(const Request& request, CompletionStatus status, sim::Slice data) {
  if (status != CompletionStatus::kSuccess) ++unsupported_;
  // Only a memory read's completion carries its own byte count and address.
  const bool memory = request.type == TlpType::kMemoryRead;
  Tlp tlp{{}, std::move(data)};
  tlp.encode(Completion{status, id_of_function(kFunction), request.requester, request.tag,
                        memory ? request.bytes : kWordBytes,
                        static_cast<std::uint8_t>(memory ? request.address : 0),
                        tlp.payload.length});
  dma_.send_completion(std::move(tlp), now() + register_cycles_);
}

}  // namespace rnicsim::pcie
