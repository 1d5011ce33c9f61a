// The functional bins of the MAC's modules.
#include <fmt/core.h>

#include "rtl-bridge/kits/mac_parts.h"

namespace rnicsim::rtl::mac {
namespace {

constexpr std::array kVerdicts{"data", "pause", "other control", "runt", "bad FCS"};

std::string of_priority(const char* what, unsigned priority) {
  return fmt::format("{}: priority {}", what, priority);
}

/// The bins of the frames on the wire, in either direction.
class WireCoverage : public CoverageModel {
 public:
  WireCoverage(const Allowed& allowed, Coverage& coverage)
      : coverage_(coverage), beat_bytes_(allowed.beat_bytes) {
    if (allowed.global) {
      for (const char* bin : {"PAUSE: stop", "PAUSE: resume"}) coverage.declare(bin);
    }
    if (!allowed.pfc) return;
    coverage.declare("PFC: stop and resume in one frame");
    for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
      coverage.declare(of_priority("PFC stop", priority));
      coverage.declare(of_priority("PFC resume", priority));
    }
  }

 protected:
  void declare_lengths(const Allowed& allowed) {
    for (std::uint32_t length = allowed.shortest; length <= allowed.longest;
         length += allowed.multiple) {
      for (const std::string& bin : length_bins(length)) coverage_.declare(bin);
    }
    if (allowed.marked) coverage_.declare("marked");
  }
  /// `length` is without the FCS.
  void see_length(std::uint32_t length, bool marked) {
    for (const std::string& bin : length_bins(length)) coverage_.hit(bin);
    coverage_.hit("marked", marked);
  }

  void see_pause(const Transaction& frame) {
    const auto request = protocol::parse_pause_frame(frame.bytes);
    if (!request) return;
    if (request->link_level) {
      return coverage_.hit(request->quanta[0] != 0 ? "PAUSE: stop" : "PAUSE: resume");
    }
    std::array<bool, 2> seen{};
    for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
      if ((request->priorities >> priority & 1U) == 0) continue;
      const bool stops = request->quanta[priority] != 0;
      seen.at(stops ? 1 : 0) = true;
      coverage_.hit(of_priority(stops ? "PFC stop" : "PFC resume", priority));
    }
    coverage_.hit("PFC: stop and resume in one frame", seen[0] && seen[1]);
  }

  Coverage& coverage_;

 private:
  [[nodiscard]] std::vector<std::string> length_bins(std::uint32_t length) const {
    if (length < 59) return {"length: under 59"};
    if (length <= 61) return {fmt::format("length: {}", length)};
    std::vector<std::string> bins{length > 1514 ? "length: over 1514" : "length: 62 to 1514"};
    const std::uint32_t room = (beat_bytes_ - length % beat_bytes_) % beat_bytes_;
    if (room <= protocol::kFcsBytes) bins.push_back(fmt::format("FCS bytes beside data: {}", room));
    return bins;
  }

  std::uint32_t beat_bytes_;
};

class TxCoverage final : public WireCoverage {
 public:
  TxCoverage(const Allowed& allowed, Coverage& coverage) : WireCoverage(allowed, coverage) {
    declare_lengths(allowed);
    if (allowed.pfc || allowed.global) coverage.declare("pause renewed");
  }

  void see(const Transaction& seen) override {
    if (seen.interface == tx::kIn) {
      see_length(static_cast<std::uint32_t>(seen.bytes.size()), seen.bad);
    }
    if (seen.interface != tx::kOut || !protocol::is_mac_control(seen.bytes)) return;
    see_pause(seen);
    coverage_.hit("pause renewed", seen.bytes == std::exchange(last_pause_, seen.bytes));
  }

 private:
  std::vector<std::uint8_t> last_pause_;
};

class RxCoverage final : public WireCoverage {
 public:
  RxCoverage(const Allowed& allowed, Coverage& coverage) : WireCoverage(allowed, coverage) {
    declare_lengths(allowed);
    const bool pauses = allowed.pfc || allowed.global;
    const std::array possible{true, pauses, pauses && allowed.other_control,
                              allowed.shortest < protocol::kMinFrameBytes, allowed.bad_fcs};
    for (std::size_t kind = 0; kind < kVerdicts.size(); ++kind) {
      if (possible.at(kind)) coverage.declare(verdict_bin(kind));
    }
    if (pauses) coverage.declare("pause ran out");
  }

  void see(const Transaction& seen) override {
    if (seen.interface == rx::kIn && seen.bytes.size() > protocol::kFcsBytes) {
      see_length(static_cast<std::uint32_t>(seen.bytes.size()) - protocol::kFcsBytes, seen.bad);
      see_pause(seen);
    }
    if (seen.interface == rx::kVerdict) coverage_.hit(verdict_bin(seen.bytes[0]));
    if (seen.interface < rx::kOut) last_input_ = seen.last;
    if (seen.interface == rx::kPaused) coverage_.hit("pause ran out", seen.last > last_input_ + 16);
  }

 private:
  static std::string verdict_bin(std::size_t kind) {
    return fmt::format("verdict: {}", kVerdicts.at(kind));
  }

  sim::Cycle last_input_ = 0;
};

class ArbiterCoverage final : public WireCoverage {
 public:
  ArbiterCoverage(std::uint32_t word_bytes, const Allowed& allowed, Coverage& coverage)
      : WireCoverage(allowed, coverage), word_bytes_(word_bytes) {
    for (const char* bin :
         {"back to back", "after idle time", "pause frame after data", "frame that loops",
          "frame while another priority is paused", "frame while the link is down"}) {
      coverage.declare(bin);
    }
    for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
      coverage.declare(of_priority("frame", priority));
    }
    for (std::uint32_t lane = 0; lane < word_bytes; ++lane) coverage.declare(lane_bin(lane));
  }

  void see(const Transaction& seen) override {
    const std::uint64_t number = number_in(seen.bytes);
    if (seen.interface == arbiter::kControl) return see_pause(seen);
    if (seen.interface == arbiter::kGrant) return see_grant(Grant::of(number), seen.last);
    if (seen.interface == arbiter::kPaused) paused_ = number != 0;
    if (seen.interface == arbiter::kLinkDown) down_ = number != 0;
    if (seen.interface < arbiter::kQueue0) return;
    taken_ = Descriptor::of(number);
    coverage_.hit("frame that loops", taken_.loops);
    coverage_.hit("frame while another priority is paused", paused_);
    coverage_.hit("frame while the link is down", down_);
  }
  void reset() override { paused_ = down_ = false; }

 private:
  static std::string lane_bin(std::uint32_t lane) { return fmt::format("start: lane {}", lane); }

  void see_grant(const Grant& grant, sim::Cycle cycle) {
    const std::uint64_t start = cycle * word_bytes_ + grant.lane;
    coverage_.hit(start == free_ ? "back to back" : "after idle time");
    coverage_.hit("pause frame after data", start == free_ && grant.pause && !last_.pause);
    coverage_.hit(of_priority("frame", grant.priority), !grant.pause);
    coverage_.hit(lane_bin(grant.lane));
    free_ = start + protocol::wire_bytes(grant.pause ? 0 : taken_.length - protocol::kFcsBytes);
    last_ = grant;
  }

  std::uint32_t word_bytes_;
  Descriptor taken_;
  Grant last_;
  std::uint64_t free_ = 0;
  bool paused_ = false;
  bool down_ = false;
};

}  // namespace

std::unique_ptr<CoverageModel> make_coverage(Module module, const MacParams& params,
                                             const Allowed& allowed, Coverage& coverage) {
  if (module == Module::kTx) return std::make_unique<TxCoverage>(allowed, coverage);
  if (module == Module::kRx) return std::make_unique<RxCoverage>(allowed, coverage);
  return std::make_unique<ArbiterCoverage>(params.word_bytes(), allowed, coverage);
}

}  // namespace rnicsim::rtl::mac
