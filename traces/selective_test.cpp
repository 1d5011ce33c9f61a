// The rules for flows that use selective recovery, on packets written by hand.
#include "traces/test_captures.h"

namespace rnicsim::traces {
namespace {

using namespace protocol;
using namespace test;
using enum Opcode;

/// A WRITE, a SEND and a READ of three packets each. The second of each is lost.
Capture exchange() {
  Capture capture;
  const Conversation qp{capture};
  const auto write = [&](uint32_t index, uint8_t flags) {
    qp.request(RcWriteOnly, 100 + index, 1024,
               {.bth_reserved7 = flags,
                .virtual_address = 1024ULL * index,
                .dma_length = 3072 - 1024 * index});
  };
  const auto send = [&](uint32_t index) {
    qp.request(static_cast<Opcode>(0xA0 + index), 103 + index, 1024,
               {.bth_reserved7 = 0x30, .xrceth = index});
  };
  const auto sack = [&](uint32_t psn, uint32_t cause, uint64_t bits) {
    qp.put(false, RcAtomicAcknowledge, psn, {},
           {.bth_reserved7 = 0x31, .syndrome = 0x1F, .msn = cause, .original_value = bits});
  };
  const auto respond = [&](Opcode opcode, uint32_t psn) {
    qp.put(false, opcode, psn, Frame(1024), {.bth_reserved7 = 0x30, .syndrome = 0x1F, .msn = 3});
  };
  write(0, 0x31);
  write(1, 0x30);
  write(2, 0x32);
  for (const uint32_t index : {0, 1, 2}) send(index);
  sack(100, 105, 0b1011ULL << (102 - 64));  // frame 7
  write(1, 0x30);
  send(1);
  sack(105, 104, 0);
  qp.request(RcReadRequest, 106, 0, {.bth_reserved7 = 0x30, .dma_length = 3072});
  respond(RcReadResponseFirst, 106);
  respond(RcReadResponseMiddle, 107);
  respond(RcReadResponseLast, 108);
  qp.request(RcReadRequest, 107, 0,
             {.bth_reserved7 = 0x31, .virtual_address = 1024, .dma_length = 1024});
  respond(RcReadResponseMiddle, 107);  // frame 16
  return capture;
}

std::string verdict(size_t frame, const std::function<void(PacketHeaders&)>& change) {
  Capture capture = exchange();
  edit(capture.at(frame - 1), change);
  return first_violation(check_frames(capture, {.strict = true}));
}

TEST_CASE("a selective flow is one clean flow") {
  const CheckReport report = check_frames(exchange(), {.strict = GENERATE(false, true)});
  CHECK(first_violation(report) == "none");
  REQUIRE(report.flows.size() == 1);
  CHECK(report.flows[0].messages == 3);
  CHECK(report.flows[0].payload_bytes == 9216);
  CHECK(report.flows[0].retransmissions == 4);
}

TEST_CASE("the faults of a selective flow are found") {
  using Headers = PacketHeaders;
  CHECK(verdict(2, [](Headers& packet) { ++packet.virtual_address; }) == "message-length 2");
  CHECK(verdict(3, [](Headers& packet) { ++packet.dma_length; }) == "message-length 3");
  CHECK(verdict(4, [](Headers& packet) { packet.psn += 1; }) == "psn-gap 4");
  CHECK(verdict(5, [](Headers& packet) { packet.xrceth |= 1U << 23U; }) == "message-length 5");
  CHECK(verdict(7, [](Headers& packet) { packet.original_value <<= 1U; }) == "ack-unsent 7");
  CHECK(verdict(10, [](Headers& packet) { packet.psn += 1; }) == "ack-unsent 10");
  CHECK(verdict(9, [](Headers& packet) { packet.opcode = static_cast<Opcode>(0xA2); }) ==
        "resend-differs 9");
  CHECK(verdict(15, [](Headers& packet) { packet.dma_length = 3072; }) == "read-resume 15");
  CHECK(verdict(16, [](Headers& packet) { packet.opcode = RcReadResponseLast; }) ==
        "read-response 16");
}

}  // namespace
}  // namespace rnicsim::traces
