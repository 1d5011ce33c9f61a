// Frames through all four stream blocks: checker, parser, builder, inserter.
#include "model/builder/builder.h"
#include "model/icrc/icrc_check.h"
#include "model/icrc/icrc_insert.h"
#include "model/icrc/icrc_reference.h"
#include "model/parser/parser.h"
#include "model/testing/outside_data.h"
#include "traces/capture_reader.h"

namespace rnicsim::testing {
namespace {

/// Owns the inner streams, and hands the parser's descriptors to the builder.
class Relay final : public sim::Block {
 public:
  Relay(const sc_core::sc_module_name& name, sim::Clock& clock, std::uint32_t width,
        const sim::StreamConfig& config)
      : Block(name, clock),
        checked(*this, "checked", width, config),
        payload(*this, "payload", width, {.depth = Parser::kMaxPayloadBytes / width}),
        built(*this, "built", width, config),
        parsed(*this, "parsed", config),
        headers(*this, "headers", config) {
    parsed.connect_reader(*this);
    headers.connect_writer(*this);
  }

  sim::ByteStream checked;
  sim::ByteStream payload;
  sim::ByteStream built;
  sim::ItemStream<ParsedFrame> parsed;
  sim::ItemStream<protocol::PacketHeaders> headers;

 private:
  void step() override {
    while (const auto* item = parsed.peek()) {
      const sim::Run run = headers.room(item->cycle, 1);
      if (!run) return;
      headers.write(run.first, item->value.headers);
      parsed.take(run.first);
    }
  }
};

struct Loop {
  Loop(Conditions& conditions, const std::vector<Packet>& frames, bool awkward)
      : bench(1, conditions.shuffle),
        in("in", bench.clock, conditions.lanes[0], conditions.width, frames, awkward),
        out("out", bench.clock, conditions.lanes[1], conditions.width),
        relay("relay", bench.clock, conditions.width, conditions.lanes[2].config) {}

  Bench bench;
  PacketSource in;
  PacketSink out;
  Relay relay;
  IcrcCheck check{"check", bench.clock, {in.stream, relay.checked}};
  Parser parser{"parser", bench.clock, {relay.checked, relay.payload, relay.parsed}};
  Builder builder{"builder", bench.clock, {relay.headers, relay.payload, relay.built}};
  IcrcInsert insert{"insert", bench.clock, {relay.built, out.stream}};
};

void require_round_trip(Conditions& conditions, const std::vector<Packet>& frames) {
  Loop loop(conditions, frames, true);
  loop.bench.run();
  require_same(loop.out.packets, frames, "frames");
  REQUIRE(loop.in.release_shared());
  REQUIRE(sim::inspect(loop.bench.wheel).text().empty());
}

TEST_CASE("chained blocks give the same bytes and cycles in bursts as beat by beat") {
  std::vector<sim::Cycle> in_bursts;
  for_all_conditions(3, [&in_bursts](Conditions& conditions, sim::Random& random) {
    std::vector<Packet> frames;
    for (const std::uint32_t length : payload_lengths(conditions.width)) {
      const protocol::PacketHeaders headers = random_headers(random, length);
      frames.push_back({protocol::build_frame(headers, random_bytes(random, length))});
    }
    require_round_trip(conditions, frames);
    const Lane& out = conditions.lanes[1];
    if (out.config.beat_by_beat) require_same(out.writes, in_bursts, "cycles");
    in_bursts = out.writes;
  });
}

TEST_CASE("a frame that meets no stall is never copied and wakes none of the four blocks") {
  Conditions conditions{64, std::vector<Lane>(3)};
  const ByteVector frame =
      protocol::build_frame({.opcode = protocol::Opcode::RcWriteOnly}, ByteVector(4096, 7));
  Loop loop(conditions, {{frame}}, false);
  std::vector<const std::uint8_t*> places;
  for (sim::ByteStream* stream :
       {&loop.in.stream, &loop.relay.checked, &loop.relay.built, &loop.out.stream}) {
    stream->on_write.listen([&](const sim::Burst& burst) { places.push_back(burst.packet()); });
  }
  loop.bench.run();
  CHECK(places == std::vector(4, places.at(0)));
  // The source, the relay and the sink; the others follow their writers.
  CHECK(loop.bench.wheel.wake_ups() == 3);
}

TEST_CASE("captured frames come out byte for byte") {
  // With the number of RoCE frames that tshark finds in each.
  const std::vector<std::pair<std::string, std::size_t>> captures = {{"huawei_send_imm", 105},
                                                                     {"mlx_cm_send_write_read", 13},
                                                                     {"mlx_cnp", 1},
                                                                     {"mlx_nvmeof_discover", 61},
                                                                     {"mlx_nvmeof_io", 45},
                                                                     {"mlx_uc_send_restored", 17},
                                                                     {"mlx_v1_send_many_qps", 2468},
                                                                     {"mlx_v1_write_ack", 2},
                                                                     {"mlx_v2_send_many_qps", 708},
                                                                     {"mlx_vlan_cm_send_ack", 5},
                                                                     {"rxe_cm_write_read", 12},
                                                                     {"synthetic_ipv6_uc_send", 1}};
  for (const auto& [name, count] : captures) {
    CAPTURE(name);
    const auto path = outside_data("captures/" + name + ".pcap");
    if (!path) return;
    std::vector<Packet> frames;
    traces::CaptureReader reader(*path);
    while (const auto captured = reader.next()) {
      const ByteVector bytes(captured->bytes.begin(), captured->bytes.end());
      if (FrameView{bytes}.roce()) frames.push_back({bytes});
    }
    REQUIRE(frames.size() == count);
    for (const std::uint32_t width : {16, 64}) {
      Conditions conditions{width, std::vector<Lane>(3)};
      require_round_trip(conditions, frames);
    }
  }
}

}  // namespace
}  // namespace rnicsim::testing
