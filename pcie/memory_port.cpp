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
      latency_(params.root_latency_ns * sim::kNanosecond),
      link_latency_(params.link_latency_ns * sim::kNanosecond) {
  socket.bind(*this);
  up.connect(*this);
  payload_.set_extension(&function_);
}

// The payload would delete an extension that it still held.
MemoryPort::~MemoryPort() { payload_.clear_extension(&function_); }

void MemoryPort::connect(DirectMemory& memory, const sim::Clock& core) {
  const auto edges_short_of = [this](sim::Time time) {
    return std::max<sim::Cycle>(clock().at_or_after(time), 2) - 2;
  };
  // The transmitter must know of an answer from the moment that memory yields it.
  const sim::Cycle read = edges_short_of(memory.least_latency());
  // The device, or RTL in its place, is told of a credit a few cycles before it is back.
  const sim::Time credit_back = memory.least_latency() + latency_ + link_latency_;
  const sim::Cycle write = edges_short_of(credit_back - std::min(credit_back, core.time_of(4)));
  slack_ = {0, std::min(read, write), write, write};
  direct_ = &memory;
  memory.before_software = [this] {
    if (arrivals_.empty()) return;
    catch_up();
    hurry_writes();
  };
}

[[gnu::flatten]] void MemoryPort::receive(Tlp&& tlp, sim::Time arrival) {
  const Way way = way_for(tlp);
  wake_at(deadline(arrivals_.push({clock().at_or_after(arrival), way, std::move(tlp)})));
}

MemoryPort::Way MemoryPort::way_for(const Tlp& tlp) {
  if (direct_ == nullptr) return Way::kOnTime;
  if (tlp.type() == TlpType::kMemoryRead) {
    return spoiler_ || on_refused.has_listeners() ? Way::kOnTime : Way::kLateRead;
  }
  if (tlp.type() != TlpType::kMemoryWrite) return Way::kOnTime;
  if (continues_train(tlp)) {
    train_end_ += tlp.payload.length;
    return Way::kInTrain;
  }
  const Request request = tlp.request();
  train_end_ = request.address + request.bytes;
  const auto to_boundary =
      static_cast<std::uint32_t>(kRequestBoundary - request.address % kRequestBoundary);
  return direct_->is_quiet({function_of_id(request.requester), request.address, to_boundary})
             ? Way::kLateWrite
             : Way::kOnTime;
}

// TLPs that share a buffer are of whole words.
bool MemoryPort::continues_train(const Tlp& tlp) const {
  if (arrivals_.empty() || arrivals_.back().way < Way::kLateWrite) return false;
  const Tlp& last = arrivals_.back().tlp;
  return tlp.payload.buffer == last.payload.buffer &&
         tlp.payload.offset == last.payload.offset + last.payload.length &&
         tlp.requester() == last.requester() && tlp.word_address() == train_end_ &&
         train_end_ % kRequestBoundary != 0;
}

// Software may start to wait for them, or unmap their pages.
void MemoryPort::hurry_writes() {
  for (std::size_t i = 0; i < arrivals_.size(); ++i) {
    if (arrivals_[i].way < Way::kLateWrite) continue;
    arrivals_[i].way = Way::kOnTime;
    wake_at(arrivals_[i].edge);
  }
}

void MemoryPort::step() {
  catch_up();
  sim::Cycle next = sim::kNever;
  for (std::size_t i = 0; i < arrivals_.size() && arrivals_[i].edge < next; ++i) {
    next = std::min(next, deadline(arrivals_[i]));
  }
  wake_at(next);
}

[[gnu::flatten]] void MemoryPort::catch_up() {
  for (const sim::Cycle present = now(); !arrivals_.empty() && arrivals_.front().edge <= present;) {
    Arrival arrival = arrivals_.pop();
    if (arrival.way == Way::kOnTime) {
      carry_out(std::move(arrival.tlp));
    } else if (arrival.way == Way::kLateRead) {
      read_late(arrival);
    } else {
      write_train(arrival, present);
    }
  }
}

void MemoryPort::write_train(const Arrival& first, sim::Cycle present) {
  const Request request = first.tlp.request();
  DirectMemory::Range range{function_of_id(request.requester), request.address, request.bytes};
  const auto finish = [&](const Arrival& arrival) {
    const sim::Time done = direct_->finish(range, true, clock().time_of(arrival.edge));
    up_.release(FlowClass::kPosted, arrival.tlp.payload.length, done + latency_);
    range.address += range.bytes;
  };
  finish(first);
  while (!arrivals_.empty() && arrivals_.front().way == Way::kInTrain &&
         arrivals_.front().edge <= present) {
    range.bytes = arrivals_.front().tlp.payload.length;
    finish(arrivals_.front());
    arrivals_.pop();
  }
  direct_->write(request.address, {first.tlp.payload.data() + lead_bytes(request.address),
                                   range.address - request.address});
}

void MemoryPort::read_late(const Arrival& arrival) {
  const Request request = arrival.tlp.request();
  const DirectMemory::Range range{function_of_id(request.requester), request.address,
                                  request.bytes};
  sim::Slice data = blank_payload(buffers(), request.address, request.bytes);
  if (!direct_->read(range.function, range.address,
                     {data.data() + lead_bytes(request.address), request.bytes})) {
    ++refused_reads_;
    data = {};
  }
  const sim::Time done = direct_->finish(range, false, clock().time_of(arrival.edge));
  transmitter_.complete(request, std::move(data), done);
  up_.release(FlowClass::kNonPosted, 0, done + latency_);
}

void MemoryPort::carry_out(Tlp&& tlp) {
  switch (tlp.flow_class()) {
    case FlowClass::kPosted:
      return write(tlp);
    case FlowClass::kNonPosted:
      return read(tlp);
    case FlowClass::kCompletion:
      up_.release(FlowClass::kCompletion, tlp.payload.length, wheel().now() + latency_);
      return cpu_.complete(std::move(tlp), wheel().now() + latency_);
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

void MemoryPort::report(sim::Report& report) const {
  report.has(arrivals_.size(), "TLPs on their way to the host");
}

}  // namespace rnicsim::pcie
