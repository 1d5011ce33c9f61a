// Short mixed exchanges in which every packet, and every pair of packets, is lost in turn.
#include <cstring>

#include "testbench/tests/common.h"

using namespace rnicsim;
using namespace rnicsim::testbench;

namespace {

constexpr std::uint64_t kPlot = 4096;
constexpr std::uint64_t kCounter = 8 * kPlot;

struct Step {
  SendOpcode opcode;
  std::uint32_t length;
};
using Exchange = std::vector<Step>;

bool takes_receive(const Step& step) {
  return step.opcode == SendOpcode::kSend || step.opcode == SendOpcode::kWriteImmediate;
}

/// Loses the packets with the two numbers, counted over both directions and resends too. Returns
/// how many packets there were.
std::size_t run_losing(const Settings& settings, const Exchange& exchange, std::size_t first,
                       std::size_t second) {
  Pair pair({.settings = settings,
             .attributes = {.mtu = 256, .min_rnr_timer = 1, .ack_timeout = 3},
             .first_psn = 0xFFFFFB,
             .buffer_bytes = kCounter + 8});
  std::size_t packets = 0;
  bool refused = false;
  pair.a.sent.drop = pair.b.sent.drop = [&](const Seen& packet) {
    refused |= protocol::ack_kind(packet.syndrome) == protocol::AckKind::RnrNak;
    const std::size_t number = packets++;
    return number == first || number == second;
  };

  std::vector<Sge> buffers(exchange.size());
  std::vector<SendRequest> requests;
  auto memory_a = pair.a.bytes(0, kCounter);
  auto memory_b = pair.b.bytes(0, kCounter);
  std::uint64_t counter = pair.b.word(kCounter);
  for (const Step& step : exchange) {
    const std::uint64_t plot = requests.size() * kPlot;
    Sge& local = buffers[requests.size()] = pair.a.sge(plot, step.length);
    SendRequest& request = requests.emplace_back(pair.a.request(step.opcode, plot, step.length));
    request.gather = {&local, 1};
    if (step.opcode == SendOpcode::kFetchAdd) {
      request.remote_address = pair.b.mr.address + kCounter;
      request.compare_add = 1000;
      std::memcpy(&memory_a[plot], &counter, 8);
      counter += 1000;
    } else if (step.opcode == SendOpcode::kRead) {
      std::copy_n(&memory_b[plot], step.length, &memory_a[plot]);
    } else {
      std::copy_n(&memory_a[plot], step.length, &memory_b[plot]);
    }
  }

  pair.run(
      [&] {
        REQUIRE(pair.a.qp->post_send(requests).ok());
        for (const SendRequest& request : requests) {
          const WorkCompletion completion = pair.a.cq->next();
          REQUIRE(completion.status == WcStatus::kSuccess);
          REQUIRE(completion.wr_id == request.wr_id);
        }
      },
      [&] {
        // The queue stays empty until it has refused a message.
        while (!refused) pair.b.host->platform().sleep_ns(500);
        for (std::size_t i = 0; i < exchange.size(); ++i) {
          if (!takes_receive(exchange[i])) continue;
          pair.b.post_receive(i * kPlot, kPlot);
          REQUIRE(pair.b.cq->next().byte_len == exchange[i].length);
        }
        pair.b.post_receive(7 * kPlot, kPlot);  // for a message that came twice to take
      });
  REQUIRE((pair.a.bytes(0, kCounter) == memory_a && pair.b.bytes(0, kCounter) == memory_b));
  REQUIRE(pair.b.word(kCounter) == counter);
  REQUIRE((pair.a.cq->peek_raw().empty() && pair.b.cq->peek_raw().empty()));
  return packets;
}

}  // namespace

TEST_CASE("every packet, and every pair of packets, can be lost") {
  using enum SendOpcode;
  const Exchange exchange =
      GENERATE(Exchange{{kWrite, 300}, {kRead, 600}, {kSend, 257}, {kFetchAdd, 8}},
               Exchange{{kFetchAdd, 8}, {kSend, 1}, {kRead, 0}, {kFetchAdd, 8}, {kWrite, 1}},
               Exchange{{kRead, 512}, {kFetchAdd, 8}, {kWriteImmediate, 513}, {kRead, 300}});
  Settings settings;
  settings.set("nic.recovery", GENERATE("go-back-n", "selective"));
  settings.set("nic.selective.reorder_ns", "1").set("nic.selective.probe_ns", "20000");
  constexpr std::size_t kNone = ~std::size_t{0};
  const std::size_t packets = run_losing(settings, exchange, kNone, kNone);
  CHECK(packets >= 12);
  for (std::size_t first = 0; first < packets; ++first) {
    CAPTURE(first);
    // The second loss may also hit any packet that the first one causes.
    const std::size_t with_recovery = run_losing(settings, exchange, first, kNone);
    for (std::size_t second = first + 1; second < with_recovery; ++second) {
      CAPTURE(second);
      run_losing(settings, exchange, first, second);
    }
  }
}
