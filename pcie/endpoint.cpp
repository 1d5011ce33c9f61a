#include "pcie/endpoint.h"

#include <algorithm>

namespace rnicsim::pcie {

Endpoint::Endpoint(const sc_core::sc_module_name& name, sim::Clock& clock,
                   std::uint32_t width_bytes, const PcieParams& params, Direction& down,
                   ConfigSpace& config, MsixTable& msix, VirtualFunctions& vfs, DmaEngine& dma,
                   DoorbellUnit& doorbells)
    : Block(name, clock),
      down_(down),
      config_(config),
      msix_(msix),
      vfs_(vfs),
      dma_(dma),
      doorbells_(doorbells),
      datapath_(width_bytes),
      register_cycles_(params.register_cycles) {
  down.connect(*this);
  vfs.on_reset = [this](std::uint16_t function) {
    if (registers_ != nullptr) registers_->reset_virtual_function(function);
  };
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

inline std::optional<Endpoint::Place> Endpoint::decode(std::uint64_t address) const {
  if (const auto offset = config_.decode(kConfigBar2, address)) return Place{0, true, *offset};
  if (const auto offset = config_.decode(kConfigBar0, address)) return Place{0, false, *offset};
  return vfs_.decode(address);
}

MsixTable& Endpoint::table_of(std::uint16_t function) {
  return function == 0 ? msix_ : vfs_.find(function)->msix;
}

void Endpoint::write_memory(const Request& request, const sim::Slice& words) {
  const std::span<const std::uint8_t> data(words.data() + lead_bytes(request.address),
                                           request.bytes);
  const std::optional<Place> place = decode(request.address);
  if (!place) {
    ++unsupported_;
  } else if (place->doorbells) {
    doorbells_.write(place->function, place->offset, data);
  } else {
    write_bar0(place->function, place->offset, data);
  }
}

void Endpoint::write_bar0(std::uint16_t function, std::uint32_t offset,
                          std::span<const std::uint8_t> data) {
  if (offset % kWordBytes != 0 || data.size() % kWordBytes != 0) {
    ++partial_writes_;
    return;
  }
  for (std::uint32_t at = 0; at < data.size(); at += kWordBytes) {
    ++register_writes_;
    const std::uint32_t value = protocol::load_le32(&data[at]);
    if (offset >= kRegisterBytes) {
      table_of(function).write(offset + at, value);
      dma_.reconfigure();
    } else if (registers_ != nullptr) {
      registers_->write(function, offset + at, value);
    }
  }
}

std::uint32_t Endpoint::read_bar0(std::uint16_t function, std::uint32_t offset) {
  ++register_reads_;
  if (offset >= kRegisterBytes) return table_of(function).read(offset);
  return registers_ != nullptr ? registers_->read(function, offset) : 0;
}

void Endpoint::read_memory(const Request& request) {
  const std::uint32_t lead = lead_bytes(request.address);
  const std::optional<Place> place = decode(request.address - lead);
  if (!place) {
    answer(request, CompletionStatus::kUnsupportedRequest);
    return;
  }
  // Doorbell pages read as zero.
  std::array<std::uint8_t, kWriteCombiningBytes> words{};
  for (std::uint32_t at = 0; !place->doorbells && at < lead + request.bytes; at += kWordBytes) {
    protocol::store_le32(&words.at(at), read_bar0(place->function, place->offset + at));
  }
  answer(request, CompletionStatus::kSuccess, place->function,
         copy_payload(buffers(), request.address, {&words[lead], request.bytes}));
}

void Endpoint::access_config(const Request& request, const sim::Slice& words) {
  const std::uint16_t function =
      function_of_id(static_cast<std::uint16_t>(request.address / kConfigSpaceBytes));
  if (function > vfs_.enabled()) {
    answer(request, CompletionStatus::kUnsupportedRequest);
    return;
  }
  const std::uint32_t lead = lead_bytes(request.address);
  const std::uint32_t offset = request.address % kConfigSpaceBytes - lead;
  const std::uint32_t enabled = (~0U >> (32 - 8 * request.bytes)) << (8 * lead);
  const bool basic = function == 0 && offset < kExtendedCapabilities;
  sim::Slice data;
  if (request.type == TlpType::kConfigWrite) {
    const std::uint32_t value = protocol::load_le32(words.data()) & enabled;
    basic ? config_.write(offset, value, enabled) : vfs_.write(function, offset, value, enabled);
    if (basic && offset == kExpressCapability + kExpressDeviceControl &&
        (value & kDeviceControlReset) != 0)
      reset();
    dma_.reconfigure();
  } else {
    data = buffers().slice(kWordBytes);
    protocol::store_le32(data.data(),
                         (basic ? config_.read(offset) : vfs_.read(function, offset)) & enabled);
  }
  answer(request, CompletionStatus::kSuccess, function, std::move(data));
}

void Endpoint::reset() {
  config_.reset();
  msix_.reset();
  vfs_.disable();
  on_reset();
}

void Endpoint::answer(const Request& request, CompletionStatus status, std::uint16_t function,
                      sim::Slice data) {
  if (status != CompletionStatus::kSuccess) ++unsupported_;
  // Only a memory read's completion carries its own byte count and address.
  const bool memory = request.type == TlpType::kMemoryRead;
  Tlp tlp{{}, std::move(data)};
  tlp.encode(Completion{status, id_of_function(function), request.requester, request.tag,
                        memory ? request.bytes : kWordBytes,
                        static_cast<std::uint8_t>(memory ? request.address : 0),
                        tlp.payload.length});
  dma_.send_completion(std::move(tlp), now() + register_cycles_);
}

}  // namespace rnicsim::pcie
