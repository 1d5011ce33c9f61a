#include "pcie/link.h"

#include <algorithm>

#include "pcie/flit_lane.h"
#include "pcie/framed_lane.h"

namespace rnicsim::pcie {
namespace {

// Stands for the infinite pool of a class whose other pool is finite. The other always runs out
// first, or else running out here only makes the transmitter collect its returns.
constexpr std::uint32_t kPlentyOfHeaders = 1U << 16U;
constexpr std::uint32_t kPlentyOfData = 1U << 20U;

bool is_finite(std::uint32_t headers, std::uint32_t data) {
  return headers != CreditParams::kInfinite || data != CreditParams::kInfinite;
}

std::uint32_t or_plenty(std::uint32_t credits, std::uint32_t plenty) {
  return credits == CreditParams::kInfinite ? plenty : credits;
}

// `own` are the credits of the end that transmits on the lane, which its updates report.
std::unique_ptr<Lane> make_lane(sim::Block& link, const std::string& prefix,
                                const PcieParams& params, const CreditParams& own,
                                std::uint32_t align_bytes) {
  if (params.gen >= PcieParams::kFirstFlitGen) {
    return std::make_unique<FlitLane>(link, prefix, params.lanes);
  }
  const std::uint32_t updates = (is_finite(own.posted_headers, own.posted_data) ? 1U : 0U) +
                                (is_finite(own.non_posted_headers, own.non_posted_data) ? 1U : 0U) +
                                (is_finite(own.completion_headers, own.completion_data) ? 1U : 0U);
  return std::make_unique<FramedLane>(link, prefix, params, updates, align_bytes);
}

}  // namespace

Direction::Pools::Pools(std::uint32_t headers, std::uint32_t data)
    : advertised{or_plenty(headers, kPlentyOfHeaders), or_plenty(data, kPlentyOfData)},
      available(advertised),
      finite(is_finite(headers, data)) {}

Direction::Direction(sim::Block& link, const std::string& name, const PcieParams& params,
                     const CreditParams& credits, std::unique_ptr<Lane> lane, Direction& reverse)
    : Part(link),
      wheel_(link.wheel()),
      name_(name),
      latency_(params.link_latency_ns * sim::kNanosecond),
      lane_(std::move(lane)),
      reverse_(reverse),
      pools_{{{credits.posted_headers, credits.posted_data},
              {credits.non_posted_headers, credits.non_posted_data},
              {credits.completion_headers, credits.completion_data}}},
      tlps_{{{link, name + "_posted", "memory write TLPs"},
             {link, name + "_non_posted", "read and configuration request TLPs"},
             {link, name + "_completions", "completion TLPs"}}},
      header_bytes_(link, name + "_header_bytes", "bytes of TLP headers"),
      payload_bytes_(link, name + "_payload_bytes", "bytes of TLP payload, in whole words") {}

void Direction::take_returns(Pools& pools, sim::Time time) {
  sim::Ring<Return>& returns = pools.returns;
  while (!returns.empty()) {
    const Lane::Update update = reverse_.lane_->update_for(returns.front().freed);
    if (update.sent + latency_ > time) break;
    do {
      pools.available.add_tlp(returns.pop().data);
    } while (!returns.empty() && returns.front().freed <= update.sampled);
  }
}

Direction::Returned Direction::returned_by(FlowClass flow, sim::Time time, sim::Process& sender) {
  Pools& pools = pools_of(flow);
  const Credits before = pools.available;
  take_returns(pools, time);
  Returned returned{pools.available.headers - before.headers, pools.available.data - before.data};
  if (pools.returns.empty()) {
    pools.starved = &sender;
  } else {
    returned.next = reverse_.lane_->update_for(pools.returns.front().freed).sent + latency_;
  }
  return returned;
}

sim::Time Direction::collect(Pools& pools, std::uint32_t data, sim::Time time,
                             sim::Process& sender) {
  take_returns(pools, time);
  if (pools.available.cover(data)) return time;

  const sim::Ring<Return>& returns = pools.returns;

  Credits expected = pools.available;
  sim::Time freed = 0;
  for (std::size_t i = 0; i < returns.size(); ++i) {
    expected.add_tlp(returns[i].data);
    freed = std::max(freed, returns[i].freed);
    if (expected.cover(data)) return reverse_.lane_->update_for(freed).sent + latency_;
  }
  pools.starved = &sender;
  return sim::kNever;
}

void Direction::wake_starved(Pools& pools, sim::Time freed) const {
  sim::Process& sender = *std::exchange(pools.starved, nullptr);
  sender.wake_at(sender.clock().at_or_after(freed + latency_) - 2);
}

void Direction::report(sim::Report& report) const {
  static constexpr std::array<const char*, kFlowClasses> kNames{"posted", "non-posted",
                                                                "completion"};
  for (std::size_t flow = 0; flow < kFlowClasses; ++flow) {
    const Pools& pools = pools_[flow];
    Credits back = pools.available;
    for (std::size_t i = 0; i < pools.returns.size(); ++i) back.add_tlp(pools.returns[i].data);
    const std::string what = name_ + "stream " + kNames[flow];
    report.has(pools.advertised.headers - back.headers, what + " header credits not returned");
    report.has(pools.advertised.data - back.data, what + " data credits not returned");
  }
}

Link::Link(const sc_core::sc_module_name& name, sim::Clock& clock, const PcieParams& params)
    : Block(name, clock),
      up(*this, "up", params, params.root_credits,
         make_lane(*this, "up_", params, params.device_credits, params.device_align_bytes), down),
      down(*this, "down", params, params.device_credits,
           make_lane(*this, "down_", params, params.root_credits, kWordBytes), up) {}

}  // namespace rnicsim::pcie
