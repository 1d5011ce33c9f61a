#include "pcie/memory_port.h"

#include <algorithm>

namespace rnicsim::pcie {

MemoryPort::MemoryPort(const sc_core::sc_module_name& name, sim::Clock& clock,
                       const PcieParams& params, tlm::tlm_initiator_socket<>& socket, Direction& up,
                       RootTransmitter& transmitter, CpuPort& cpu)
    : Block(name, clock),
      socket_(socket),
      up_(up),
      transmitter_(transmitter),
      cpu_(cpu),
      latency_(params.root_latency_ns * sim::kNanosecond) {
  socket.bind(*this);
  up.connect(*this);
  payload_.set_extension(&function_);
}

// The payload would delete an extension that it still held.
MemoryPort::~MemoryPort() { payload_.clear_extension(&function_); }

[[gnu::flatten]] void MemoryPort::receive(Tlp&& tlp, sim::Time arrival) {
  arrivals_.send(clock().at_or_after(arrival), std::move(tlp));
}

[[gnu::flatten]] void MemoryPort::step() {
  while (arrivals_.peek() != nullptr) {
    Tlp tlp = arrivals_.pop();
    switch (tlp.flow_class()) {
      case FlowClass::kPosted:
        write(tlp);
        break;
      case FlowClass::kNonPosted:
        read(tlp);
        break;
      case FlowClass::kCompletion:
        up_.release(FlowClass::kCompletion, tlp.payload.length, wheel().now() + latency_);
        cpu_.complete(std::move(tlp), wheel().now() + latency_);
        break;
    }
  }
}

void MemoryPort::write(const Tlp& tlp) {
  const sim::Time done = access(tlm::TLM_WRITE_COMMAND, tlp.request(), tlp.payload);
  if (!payload_.is_response_ok()) ++refused_writes_;
  up_.release(FlowClass::kPosted, tlp.payload.length, done + latency_);
}

void MemoryPort::read(const Tlp& tlp) {
  const Request request = tlp.request();
  sim::Slice data = blank_payload(buffers(), request.address, request.bytes);
  const sim::Time done = access(tlm::TLM_READ_COMMAND, request, data);
  const ReadFault fault = spoiler_ ? spoiler_(request.address) : ReadFault::kNone;
  const bool refused = !payload_.is_response_ok() || fault == ReadFault::kRefused;
  const bool poisoned = !refused && fault == ReadFault::kPoisoned;
  if (refused) {
    ++refused_reads_;
    data = {};
  }
  if (poisoned) data.data()[lead_bytes(request.address)] ^= 0xFFU;
  if (fault != ReadFault::kDropped) transmitter_.complete(request, std::move(data), done, poisoned);
  up_.release(FlowClass::kNonPosted, 0, done + latency_);
}

sim::Time MemoryPort::access(tlm::tlm_command command, const Request& request,
                             const sim::Slice& words) {
  function_.function = function_of_id(request.requester);
  payload_.set_command(command);
  payload_.set_address(request.address);
  payload_.set_data_ptr(words.data() + lead_bytes(request.address));
  payload_.set_data_length(request.bytes);
  payload_.set_streaming_width(request.bytes);
  payload_.set_dmi_allowed(false);
  payload_.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);

  const sim::Time ahead = wheel().ahead_of_kernel();
  sc_core::sc_time delay = tlm_time_.delay(ahead);
  socket_->b_transport(payload_, delay);
  if (!payload_.is_response_ok()) on_refused(request, command == tlm::TLM_WRITE_COMMAND);
  return wheel().now() + std::max(tlm_time_.picoseconds(delay), ahead) - ahead;
}

}  // namespace rnicsim::pcie
