#include "model/wqe_fetcher/wqe_fetcher.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace rnicsim {

using protocol::kWqeBlockBytes;
using Kind = FetchCommand::Kind;

WqeFetcher::WqeFetcher(const sc_core::sc_module_name& name, sim::Clock& clock,
                       const WqeFetcherParams& params, std::uint32_t slots, pcie::DmaChannel& dma,
                       sim::CreditPool& push_buffers)
    : Block(name, clock, sim::Phase::kLate),
      dma_(dma),
      push_buffers_(push_buffers),
      planner_(params.batch_blocks, params.batches),
      slots_(slots) {}

void WqeFetcher::tell(const FetchCommand& command) {
  if (detour_) return detour_(command);
  // Only commands reach the planner, so what it will decide in future cycles is certain now.
  port_free_ = std::max(port_free_, now()) + 1;
  planner_.take(command);
  while (planner_.busy()) act_on(planner_.decide(), port_free_++ + kLatency);
}

void WqeFetcher::act_on(const FetchDecision& decision, sim::Cycle due) {
  if (decisions_.empty()) wake_at(due);
  decisions_.push({decision, due});
}

void WqeFetcher::offer(std::uint32_t qpn, std::uint16_t position, sim::Slice wqe) {
  if (spare_buffers_.empty()) {
    spare_buffers_.push_back(static_cast<std::uint16_t>(pushes_.size()));
    pushes_.emplace_back();
  }
  const std::uint16_t buffer = spare_buffers_.back();
  spare_buffers_.pop_back();
  const auto blocks = static_cast<std::uint8_t>(wqe.length / kWqeBlockBytes);
  pushes_[buffer] = std::move(wqe);
  tell(
      {.kind = Kind::kOffer, .qpn = qpn, .position = position, .blocks = blocks, .buffer = buffer});
}

void WqeFetcher::open(std::uint32_t slot, sim::Process& reader, const SendRing& ring,
                      std::uint16_t position) {
  Slot& state = slots_[slot];
  state.reader = &reader;
  state.news = {.kind = Kind::kOpen,
                .slot = static_cast<std::uint8_t>(slot),
                .turn = state.turn,
                .function = ring.function,
                .qpn = ring.qpn,
                .address = ring.address,
                .log_blocks = static_cast<std::uint8_t>(std::countr_zero(ring.blocks)),
                .position = position};
  state.requested = state.consumed = position;
  state.assembled = 0;
  state.wqe.resize(protocol::kMaxWqeBytes);
}

void WqeFetcher::close(std::uint32_t slot, std::uint32_t qpn) {
  Slot& state = slots_[slot];
  blocks_discarded_ += static_cast<std::uint16_t>(state.requested - state.consumed);
  state.requested = state.consumed;
  ++state.turn;
  while (!state.batches.empty()) {
    Batch* batch = abandoned_.push(state.batches.pop());
    batch->bytes = {};
  }
  tell({.kind = Kind::kClose, .slot = static_cast<std::uint8_t>(slot), .qpn = qpn});
}

bool WqeFetcher::take_block(Slot& slot) {
  if (slot.batches.empty() || !slot.batches.front()->done.done(*slot.reader)) return false;
  Batch& batch = *slot.batches.front();
  if (batch.done.take_failure()) std::memset(batch.bytes.data(), 0, batch.bytes.length);
  std::memcpy(slot.wqe.data() + slot.assembled, batch.bytes.data() + batch.used, kWqeBlockBytes);
  slot.assembled += kWqeBlockBytes;
  ++slot.consumed;
  ++slot.news.blocks;
  batch.used += kWqeBlockBytes;
  if (batch.used == batch.bytes.length) {
    batch.bytes = {};
    batches_.put(*slot.batches.pop());
    ++slot.news.batches;
  }
  return true;
}

std::span<const std::uint8_t> WqeFetcher::next(std::uint32_t slot, std::uint16_t producer) {
  Slot& state = slots_[slot];
  bool whole = false;
  while (!whole && take_block(state)) {
    const std::uint32_t ds = protocol::decode_wqe_doorbell(state.wqe.data()).ds;
    whole =
        state.assembled == protocol::wqe_blocks(ds) * kWqeBlockBytes || state.consumed == producer;
  }
  FetchCommand& news = state.news;
  if (news.kind == Kind::kOpen || news.blocks != 0 || news.producer != producer) {
    news.producer = producer;
    tell(news);
    news = {.kind = Kind::kProgress, .slot = news.slot, .producer = producer};
  }
  if (!whole) return {};
  ++wqes_;
  return {state.wqe.data(), std::exchange(state.assembled, 0)};
}

WqeFetcher::Batch& WqeFetcher::add_batch(const FetchDecision& decision, sim::Slice bytes) {
  while (!abandoned_.empty() && !abandoned_.front()->done.pending()) {
    batches_.put(*abandoned_.pop());
  }
  Slot& slot = slots_.at(decision.slot);
  const std::uint32_t blocks = bytes.length / kWqeBlockBytes;
  Batch& batch = batches_.get();
  batch = {std::move(bytes)};
  if (decision.turn == slot.turn) {
    slot.requested += blocks;
    slot.batches.push(&batch);
  } else {
    blocks_discarded_ += blocks;
    abandoned_.push(&batch)->bytes = {};
  }
  return batch;
}

void WqeFetcher::read_ring(const FetchDecision& decision) {
  ++reads_;
  blocks_read_ += decision.blocks;
  const sim::Slice bytes = buffers().slice(decision.blocks * kWqeBlockBytes);
  dma_.submit({pcie::DmaRequest::Kind::kRead, decision.function, decision.address, bytes,
               &add_batch(decision, bytes).done});
}

void WqeFetcher::free_push(const FetchDecision& decision) {
  sim::Slice wqe = std::exchange(pushes_.at(decision.buffer), {});
  spare_buffers_.push_back(decision.buffer);
  push_buffers_.give(1, now() + 1);
  if (decision.kind == FetchDecision::Kind::kDropPush) return ++pushes_dropped_;
  ++pushes_used_;
  sim::Countdown& done = add_batch(decision, std::move(wqe)).done;
  done.add();
  done.finish(now() + 1);
}

void WqeFetcher::step() {
  if (decisions_.empty()) return;
  if (decisions_.front().cycle > now()) return wake_at(decisions_.front().cycle);
  const bool reads = decisions_.front().decision.kind == FetchDecision::Kind::kRead;
  if (reads && !dma_.slots().take(*this, 1)) return;

  const FetchDecision decision = decisions_.pop().decision;
  reads ? read_ring(decision) : free_push(decision);
  const Slot& slot = slots_[decision.slot];
  if (decision.kind != FetchDecision::Kind::kDropPush && slot.batches.size() == 1 &&
      slot.batches.front()->done.done(*slot.reader)) {
    slot.reader->wake_next();
  }
  if (!decisions_.empty()) wake_at(decisions_.front().cycle);
}

void WqeFetcher::report(sim::Report& report) const {
  if (!decisions_.empty()) report.waits_for("room in its DMA channel");
  report.has(pushes_.size() - spare_buffers_.size(), "pushed WQEs that no turn has used");
}

}  // namespace rnicsim
