#include "rtl-bridge/predictors/mac_predictors.h"

#include "model/testing/catch.h"

namespace rnicsim::rtl::mac {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// 802.1Qbb, for priority 3 alone, from the address 0.
Bytes pfc(std::uint16_t quanta) {
  Bytes frame{0x01, 0x80, 0xC2, 0, 0, 0x01, 0, 0, 0, 0, 0, 0, 0x88, 0x08, 0x01, 0x01, 0, 0x08};
  frame.resize(60);
  protocol::store_be16(&frame[24], quanta);
  return on_the_wire(frame);
}

struct Judge {
  void in(std::uint32_t interface, Bytes bytes, sim::Cycle cycle = 0) {
    predictor->input({interface, std::move(bytes), false, cycle, cycle}, expected);
  }
  /// The field that is wrong; empty if none is.
  std::string out(std::uint32_t interface, Bytes bytes, sim::Cycle cycle = 0, bool bad = false) {
    const auto wrong = predictor->judge({interface, std::move(bytes), bad, cycle, cycle}, expected);
    return wrong ? wrong->field : "";
  }

  std::unique_ptr<Predictor> predictor;
  Predictor::Expected expected;
};

TEST_CASE("mac_tx may put a pause frame anywhere among its data frames, but only on request") {
  const int place = GENERATE(0, 1, 2);
  Judge tx{make_tx_predictor({})};
  const Bytes data(20, 0x55);
  CHECK(tx.out(tx::kOut, pfc(0xFFFF)) == "pause.quanta3");
  tx.in(tx::kPauseRequest, {0x08});
  CHECK(tx.predictor->owed() == "a frame that pauses priority 3");
  CHECK(tx.out(tx::kOut, pfc(0x1234)) == "pause.quanta3");
  tx.in(tx::kIn, data);
  tx.in(tx::kIn, data);
  Bytes spoilt = on_the_wire(data);
  spoilt.back() ^= 1U;
  CHECK(tx.out(tx::kOut, spoilt) == "fcs");
  for (int i = 0; i < 3; ++i) {
    CHECK(tx.out(tx::kOut, i == place ? pfc(0xFFFF) : on_the_wire(data)).empty());
  }
  CHECK(tx.out(tx::kOut, pfc(0)) == "pause.quanta3");
  tx.in(tx::kPauseRequest, {0});
  CHECK(tx.predictor->owed() == "a frame that resumes priority 3");
  CHECK(tx.out(tx::kOut, pfc(0xFFFF)).empty());  // a renewal that was on its way
  CHECK(tx.out(tx::kOut, pfc(0)).empty());
  CHECK(tx.predictor->owed().empty());

  for (int i = 0; i < 40; ++i) tx.in(tx::kPauseRequest, {static_cast<std::uint8_t>(~i & 1)});
  CHECK(tx.predictor->owed() == "a frame that pauses priority 0");
}

TEST_CASE("mac_rx may mark or drop what is not data, and must show a pause for its time") {
  const bool marks = GENERATE(true, false);
  Judge rx{make_rx_predictor({})};
  const Bytes data(60, 0x55);
  CHECK(rx.out(rx::kPaused, {0x08}, 5) == "priorities");
  rx.in(rx::kIn, pfc(1000), 10);
  rx.in(rx::kIn, on_the_wire(data), 11);
  CHECK(rx.out(rx::kOut, Bytes(60), 12) == "tuser");
  if (marks) CHECK(rx.out(rx::kOut, Bytes(60), 12, true).empty());
  CHECK(rx.out(rx::kOut, data, 13).empty());
  CHECK(rx.predictor->owed() == "the start of a pause of priority 3");
  CHECK(rx.out(rx::kPaused, {0x08}, 14).empty());
  CHECK(rx.out(rx::kPaused, {0}, 900) == "priorities");
  CHECK(rx.predictor->owed() == "the end of a pause of priority 3");
  CHECK(rx.out(rx::kPaused, {0}, 2014).empty());
  CHECK(rx.predictor->owed().empty());
}

TEST_CASE("mac_arbiter must keep the gap, and leave a paused priority alone") {
  Judge port{make_arbiter_predictor({{"WordBytes", 32}})};
  const auto grant = [](std::uint32_t lane) {
    return record_of(Grant{false, 2, lane}.bits(), Grant::kBytes);
  };
  const Bytes shortest = record_of(Descriptor{false, 64}.bits(), Descriptor::kBytes);
  port.in(arbiter::kQueue0 + 2, shortest, 9);
  CHECK(port.out(arbiter::kGrant, grant(0), 10).empty());
  port.in(arbiter::kQueue0 + 2, shortest, 11);
  CHECK(port.out(arbiter::kGrant, grant(19), 12) == "lane");  // 84 byte times are 2 x 32 + 20
  CHECK(port.out(arbiter::kGrant, grant(20), 12).empty());
  port.in(arbiter::kPaused, {0x04}, 20);
  port.in(arbiter::kQueue0 + 2, shortest, 200);
  CHECK(port.out(arbiter::kGrant, grant(0), 201) == "priority");
}

}  // namespace
}  // namespace rnicsim::rtl::mac
