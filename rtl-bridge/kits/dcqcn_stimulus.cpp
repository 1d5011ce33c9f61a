#include "rtl-bridge/kits/dcqcn_stimulus.h"

#include <algorithm>
#include <string>

namespace rnicsim::rtl::dcqcn {
namespace {

using protocol::DcqcnState;
using Kind = protocol::FlowEvent::Kind;

constexpr std::uint32_t kLongestPacket = 0xFFFF;
constexpr std::array<const char*, 3> kKindNames{"send", "cnp", "mark"};

bool allows(const Limits& limits, const std::string& knob, const std::string& word) {
  const auto found = limits.allowed.find(knob);
  return found == limits.allowed.end() || std::ranges::count(found->second, word) != 0;
}

/// A number of up to `bits` bits, with every length as likely.
std::uint64_t any_size(sim::Random& random, std::uint32_t bits) {
  const std::uint32_t length = random.below(bits + 1);
  return length == 0 ? 0 : random.next() >> (64 - length);
}

/// It follows the flows, to aim times and lengths at their thresholds.
class Events final : public Generator {
 public:
  Events(const Registers& profile, const Limits& limits)
      : profile_(profile), any_settings_(allows(limits, "settings", "random")) {
    for (const Kind kind : {Kind::kSend, Kind::kSend, Kind::kSend, Kind::kCnp, Kind::kMark}) {
      if (allows(limits, "events", kKindNames.at(static_cast<std::size_t>(kind)))) {
        kinds_.push_back(kind);
      }
    }
    if (kinds_.empty()) kinds_.push_back(Kind::kSend);
    for (std::uint32_t qp = 0; qp < qps_.size(); ++qp) qps_.at(qp) = qp;
    any_qp_ = allows(limits, "qps", "any");
    longest_ = std::min(limits.max_length, kLongestPacket);
    shortest_ = std::min(limits.min_length, longest_);
  }

  std::vector<Transaction> set_up(sim::Random& random) override {
    registers_ = {};
    flows_ = {};
    until_retuning_ = 60;
    opening_ = random.below(3) == 0 ? kOpeningCnps + kOpeningSends : 0;
    now_ = any_size(random, 60);
    if (any_qp_) qps_.back() = random.below(1U << 25U);
    Registers wanted = profile_;
    // These two must not change under a flow.
    if (any_settings_ && random.below(2) == 0) {
      const auto line = static_cast<std::uint32_t>(1000 + any_size(random, 30));
      wanted.values[kLineRate] = line;
      wanted.values[kMinRate] = std::max(1U, line >> (1 + random.below(12)));
    }
    std::vector<Transaction> writes;
    for (std::uint32_t address = 0; address < kRegisterCount; ++address) {
      const std::uint32_t data = wanted.values.at(address);
      if (data != registers_.values.at(address)) writes.push_back(write({address, data}));
    }
    return writes;
  }

  Action next(sim::Random& random) override {
    while (opening_ != 0) {
      const Kind kind = opening_-- > kOpeningSends ? Kind::kCnp : Kind::kSend;
      if (std::ranges::count(kinds_, kind) == 0) continue;
      return submit(
          {.event = {.kind = kind, .bytes = kind == Kind::kSend ? longest_ : 0, .now = now_}});
    }
    if (any_settings_ && until_retuning_-- == 0) return retune(random);
    Request request{.qp = qps_.at(random.below(qps_.size())), .fresh = random.below(60) == 0};
    const DcqcnState& flow = flows_.of(request);
    request.event.kind = kinds_[random.below(kinds_.size())];
    request.event.now = now_ = std::max(now_, time_for(request.event.kind, flow, random));
    if (request.event.kind == Kind::kSend) request.event.bytes = length_for(flow, random);
    return submit(request);
  }

 private:
  // An opening takes one flow down to the least rate and through the byte counter, which at their
  // default values random events would not reach.
  static constexpr std::uint32_t kOpeningCnps = 18;
  static constexpr std::uint32_t kOpeningSends = 155;

  Action submit(const Request& request) {
    registers_.serve(request, flows_.of(request));
    return {{{.interface = kRequest, .bytes = encode(request)}}};
  }

  Transaction write(const Write& write) {
    registers_.write(write);
    return {.interface = kRegisters, .bytes = encode(write)};
  }

  Action retune(sim::Random& random) {
    until_retuning_ = 10 + random.below(60);
    Action action;
    while (action.inputs.empty()) {
      // One address more than there are registers.
      for (std::uint32_t address = kAdditiveStep; address <= kRegisterCount; ++address) {
        if (random.below(2) == 0) continue;
        action.inputs.push_back(write({address, value_for(address, random)}));
      }
    }
    return action;
  }

  std::uint32_t value_for(std::uint32_t address, sim::Random& random) const {
    const auto sized = [&](std::uint32_t bits) {
      return static_cast<std::uint32_t>(any_size(random, random.below(8) == 0 ? 31 : bits));
    };
    switch (address) {
      case kAdditiveStep:
      case kHyperStep:
        return registers_.values[kLineRate] >> (2 + random.below(28));
      case kGain:
      case kInitialAlpha:
        return random.below(6) == 0 ? 0 : protocol::kDcqcnOne >> random.below(9);
      case kFastRecoveryStages:
        return random.below(random.below(4) == 0 ? 100 : 4);
      case kIncreaseBytes:
        return 64 + sized(16);
      case kIncreasePeriod:
      case kAlphaPeriod:
        return 1 + sized(16);
      case kByteTimeHigh:
        return static_cast<std::uint32_t>(any_size(random, 14));
      default:
        return sized(16);
    }
  }

  std::uint64_t time_for(Kind kind, const DcqcnState& flow, sim::Random& random) const {
    const auto& values = registers_.values;
    const std::uint32_t choice = random.below(32);
    if (choice == 0) return now_ + any_size(random, 44);
    if (choice < 3) return now_ + random.below(100) * std::uint64_t{values[kIncreasePeriod]};
    if (choice < 20) return now_ + any_size(random, 8);
    std::uint64_t threshold = flow.cut_at + (flow.timer_stage + 1) * values[kIncreasePeriod];
    if (kind == Kind::kMark) threshold = flow.notify_at;
    if (kind == Kind::kCnp)
      threshold = flow.cut_at + values[choice < 28 ? kCutInterval : kAlphaPeriod];
    if (kind == Kind::kSend && choice < 26) threshold = flow.send_at + values[kCatchUp];
    constexpr std::uint64_t kFarthest = std::uint64_t{1} << 44U;
    return std::min(std::max<std::uint64_t>(threshold, 1) - 1 + random.below(3), now_ + kFarthest);
  }

  std::uint32_t length_for(const DcqcnState& flow, sim::Random& random) const {
    const std::uint32_t to_stage = registers_.values[kIncreaseBytes] - flow.bytes;
    const std::uint64_t length =
        random.below(4) == 0 ? to_stage - 1 + random.below(3) : 84 + any_size(random, 14);
    return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(length, shortest_, longest_));
  }

  Registers profile_;
  bool any_settings_;
  bool any_qp_ = true;
  std::vector<Kind> kinds_;
  std::array<std::uint32_t, 3> qps_{};
  std::uint32_t shortest_ = 0;
  std::uint32_t longest_ = 0;
  Registers registers_;
  Flows flows_;
  std::uint64_t now_ = 0;
  std::uint32_t until_retuning_ = 0;
  std::uint32_t opening_ = 0;  // requests left of it
};

/// The QP contexts: answers each request with its flow's state, and keeps the update.
class Contexts final : public Environment {
 public:
  explicit Contexts(sim::Random random) : random_(random) {}

  void see(const Transaction& transaction, std::vector<Reply>& replies) override {
    if (transaction.interface == kRequest) {
      flow_ = &flows_.of(decode_request(transaction.bytes.data()));
      replies.push_back({{.interface = kContext, .bytes = encode(*flow_)}, any_size(random_, 2)});
    } else if (transaction.interface == kUpdate && flow_ != nullptr) {
      *flow_ = decode_flow(transaction.bytes.data());
    }
  }

 private:
  sim::Random random_;
  Flows flows_;
  DcqcnState* flow_ = nullptr;
};

class Bins final : public CoverageModel {
 public:
  Bins(const Limits& limits, Coverage& coverage) : coverage_(coverage) {
    const auto declare = [&](bool possible, std::initializer_list<const char*> bins) {
      if (!possible) return;
      for (const char* bin : bins) coverage.declare(bin);
    };
    const bool cnps = allows(limits, "events", "cnp");
    const bool sends = allows(limits, "events", "send");
    const bool tuned = allows(limits, "settings", "random");
    declare(allows(limits, "events", "mark"),
            {"mark.answered", "mark.answered_at_interval", "mark.one_cycle_early"});
    declare(cnps, {"cnp.first", "cnp.while_limited", "cnp.after_recovery", "cnp.alpha_decayed"});
    declare(cnps && tuned, {"cnp.too_soon", "cnp.at_least_rate", "cnp.cuts_nothing"});
    declare(sends, {"send.at_line_rate"});
    declare(cnps && sends, {"send.on_schedule", "send.new_schedule", "increase.by_timer",
                            "increase.fast_recovery", "increase.to_line_rate"});
    declare(cnps && sends && tuned, {"increase.by_bytes", "increase.bytes_exactly",
                                     "increase.additive", "increase.hyper", "increase.many"});
  }

  void see(const Transaction& transaction) override {
    if (transaction.interface == kRegisters)
      registers_.write(decode_write(transaction.bytes.data()));
    if (transaction.interface != kRequest) return;
    const Request request = decode_request(transaction.bytes.data());
    DcqcnState& flow = flows_.of(request);
    const DcqcnState before = flow;
    const bool acted = registers_.serve(request, flow).response.acted;
    const std::uint64_t now = request.event.now;
    if (request.event.kind == Kind::kMark) {
      coverage_.hit("mark.answered", acted);
      coverage_.hit("mark.answered_at_interval", before.notify_at != 0 && now == before.notify_at);
      coverage_.hit("mark.one_cycle_early", now + 1 == before.notify_at);
    } else if (request.event.kind == Kind::kCnp) {
      coverage_.hit("cnp.too_soon", !acted);
      if (acted) see_cut(before, flow);
    } else {
      coverage_.hit("send.at_line_rate", !acted);
      if (before.limited()) see_send(before, flow, now);
    }
  }

  void reset() override {
    registers_ = {};
    flows_ = {};
  }

 private:
  void see_cut(const DcqcnState& before, const DcqcnState& after) {
    coverage_.hit("cnp.first", before.was_cut == 0);
    coverage_.hit("cnp.while_limited", before.limited());
    coverage_.hit("cnp.after_recovery", before.was_cut != 0 && !before.limited());
    coverage_.hit("cnp.alpha_decayed", after.alpha < before.alpha);
    coverage_.hit("cnp.at_least_rate", after.current_rate == registers_.values[kMinRate]);
    coverage_.hit("cnp.cuts_nothing", !after.limited());
  }

  void see_send(const DcqcnState& before, const DcqcnState& after, std::uint64_t now) {
    coverage_.hit("increase.to_line_rate", !after.limited());
    if (!after.limited()) return;
    const bool late = before.send_at == 0 || now > before.send_at + registers_.values[kCatchUp];
    coverage_.hit(late ? "send.new_schedule" : "send.on_schedule");
    const bool by_bytes = after.byte_stage > before.byte_stage;
    const bool raised = after.target_rate > before.target_rate;
    const bool hyper =
        std::min(before.timer_stage, before.byte_stage) > registers_.values[kFastRecoveryStages];
    coverage_.hit("increase.by_timer", after.timer_stage > before.timer_stage);
    coverage_.hit("increase.many", after.timer_stage > before.timer_stage + 64);
    coverage_.hit("increase.by_bytes", by_bytes);
    coverage_.hit("increase.bytes_exactly", by_bytes && after.bytes == 0);
    coverage_.hit("increase.fast_recovery", !raised && after.current_rate > before.current_rate);
    coverage_.hit(hyper ? "increase.hyper" : "increase.additive", raised);
  }

  Coverage& coverage_;
  Registers registers_;
  Flows flows_;
};

}  // namespace

std::unique_ptr<Generator> make_generator(const Registers& profile, const Limits& limits) {
  return std::make_unique<Events>(profile, limits);
}

std::unique_ptr<Environment> make_contexts(sim::Random random) {
  return std::make_unique<Contexts>(random);
}

std::unique_ptr<CoverageModel> make_coverage(const Limits& limits, Coverage& coverage) {
  return std::make_unique<Bins>(limits, coverage);
}

}  // namespace rnicsim::rtl::dcqcn
