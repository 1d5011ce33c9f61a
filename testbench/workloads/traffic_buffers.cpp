#include "testbench/workloads/traffic_buffers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kPage = 4096;

const std::uint8_t* contents_of(const TrafficBuffers::Message& message) {
  return message.contents != nullptr ? message.contents
                                     : reinterpret_cast<const std::uint8_t*>(&message.word);
}

}  // namespace

TrafficBuffers::TrafficBuffers(Host& host, const FlowSpec& spec, const TrafficLayout& layout,
                               std::string subject, std::uint64_t seed)
    : host_(host),
      spec_(spec),
      layout_(layout),
      subject_(std::move(subject)),
      seed_(seed),
      source_guard_(subject_),
      source_(host.memory().allocate(layout.source_bytes())),
      destination_(host.memory().allocate(layout.destination_bytes())),
      filled_(sim::ceil_div(source_.bytes, kPage)),
      lanes_(layout.lanes()) {
  host.memory().observe(source_, &source_guard_);
  host.memory().observe(destination_, this);
}

TrafficBuffers::~TrafficBuffers() {
  host_.memory().observe(source_, nullptr);
  host_.memory().observe(destination_, nullptr);
}

void TrafficBuffers::register_in(Device& device, Pd pd, std::uint64_t& steps) {
  for (; keys_.size() < spec_.traffic.mrs.value_or(1); ++steps) {
    const Mr source = device.reg_mr(pd, source_, kAccessRemoteRead);
    keys_.push_back(
        {source, device.reg_mr(pd, destination_, kAccessLocalWrite | kAccessRemoteWrite)});
  }
  if (spec_.uses(Operation::kFetchAdd)) {
    words_mr_ = device.reg_mr(pd, host_.memory().allocate(std::uint64_t{spec_.qps} * kAtomicSize),
                              kAccessLocalWrite | kAccessRemoteAtomic);
  }
}

const std::uint8_t* TrafficBuffers::source_at(std::uint64_t offset, std::uint32_t bytes) {
  for (std::uint64_t page = offset / kPage; page * kPage < offset + bytes; ++page) {
    if (filled_[page]) continue;
    filled_[page] = true;
    fill_pattern({source_.data + page * kPage, kPage}, sim::mix(seed_ + page));
  }
  return source_.data + offset;
}

void TrafficBuffers::expect(std::uint32_t lane, const Message& message) {
  Lane& state = lanes_[lane];
  Awaited& awaited = awaited_.get() = {message};
  (state.oldest == nullptr ? state.oldest : state.newest->next) = &awaited;
  state.newest = &awaited;
  if (state.arriving == nullptr) state.arriving = &awaited;
  ++open_;
  if (!loose_.empty() && message.bytes != 0) {
    loose_[lane].expect({message.offset, contents_of(awaited.message), message.bytes});
  }
  skip_arrived(lane);
}

void TrafficBuffers::skip_arrived(std::uint32_t lane) {
  Lane& state = lanes_[lane];
  const bool of_writes = lane < layout_.lane_of_send(0) && lane == layout_.lane_of_write(lane / 2);
  while (state.arriving != nullptr && state.arriving->arrived == state.arriving->message.bytes) {
    state.arriving = state.arriving->next;
    --open_;
    if (of_writes) drop_oldest(state);
  }
}

void TrafficBuffers::drop_oldest(Lane& lane) {
  awaited_.put(*std::exchange(lane.oldest, lane.oldest->next));
}

void TrafficBuffers::take(std::uint32_t lane, std::uint32_t bytes) {
  Lane& state = lanes_[lane];
  if (state.oldest == nullptr) {
    throw sim::CheckFailure(subject_ + ": a message completed that was never sent");
  }
  if (state.oldest == state.arriving) {
    fail(*state.oldest, "the message completed, but these bytes have not arrived");
  }
  if (bytes != state.oldest->message.bytes) {
    fail(*state.oldest, fmt::format("the completion has a byte count of {}", bytes));
  }
  drop_oldest(state);
}

void TrafficBuffers::land_in_any_order(std::uint32_t lane, std::uint64_t offset,
                                       std::span<const std::uint8_t> bytes) {
  LooseLane& loose = loose_[lane];
  Lane& state = lanes_[lane];
  const std::size_t good =
      loose.land_whole(offset, bytes) ? bytes.size() : loose.land_bytes(offset, bytes);
  if (good != bytes.size()) {
    fail(*state.arriving,
         fmt::format(
             "wrong data, or data that came twice: no message lacks {:#04x} at buffer offset {}",
             bytes[good], offset + good));
  }
  bytes_verified_ += bytes.size();
  while (loose.pop_whole()) {
    state.arriving->arrived = state.arriving->message.bytes;
    skip_arrived(lane);
  }
  if (state.arriving != nullptr) state.arriving->arrived = loose.first_missing();
}

bool TrafficBuffers::on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  const std::uint64_t lane = layout_.lane_at(offset);
  Awaited* awaited = lane < lanes_.size() ? lanes_[lane].arriving : nullptr;
  if (awaited == nullptr) {
    throw sim::CheckFailure(
        fmt::format("{}: {} bytes that no request asked for were written at buffer offset {}",
                    subject_, bytes.size(), offset));
  }
  if (!loose_.empty()) {
    land_in_any_order(static_cast<std::uint32_t>(lane), offset, bytes);
    return false;
  }
  const Message& message = awaited->message;
  if (offset != message.offset + awaited->arrived ||
      bytes.size() > message.bytes - awaited->arrived) {
    fail(*awaited,
         fmt::format("expected a write at buffer offset {}, but {} bytes were written at {}",
                     message.offset + awaited->arrived, bytes.size(), offset));
  }
  const std::uint8_t* expected = contents_of(message);
  if (std::memcmp(bytes.data(), expected + awaited->arrived, bytes.size()) != 0) {
    const auto [got, wanted] =
        std::mismatch(bytes.begin(), bytes.end(), expected + awaited->arrived);
    awaited->arrived += static_cast<std::uint32_t>(got - bytes.begin());
    fail(*awaited, fmt::format("wrong data: expected {:#04x}, got {:#04x}", *wanted, *got));
  }
  awaited->arrived += static_cast<std::uint32_t>(bytes.size());
  bytes_verified_ += bytes.size();
  skip_arrived(static_cast<std::uint32_t>(lane));
  return false;
}

void TrafficBuffers::fail(const Awaited& awaited, const std::string& cause) const {
  throw sim::CheckFailure(fmt::format("{}, QP {}, a message of {} bytes, offset {}: {}", subject_,
                                      awaited.message.qp, awaited.message.bytes, awaited.arrived,
                                      cause));
}

}  // namespace rnicsim::testbench
