#include <set>

#include "model/nic/nic_params.h"
#include "model/protocol/icrc.h"
#include "model/testing/catch.h"
#include "rtl-bridge/bench/shrink.h"
#include "rtl-bridge/kits/random_frames.h"
#include "rtl-bridge/predictors/header_layout.h"

namespace rnicsim::rtl {
namespace {

Limits narrow_limits() {
  return {.beat_bytes = 8,
          .length_multiple = 4,
          .min_length = 8,
          .max_length = 1000,
          .allowed = {{"frames", {"good", "Bad-ICRC"}},
                      {"roce", {"v2-ipv4"}},
                      {"vlan", {"false"}},
                      {"bth.opcode", {"0x06..0x0c", "ud"}},
                      {"bth.destination_qp", {"2..5"}}}};
}

TEST_CASE("frames and their simpler forms keep within the limits") {
  const RandomFrames frames(narrow_limits());
  sim::Random random(1);
  std::set<unsigned> opcodes;
  std::set<bool> icrcs;
  for (int count = 0; count < 500; ++count) {
    const Octets drawn = frames.frame(random);
    std::vector<Octets> all = frames.simpler(drawn);
    all.push_back(drawn);
    for (const Octets& frame : all) {
      const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
      const protocol::PacketHeaders& headers = parsed.headers;
      const std::uint32_t length = headers.payload_length;
      REQUIRE((parsed.ok() && frame.size() == parsed.end_offset() && !headers.has_vlan &&
               headers.encapsulation == protocol::Encapsulation::V2Ipv4 && length % 4 == 0 &&
               length >= 8 && length <= 1000 && headers.destination_qp - 2 < 4));
      opcodes.insert(static_cast<unsigned>(headers.opcode));
      icrcs.insert(protocol::icrc_matches(frame));
    }
  }
  // A READ request has no payload, so the least length rules it out.
  CHECK(opcodes == std::set<unsigned>{6, 7, 8, 9, 10, 11, 0x64, 0x65});
  CHECK(icrcs.size() == 2);
}

TEST_CASE("the bins that limits leave can all be hit") {
  const NicParams params;
  Limits malformed = narrow_limits();
  malformed.allowed.erase("frames");
  for (const BlockKit& block : {builder_kit(), parser_kit(), icrc_kit()}) {
    for (const ModuleKit* kit : block.modules) {
      for (const Limits& limits : {narrow_limits(), malformed}) {
        Coverage coverage;
        const auto model = kit->make_coverage(params, limits, coverage);
        const auto generator = kit->make_generator(params, limits);
        sim::Random random(1);
        for (int count = 0; count < 3000; ++count) {
          for (const Transaction& input : generator->next(random).inputs) model->see(input);
        }
        for (const auto& [bin, hits] : coverage.hits()) {
          INFO(std::string(kit->rules().name) + ", " + bin);
          CHECK(hits != 0);
        }
      }
    }
  }
}

TEST_CASE("a bad limit is refused by name") {
  const auto error = [](const std::string& key, const std::string& value) -> std::string {
    try {
      (void)parser_kit().modules[0]->make_generator({}, {.allowed = {{key, {value}}}});
    } catch (const sim::InputError& refusal) {
      return refusal.what();
    }
    return "";
  };
  CHECK(error("bth.opcod", "1")
            .starts_with("unknown limit 'bth.opcod'; the nearest is 'bth.opcode'"));
  CHECK(error("roce", "v3").ends_with("v2-ipv4, v2-ipv6, v1"));
  CHECK(error("bth.psn", "0..0x1000000").starts_with("limit 'bth.psn'"));
  CHECK(error("bth.opcode", "0xff") == "the limits allow no opcode that RoCE has");
  CHECK(error("frames", "padded").ends_with("must be among them"));
}

TEST_CASE("a descriptor lies on its port as its layout says") {
  sim::Random random(2);
  const ParsedFrame frame{RandomFrames({}).headers(random), FrameStatus::kMalformed, true};
  const Octets port = packed(frame);
  const ItemLayout& layout = layout_of<ParsedFrame>();
  CHECK(layout.bits() == 1097);
  CHECK(layout.field("status").get(port.data()) == 3);
  CHECK(layout.field("has_payload").get(port.data()) == 1);
  for (const protocol::HeaderField& field : protocol::header_fields()) {
    CHECK(layout.field(field.name).get(port.data()) == field.get(frame.headers));
  }
  ParsedFrame back;
  unpack(port.data(), back);
  CHECK(back == frame);
}

struct Halver final : Generator {
  Action next(sim::Random& /*random*/) override { return {}; }
  [[nodiscard]] std::vector<Action> simpler(const Action& action) const override {
    Action half = action;
    half.inputs[0].bytes.resize(half.inputs[0].bytes.size() / 2);
    return half.inputs[0].bytes.empty() ? std::vector<Action>() : std::vector{half};
  }
};

TEST_CASE("the shrinker keeps what the failure needs, and does not drift to another") {
  // A 7 fails if a 200 came before it. Without one, a 7 fails in another field.
  const TryCase attempt = [](const TestCase& test) -> std::optional<Failure> {
    for (std::uint64_t index = 0; index < test.episodes.size(); ++index) {
      bool armed = false;
      std::uint64_t begun = 0;
      for (const Action& action : test.episodes[index].actions) {
        ++begun;
        armed = armed || action.inputs[0].bytes[0] == 200;
        if (action.inputs[0].bytes[0] != 7) continue;
        return Failure{.details = {.field = armed ? "psn" : "other"},
                       .episode = index,
                       .actions_begun = begun};
      }
    }
    return {};
  };
  TestCase test{{{.paces = {{.stall = 50}}}, {.paces = {{.stall = 50}}}}};
  for (unsigned value = 255; value != 0; --value) {
    test.episodes[1].actions.push_back({{{.bytes = Octets(40, value)}}, 9});
  }
  const TestCase small = shrink({test, attempt(test).value()}, Halver(), attempt).test;
  REQUIRE(small.episodes.size() == 1);
  const Episode& episode = small.episodes[0];
  REQUIRE(episode.actions.size() == 2);
  CHECK(episode.actions[0].inputs[0].bytes == Octets{200});
  CHECK(episode.actions[1].inputs[0].bytes == Octets{7});
  CHECK(episode.actions[1].wait == 0);
  CHECK(episode.paces[0].stall == 0);
}

}  // namespace
}  // namespace rnicsim::rtl
