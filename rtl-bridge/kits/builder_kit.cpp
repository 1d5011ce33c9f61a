#include <deque>

#include "model/builder/builder.h"
#include "rtl-bridge/kits/frame_coverage.h"
#include "rtl-bridge/kits/random_frames.h"
#include "rtl-bridge/kits/stage_kit.h"
#include "rtl-bridge/predictors/header_layout.h"
#include "rtl-bridge/predictors/packet_stages.h"

namespace rnicsim::rtl {
namespace {

using protocol::PacketHeaders;

Action action_of(const PacketHeaders& headers, Octets payload, bool marked) {
  Action action;
  action.inputs.push_back({.interface = builder_port::kHeaders, .bytes = packed(headers)});
  if (headers.payload_length != 0) {
    action.inputs.push_back(
        {.interface = builder_port::kPayload, .bytes = std::move(payload), .bad = marked});
  }
  return action;
}

class BuilderGenerator final : public Generator {
 public:
  explicit BuilderGenerator(const Limits& limits) : frames_(limits) {
    FrameLimits::check_keys(limits);
  }

  Action next(sim::Random& random) override {
    PacketHeaders headers = frames_.headers(random);
    if (const PacketHeaders odd = made_odd(headers, random); frames_.limits().allows(odd)) {
      headers = odd;
    }
    std::uint32_t length = headers.payload_length;
    if (sometimes(FrameKind::kWrongLength, 8, random)) {
      const std::uint32_t beat = frames_.limits().beat_bytes();
      const std::uint32_t error =
          one_in(random, 3) ? beat : 1 + random.below(one_in(random, 2) ? 3 : 3 * beat);
      length = error < length && one_in(random, 2) ? length - error : length + error;
    }
    const bool marked = sometimes(FrameKind::kMarked, 12, random);
    return action_of(headers, random_bytes(random, length), marked);
  }

  [[nodiscard]] std::vector<Action> simpler(const Action& action) const override {
    if (action.inputs.empty() || action.inputs[0].interface != builder_port::kHeaders) return {};
    PacketHeaders headers;
    unpack(action.inputs[0].bytes.data(), headers);
    const Transaction payload = action.inputs.size() > 1 ? action.inputs[1] : Transaction{};
    std::vector<Action> forms;
    // A payload of the wrong length is made right, or stays wrong by as much.
    const auto add = [&](const PacketHeaders& form, std::size_t length, bool marked) {
      Octets bytes = payload.bytes;
      bytes.resize(length);
      forms.push_back(action_of(form, std::move(bytes), marked));
    };
    const std::size_t length = payload.bytes.size();
    if (payload.bad) add(headers, length, false);
    if (length != headers.payload_length) add(headers, headers.payload_length, payload.bad);
    for (const PacketHeaders& form : frames_.simpler(headers)) {
      const std::uint32_t cut = headers.payload_length - form.payload_length;
      if (cut < length || form.payload_length == 0) {
        add(form, length - std::min<std::size_t>(cut, length), payload.bad);
      }
    }
    if (payload.bytes != Octets(length)) {
      forms.push_back(action_of(headers, Octets(length), payload.bad));
    }
    return forms;
  }

 private:
  bool sometimes(FrameKind kind, std::uint32_t period, sim::Random& random) const {
    return frames_.limits().allows(kind) && one_in(random, period);
  }

  /// The builder builds what no parser would accept, too.
  PacketHeaders made_odd(PacketHeaders headers, sim::Random& random) const {
    if (sometimes(FrameKind::kUnknownOpcode, 10, random)) {
      const auto opcode = static_cast<protocol::Opcode>(random.below(256));
      if (!traits(opcode).known()) headers.opcode = opcode;
    }
    if (sometimes(FrameKind::kMalformed, 10, random)) {
      headers.transport_version = 1 + random.below(15);
      headers.ipv4_flags = static_cast<std::uint16_t>(random.next());
      if (headers.payload_length == 0) headers.payload_length = random.below(100);
    }
    if (traits(headers.opcode).has_payload && sometimes(FrameKind::kOversize, 100, random)) {
      headers.payload_length = Builder::kMaxPayloadBytes - random.below(12000);
    }
    return headers;
  }

  RandomFrames frames_;
};

class BuilderCoverage final : public CoverageModel {
 public:
  BuilderCoverage(const FrameLimits& limits, Coverage& coverage)
      : headers_(limits, coverage), coverage_(coverage) {
    if (limits.allows(FrameKind::kMalformed) && limits.allows("bth.transport_version", 1)) {
      coverage.declare(bin_of(FrameKind::kMalformed));
    }
    if (!coverage.hits().contains("payload: longest") || limits.lengths().back() == 0) return;
    for (const FrameKind kind : {FrameKind::kMarked, FrameKind::kOversize}) {
      if (limits.allows(kind)) coverage.declare(bin_of(kind));
    }
    if (!limits.allows(FrameKind::kWrongLength)) return;
    beat_bytes_ = limits.beat_bytes();
    for (const bool longer : {false, true}) {
      coverage.declare(wrong_length_bin(longer, true));
      if (beat_bytes_ > 1) coverage.declare(wrong_length_bin(longer, false));
    }
  }

  void see(const Transaction& transaction) override {
    if (transaction.interface == builder_port::kHeaders) {
      PacketHeaders headers;
      unpack(transaction.bytes.data(), headers);
      see_headers(headers);
    } else if (transaction.interface == builder_port::kPayload) {
      if (transaction.bad) coverage_.hit(bin_of(FrameKind::kMarked));
      given_.push_back(transaction.bytes.size());
    }
    for (; !given_.empty() && !claimed_.empty(); given_.pop_front(), claimed_.pop_front()) {
      if (given_.front() == claimed_.front()) continue;
      coverage_.hit(wrong_length_bin(given_.front() > claimed_.front(),
                                     sim::ceil_div(given_.front(), beat_bytes_) !=
                                         sim::ceil_div(claimed_.front(), beat_bytes_)));
    }
  }

  void reset() override {
    claimed_.clear();
    given_.clear();
  }

 private:
  static std::string wrong_length_bin(bool longer, bool by_beats) {
    return std::string(longer ? "payload: too long" : "payload: too short") +
           (by_beats ? " by a beat or more" : " within its last beat");
  }

  void see_headers(const PacketHeaders& headers) {
    headers_.see(headers);
    if (headers.payload_length != 0) claimed_.push_back(headers.payload_length);
    if (!traits(headers.opcode).known()) coverage_.hit(bin_of(FrameKind::kUnknownOpcode));
    if (headers.transport_version != 0) coverage_.hit(bin_of(FrameKind::kMalformed));
    if (headers.payload_length > protocol::kMaxPathMtu) coverage_.hit(bin_of(FrameKind::kOversize));
  }

  HeaderBins headers_;
  Coverage& coverage_;
  std::uint32_t beat_bytes_ = 1;
  std::deque<std::uint32_t> claimed_;  // lengths that wait for their partner
  std::deque<std::uint32_t> given_;
};

struct BuilderKit final : StageKit {
  BuilderKit() : StageKit("builder") {}

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& /*params*/,
                                          EdgeStreams& streams) const override {
    RecordStream& packed = streams.records("headers");
    auto stage = std::make_unique<TypedStage<PacketHeaders>>(
        (std::string(name) + "_records").c_str(), clock, packed);
    sim::ItemStream<PacketHeaders>& items = stage->items;
    stage->model = std::make_unique<Builder>(
        name, clock, Builder::Ports{items, streams.packets("payload"), streams.packets("frames")});

    items.connect_writer(*stage);
    packed.connect_reader(*stage);
    packed.on_write.listen([&items](sim::Cycle cycle, const Record& record) {
      PacketHeaders headers;
      unpack(record.data(), headers);

      items.write(cycle, headers);
    });
    items.on_take.listen([&packed](sim::Run run) { packed.take(run.first); });
    return stage;
  }

  [[nodiscard]] std::unique_ptr<Generator> make_generator(const NicParams& /*params*/,
                                                          const Limits& limits) const override {
    return std::make_unique<BuilderGenerator>(limits);
  }

  std::unique_ptr<CoverageModel> make_coverage(const NicParams& /*params*/, const Limits& limits,
                                               Coverage& coverage) const override {
    return std::make_unique<BuilderCoverage>(FrameLimits(limits), coverage);
  }
};

}  // namespace

BlockKit builder_kit() {
  static const BuilderKit builder;
  return {.name = "builder",
          .description = "packet builder: a descriptor and a payload in, a RoCE frame out",
          .modules = {&builder}};
}

}  // namespace rnicsim::rtl
