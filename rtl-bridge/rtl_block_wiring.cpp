// Chooses a transactor for each interface, and the model that it is compared with.
#include <fmt/core.h>

#include <algorithm>

#include "rtl-bridge/buses/buses.h"
#include "rtl-bridge/pins/edge_tap.h"
#include "rtl-bridge/pins/stream_driver.h"
#include "rtl-bridge/pins/stream_monitor.h"
#include "rtl-bridge/predictors/header_layout.h"
#include "rtl-bridge/rtl_block.h"

namespace rnicsim::rtl {
namespace {

using Kind = Interface::Kind;

bool is_input(const Interface& interface) {
  return interface.direction == Interface::Direction::kInput;
}

}  // namespace

// The late phase puts the adapter after the model, whose transfers of a cycle are then known.
RtlBlock::RtlBlock(const sc_core::sc_module_name& name, sim::Clock& clock, Dut::State& state,
                   EdgeStreams& streams)
    : Block(name, clock, sim::Phase::kLate),
      state_(&state),
      instance_(state.instance),
      binding_(state.design.built().binding),
      streams_(streams),
      domains_(instance_.domains().size() - 1) {
  for (std::size_t index = 1; index < domains_.size(); ++index) {
    domains_[index].hertz = sim::Clock::hertz_from_mhz(instance_.domains()[index].mhz);
  }
  if (state.design.built().packet_stage) allowance_ = {0, 0};

  const std::vector<Interface>& interfaces = streams.edge().interfaces;
  const bool lockstep = wants_lockstep();
  std::vector<std::uint32_t> direct;
  std::vector<std::uint32_t> stored;
  for (std::uint32_t index = 0; index < interfaces.size(); ++index) {
    const bool exact = is_input(interfaces[index]) || state.design.comparisons()[index].exact();
    (lockstep && exact && instance_.wiring(index) != nullptr ? direct : stored).push_back(index);
  }
  // An output is seen before an input of the same cycle, which can hardly have caused it.
  std::stable_partition(stored.begin(), stored.end(),
                        [&](std::uint32_t at) { return !is_input(interfaces[at]); });

  if (!stored.empty()) make_exchange();
  const bool model =
      std::ranges::any_of(stored, [this](std::uint32_t at) { return wants_model(at); });
  if (model || (lockstep && state.options.scoreboard)) make_shadows(lockstep);
  feeds_shadows_ = model && !lockstep;
  for (const std::uint32_t index : stored) join_exchange(index);
  for (const std::uint32_t index : direct) join_lockstep(index);
  for (const BusPins& bus : instance_.buses()) {
    if (bus.binding().use == BusBinding::Use::kRegisters) continue;
    domains_[instance_.domain_of(bus.binding().clock)].transactors.push_back(
        make_bus_transactor({state.subject, bus, *exchange_, streams.edge()}));
  }
  for (const Domain& domain : domains_) {
    for (const auto& transactor : domain.transactors) all_.push_back(transactor.get());
  }
  state.block = this;
  wake_next();
}

RtlBlock::~RtlBlock() { detach(); }

void RtlBlock::detach() {
  if (state_ != nullptr) std::exchange(state_, nullptr)->block = nullptr;
}

void RtlBlock::make_model(const MakeGolden& golden) {
  if (shadows_) model_ = golden(*shadows_);
}

bool RtlBlock::wants_lockstep() const {
  for (std::uint32_t index = 0; index < streams_.edge().interfaces.size(); ++index) {
    if (!is_input(streams_.edge().interfaces[index]) && instance_.wiring(index) != nullptr &&
        state_->design.comparisons()[index].exact()) {
      return true;
    }
  }
  return false;
}

bool RtlBlock::wants_model(std::uint32_t index) const {
  return state_->design.built().from_model(index);
}

void RtlBlock::make_shadows(bool lockstep) {
  const Edge& edge = streams_.edge();
  // A model that is not held to the RTL's cycles may fall behind it, or run ahead.
  const auto config = [&](const Interface& interface) {
    const std::uint32_t index = edge.index_of(interface.name);
    const bool tied = lockstep && state_->options.scoreboard &&
                      instance_.wiring(index) != nullptr &&
                      state_->design.comparisons()[index].exact();
    return tied ? streams_.stream(index).config() : sim::StreamConfig{.depth = 1U << 24U};
  };
  const auto first = std::ranges::find(edge.interfaces, Kind::kPackets, &Interface::kind);
  const std::uint32_t width =
      first == edge.interfaces.end() ? 1 : streams_.packets(first->name).width();
  shadows_.emplace(*this, edge, width, config);
  for (const Interface& interface : edge.interfaces) {
    if (interface.kind != Kind::kPackets || streams_.packets(interface.name).width() == width)
      continue;
    odd_shadows_.push_back(std::make_unique<sim::ByteStream>(
        *this, interface.name, streams_.packets(interface.name).width(), config(interface)));
    shadows_->use(interface.name, *odd_shadows_.back());
  }
}

void RtlBlock::make_exchange() {
  const auto input_open = [this] { return inputs_begun_ != inputs_ended_; };
  const auto pass_on = [this](const Transaction& transaction) {
    if (feeds_shadows_ && is_input(streams_.edge().interfaces[transaction.interface]))
      feed_shadow(transaction);
    announce(transaction);
  };
  // The predictor is told of the judged outputs that nothing gives, so that it awaits none there.
  Geometry geometry = state_->design.geometry();
  for (std::uint32_t index = 0; index < streams_.edge().interfaces.size(); ++index) {
    const Interface& interface = streams_.edge().interfaces[index];
    if (interface.judged && instance_.wiring(index) == nullptr && !wants_model(index)) {
      geometry["without " + interface.name] = 1;
    }
  }
  exchange_.emplace(Exchange::Setting{
      *this, state_->subject, streams_, state_->design.kit().rules().predictor(geometry),
      state_->options.scoreboard, state_->tally, pass_on, input_open});
}

void RtlBlock::join_lockstep(std::uint32_t index) {
  const Interface& interface = streams_.edge().interfaces[index];
  const Wiring& wiring = *instance_.wiring(index);
  const std::uint32_t width =
      interface.kind == Kind::kPackets ? streams_.packets(index).width() : 0;
  if (!wiring.fits_lockstep(width) || instance_.domain_of("") != 0) {
    throw sim::InputError(fmt::format(
        "{}: interface {} cannot be compared exactly, or feed an output that is: that needs the "
        "golden block's width (nic.width_bits), bytes, handshake and clock",
        binding_.is_reference() ? state_->subject : binding_.path, interface.name));
  }
  const bool input = is_input(interface);
  const bool refusable = interface.kind == Kind::kPackets || interface.kind == Kind::kRecords;
  const LockstepSetting setting{
      *this,
      {state_->subject, interface.name},
      wiring,
      index,
      streams_,
      shadows_ && (input || state_->options.scoreboard) ? &*shadows_ : nullptr,
      state_->options.scoreboard && state_->design.comparisons()[index].exact() &&
          (refusable || !input),
      allowance_,
      state_->tally,
      input ? ByteNamer() : namer_for(index)};
  domains_[0].transactors.push_back(input ? make_lockstep_input(setting)
                                          : make_lockstep_output(setting));

  if (shadows_ && !input && !state_->options.scoreboard) {
    shadows_->stream(unread_shadows_.emplace_back(index)).connect_reader(*this);
  }

  if (exchange_) {
    if (input) count_input(index);
    if (!input) exchange_->scoreboard().watch(index, wiring, state_->design.comparisons()[index]);
    tap(streams_, index, [this, input](const Transaction& transaction) {
      if (input) ++inputs_ended_;
      input ? exchange_->scoreboard().input(transaction, false)
            : exchange_->scoreboard().exact_output(transaction);
      announce(transaction);
    });
  } else if (state_->dut.on_transaction.has_listeners()) {
    tap(streams_, index, [this](const Transaction& transaction) { announce(transaction); });
  }
}

void RtlBlock::count_input(std::uint32_t index) {
  if (streams_.edge().interfaces[index].kind == Kind::kPackets) {
    streams_.packets(index).on_write.listen(
        [this](const sim::Burst& burst) { inputs_begun_ += burst.begin == 0 ? 1 : 0; });
  } else {
    streams_.records(index).on_write.listen([this](sim::Cycle, const Record&) { ++inputs_begun_; });
  }
}

void RtlBlock::join_exchange(std::uint32_t index) {
  const Interface& interface = streams_.edge().interfaces[index];
  const InterfaceBinding& ports = binding_.interfaces[index];
  const Wiring* wiring = instance_.wiring(index);
  if (is_input(interface)) {
    exchange_->serve_input(index, wiring, ports.role == InterfaceBinding::Role::kModel);
    if (shadows_) shadows_->stream(index).connect_writer(*this);
  } else {
    exchange_->serve_output(index);
    if (shadows_) shadows_->stream(unread_shadows_.emplace_back(index)).connect_reader(*this);
  }
  if (shadows_ && wants_model(index)) {
    exchange_->scoreboard().follow_model(index);
    tap(*shadows_, index,
        [this](const Transaction& output) { exchange_->scoreboard().model_output(output); });
  }
  if (wiring == nullptr) return;

  Transactors& transactors = domains_[instance_.domain_of(ports.clock)].transactors;
  const Place place{state_->subject, interface.name};
  if (ports.on_bus) {
    if (!is_input(interface)) exchange_->scoreboard().watch(index, *wiring, ports.comparison);
  } else if (is_input(interface)) {
    transactors.push_back(std::make_unique<StreamDriver>(place, *wiring, *exchange_, index));
  } else {
    exchange_->scoreboard().watch(index, *wiring, state_->design.comparisons()[index]);
    transactors.push_back(std::make_unique<StreamMonitor>(place, *wiring, *exchange_, index));
  }
}

void RtlBlock::feed_shadow(const Transaction& input) {
  if (streams_.edge().interfaces[input.interface].kind != Kind::kPackets) {
    RecordStream& stream = shadows_->records(input.interface);
    stream.write(stream.room(now(), 1).first, Record(input.bytes.begin(), input.bytes.end()));
    return;
  }
  sim::Slice copy = buffers().packet(static_cast<std::uint32_t>(input.bytes.size()));
  std::ranges::copy(input.bytes, copy.data());
  sim::PacketWriter writer(shadows_->packets(input.interface));
  writer.start(std::move(copy), now(), input.bad);
  writer.advance();
}

void RtlBlock::drain_shadow(std::uint32_t index) {
  if (streams_.edge().interfaces[index].kind == Kind::kPackets) {
    sim::ByteStream& stream = shadows_->packets(index);
    while (const sim::Burst* burst = stream.peek()) stream.take(burst->run);
  } else {
    RecordStream& stream = shadows_->records(index);
    while (const auto* item = stream.peek()) stream.take(item->cycle);
  }
}

/// A descriptor names a byte even before the frame is long enough to be parsed.
ByteNamer RtlBlock::namer_for(std::uint32_t index) {
  const std::vector<Interface>& interfaces = streams_.edge().interfaces;
  const Interface& interface = interfaces[index];
  const auto descriptors = std::ranges::find_if(
      interfaces, [](const Interface& other) { return is_input(other) && holds_headers(other); });
  if (!shadows_ || interface.content == Interface::Content::kBytes ||
      descriptors == interfaces.end()) {
    return [&interface](protocol::Bytes packet, std::uint32_t offset) {
      return name_byte(interface, packet, offset);
    };
  }
  const auto open = std::make_shared<sim::Ring<Record>>();
  streams_.records(descriptors->name).on_write.listen([open](sim::Cycle, const Record& record) {
    open->append() = record;
  });
  streams_.packets(index).on_write.listen([open](const sim::Burst& burst) {
    if (burst.last && !open->empty()) open->pop();
  });
  return [open](protocol::Bytes /*frame*/, std::uint32_t offset) {
    protocol::PacketHeaders headers;
    if (!open->empty()) unpack(open->front().data(), headers);
    return protocol::field_at(headers, offset);
  };
}

void RtlBlock::announce(const Transaction& transaction) {
  if (state_ == nullptr) return;
  if (state_->origin == 0) {
    state_->dut.on_transaction(transaction);
    return;
  }
  dated_ = transaction;
  dated_.first += state_->origin;
  dated_.last += state_->origin;
  state_->dut.on_transaction(dated_);
}

}  // namespace rnicsim::rtl
