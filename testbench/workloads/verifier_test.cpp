#include "testbench/workloads/verifier.h"

#include "model/sim/error.h"
#include "model/testing/catch.h"
#include "testbench/workloads/slot_verifier.h"

namespace rnicsim::testbench {
namespace {

/// Three messages on each of two QPs.
struct Rig {
  explicit Rig(std::uint32_t size, const FlowSpec& spec = {}, bool any_order = false)
      : layout({.qps = 2, .gather = spec.gather, .unaligned = spec.unaligned}, size),
        source(layout.source_bytes()) {
    fill_pattern(source, 1);
    if (any_order) verifier.allow_any_order();
    verifier.expect(layout, 2, 3);
  }

  [[nodiscard]] std::vector<std::uint8_t> bytes(std::uint32_t qp, std::uint32_t message) const {
    const std::uint8_t* first = &source[layout.source_offset(qp, message)];
    return {first, first + layout.size()};
  }
  void land(std::uint32_t qp, std::uint32_t message, std::uint32_t from, std::uint32_t count) {
    const std::vector<std::uint8_t> all = bytes(qp, message);
    verifier.on_write(layout.destination_offset(qp, message) + from, {&all[from], count});
  }

  MessageLayout layout;
  std::vector<std::uint8_t> source;
  Verifier verifier{"flow 'f'", source, true};
};

TEST_CASE("messages in order pass, with the QPs interleaved") {
  Rig rig(300, {.unaligned = GENERATE(false, true)});
  for (std::uint32_t message = 0; message < 3; ++message) {
    CHECK_FALSE(rig.verifier.complete());
    rig.land(0, message, 0, 256);
    rig.land(1, message, 0, 300);
    CHECK(rig.verifier.arrived(0) == message);
    rig.land(0, message, 256, 44);
  }
  CHECK(rig.verifier.complete());
  CHECK(rig.verifier.bytes_verified() == 1800);
  CHECK_THROWS_WITH(rig.land(0, 2, 0, 300),
                    "flow 'f', QP 0: expected nothing after its 3 messages, but 300 bytes were "
                    "written at buffer offset " +
                        std::to_string(rig.layout.destination_offset(0, 2)));
}

TEST_CASE(
    "in any order, messages that share their place are each whole only with all their bytes") {
  Rig rig(5000, {.unaligned = GENERATE(false, true)}, true);
  rig.land(0, 2, 0, 5000);
  rig.land(0, 0, 4000, 1000);
  rig.land(0, 1, 1000, 4000);
  rig.land(0, 0, 0, 3000);
  CHECK_THROWS_WITH(rig.verifier.require_arrived(0, 1), Catch::Contains("offset 3000"));
  SECTION("all come") {
    rig.land(0, 1, 0, 1000);
    CHECK(rig.verifier.arrived(0) == 0);
    rig.land(0, 0, 3000, 1000);
    CHECK(rig.verifier.arrived(0) == 3);
  }
  SECTION("some come twice") { CHECK_THROWS_AS(rig.land(0, 0, 4000, 1000), sim::CheckFailure); }
  SECTION("one is wrong") {
    std::vector<std::uint8_t> bytes = rig.bytes(0, 0);
    bytes[3500] ^= 1U;
    CHECK_THROWS_WITH(
        rig.verifier.on_write(rig.layout.destination_offset(0, 0) + 3000, {&bytes[3000], 1000}),
        Catch::Contains("wrong data"));
  }
}

TEST_CASE("in any order, a byte that could be of two messages does no harm") {
  const std::array<std::uint8_t, 3> first{1, 2, 3};
  const std::array<std::uint8_t, 3> second{4, 5, 3};
  LooseLane lane;
  lane.expect({0, first.data(), 3});
  lane.expect({0, second.data(), 3});
  CHECK(lane.land_whole(2, std::span(second).last(1)));
  CHECK(lane.land_whole(0, std::span(second).first(2)));
  CHECK_FALSE(lane.land_whole(0, first));
  CHECK(lane.land_bytes(0, first) == 3);
  CHECK((lane.pop_whole() && lane.pop_whole()));
}

TEST_CASE("a flipped bit is named") {
  Rig rig(300);
  rig.land(1, 0, 0, 300);
  rig.source[rig.layout.source_offset(1, 1) + 299] = 0x10;
  std::vector<std::uint8_t> bytes = rig.bytes(1, 1);
  bytes[299] ^= 1U;
  CHECK_THROWS_WITH(
      rig.verifier.on_write(rig.layout.destination_offset(1, 1), bytes),
      "flow 'f', QP 1, message 1 of 300 bytes, offset 299: wrong data: expected 0x10, got 0x11");
}

TEST_CASE("omission, duplication and a mix-up are caught") {
  Rig rig(GENERATE(64, 8192), {.unaligned = GENERATE(false, true)});
  const std::uint32_t size = rig.layout.size();
  rig.land(0, 0, 0, size);
  const std::uint64_t next = rig.layout.destination_offset(0, 1);
  CHECK_THROWS_AS(rig.land(0, 0, 0, size), sim::CheckFailure);  // a message again
  CHECK_THROWS_AS(rig.land(0, 2, 0, size), sim::CheckFailure);  // a message left out
  CHECK_THROWS_AS(rig.verifier.on_write(next, rig.bytes(1, 1)), sim::CheckFailure);
  rig.land(0, 1, 0, 16);
  CHECK_THROWS_AS(rig.land(0, 1, 0, 16), sim::CheckFailure);   // a piece again
  CHECK_THROWS_AS(rig.land(0, 1, 32, 16), sim::CheckFailure);  // a piece left out
  CHECK_NOTHROW(rig.verifier.require_arrived(0, 1));
  CHECK_THROWS_AS(rig.verifier.require_arrived(0, 2), sim::CheckFailure);
  CHECK(rig.verifier.missing() ==
        "flow 'f', QP 0, message 1 of " + std::to_string(size) + " bytes, offset 16");
}

TEST_CASE("a write to a guard byte or to the source is caught") {
  Rig rig(64);
  std::vector<std::uint8_t> bytes = rig.bytes(0, 0);
  CHECK_THROWS_WITH(rig.verifier.on_write(4095, bytes),
                    "flow 'f': 64 bytes were written at buffer offset 4095, among the guard bytes");
  CHECK_THROWS_AS(rig.verifier.on_write(rig.layout.destination_bytes(), bytes), sim::CheckFailure);
  bytes.push_back(0);
  CHECK_THROWS_AS(rig.verifier.on_write(4096, bytes), sim::CheckFailure);
  CHECK_THROWS_AS(WriteGuard("f").on_write(0, bytes), sim::CheckFailure);
  CHECK_THROWS_AS(Rig(0).verifier.on_write(4096, bytes), sim::CheckFailure);
}

TEST_CASE("a gather list's gaps must be left out") {
  Rig rig(10, {.gather = 3});  // pieces of 4, 4 and 2 bytes, 68 apart
  CHECK_THROWS_AS(Rig(10, {.gather = 3}).land(0, 0, 0, 10), sim::CheckFailure);
  std::vector<std::uint8_t> bytes;
  for (const int at : {0, 1, 2, 3, 68, 69, 70, 71, 136, 137}) bytes.push_back(rig.source[at]);
  rig.verifier.on_write(4096, bytes);
  CHECK(rig.verifier.arrived(0) == 1);
}

/// UC WRITEs of 200 bytes on one QP.
struct SlotRig {
  explicit SlotRig(bool lossy) : source(layout.source_bytes()) {
    fill_pattern(source, 1);
    if (lossy) verifier.allow_loss();
    verifier.expect(layout, 1, 5000);
  }
  void land(std::uint32_t message, std::uint32_t from = 0, std::uint32_t count = 200) {
    verifier.on_write(SlotLayout(spec).offset(0) + from,
                      {&source[layout.source_offset(0, message) + from], count});
  }

  FlowSpec spec{.sizes = {200}, .transport = Transport::kUc};
  MessageLayout layout{spec, 200};
  std::vector<std::uint8_t> source;
  SlotVerifier verifier{"flow 'f'", source, spec};
};

TEST_CASE("in any order, a slot still needs each byte once, with its value") {
  SlotRig rig(false);
  rig.verifier.allow_any_order();
  rig.land(0, 128, 72);
  CHECK_THROWS_WITH(rig.land(0, 128, 72), Catch::Contains("for the second time"));
  rig.land(0, 64, 64);
  rig.land(0, 0, 64);
  CHECK(rig.verifier.arrived(0) == 1);
  rig.land(2, 100, 100);
  CHECK_THROWS_WITH(rig.land(1, 0, 100), Catch::Contains("wrong data"));
}

TEST_CASE("without hazards, slots take messages once and in order") {
  SlotRig rig(false);
  rig.land(0, 0, 64);
  rig.land(0, 64, 136);
  CHECK(rig.verifier.arrived(0) == 1);
  const auto message = GENERATE(0U, 2U);
  CHECK_THROWS_WITH(rig.land(message), Catch::Contains("message 1 of 200 bytes: wrong data"));
}

TEST_CASE("with hazards, slots count each whole message once, and still catch wrong bytes") {
  SlotRig rig(true);
  for (const std::uint32_t message : {0, 3, 3, 2, 0, 400, 1}) rig.land(message);
  rig.land(401, 0, 64);  // the rest is lost
  rig.land(402);
  CHECK(rig.verifier.arrived(0) == 6);

  SECTION("a gap longer than the source has positions") {
    for (std::uint32_t message = 3000; message < 5000; ++message) rig.land(message);
    CHECK(rig.verifier.arrived(0) == 2006);
  }
  SECTION("halves of two messages") {
    rig.land(403, 0, 64);
    CHECK_THROWS_WITH(rig.land(404, 64, 136), Catch::Contains("none of this QP's messages"));
  }
  SECTION("a write that skips bytes") {
    CHECK_THROWS_WITH(rig.land(403, 64, 136), Catch::Contains("where no message goes on"));
  }
}

TEST_CASE("neighbours start at different bytes, and all stay inside the buffers") {
  const FlowSpec spec{.qps = 50, .gather = GENERATE(1U, 16U), .unaligned = GENERATE(false, true)};
  for (const std::uint32_t size : {1, 64, 513, 2048, 2049, 65536}) {
    const MessageLayout layout(spec, size);
    const std::uint64_t extent = size + (spec.gather - 1) * 64;
    bool good = true;
    for (std::uint32_t n = 0; n < 50 * 200; ++n) {
      const std::uint32_t qp = n % 50;
      const std::uint64_t from = layout.source_offset(qp, n / 50);
      const std::uint64_t to = layout.destination_offset(qp, n / 50);
      good = good && from != layout.source_offset(qp, n / 50 + 1) &&
             from != layout.source_offset(qp + 1, n / 50) &&
             from + extent <= layout.source_bytes() && to + extent < layout.destination_bytes() &&
             layout.lane_at(to) == qp && layout.lane_at(to + extent) == qp;
    }
    CAPTURE(size);
    CHECK(good);
  }
}

}  // namespace
}  // namespace rnicsim::testbench
