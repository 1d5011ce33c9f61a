#include <algorithm>

#include "model/testing/catch.h"
#include "pcie/test_rig.h"

namespace rnicsim::pcie::test {
namespace {

Bytes memory_at(const Bytes& memory, std::uint64_t address, std::size_t count) {
  const std::uint8_t* first = &memory[address % kMemoryBytes];
  return {first, first + count};
}

TEST_CASE("Reads are cut at MRRS and at 4 KiB, and nowhere else") {
  Setup setup;
  setup.pcie.mrrs = 4096;
  Rig rig(setup);
  DmaChannel& channel = rig.dma().add_channel("reads", 4);
  SECTION("1,024 words are one request with a length field of 0") {
    rig.submit(channel, Kind::kRead, 0x1000, Bytes(4096));
    rig.run();
    REQUIRE(rig.up.size() == 1);
    CHECK(rig.up[0].header == Bytes{0, 0, 0, 0, 1, 0, 0, 0xFF, 0, 0, 0x10, 0});
    CHECK(rig.down.size() == 16);
  }
  SECTION("eight bytes across a boundary are two") {
    rig.submit(channel, Kind::kRead, 0x1FFC, Bytes(8));
    rig.run();
    REQUIRE(rig.up.size() == 2);
    CHECK(rig.up[0].decoded().request() == Request{TlpType::kMemoryRead, 0x100, 0, 0x1FFC, 4});
    CHECK(rig.up[1].decoded().request() == Request{TlpType::kMemoryRead, 0x100, 1, 0x2000, 4});
  }
  SECTION("a range that ends on a boundary leaves no empty request") {
    const auto [address, bytes, requests] =
        GENERATE(table<std::uint64_t, std::size_t, std::size_t>({{0x3F0, 15, 1},
                                                                 {0x3F0, 16, 1},
                                                                 {0x3F0, 17, 1},
                                                                 {0xFF0, 15, 1},
                                                                 {0xFF0, 16, 1},
                                                                 {0xFF0, 17, 2},
                                                                 {0xFF0, 0, 0}}));
    const Outcome& read = rig.submit(channel, Kind::kRead, address, Bytes(bytes));
    rig.run();
    CHECK(read.ok);
    CHECK(rig.up.size() == requests);
  }
  SECTION("software can lower MRRS") {
    rig.write32(config_address(0, kExpressCapability + kExpressDeviceControl), 1U << 12U);
    rig.submit(channel, Kind::kRead, 0x1000, Bytes(4096));
    rig.run();
    CHECK(rig.accesses.size() == 4096 / 256);
  }
  CHECK(rig.leftovers().empty());
}

Setup random_setup(sim::Random& random) {
  Setup setup = setup_for(3 + random.below(4));
  PcieParams& pcie = setup.pcie;
  pcie.lanes = 1U << random.below(5);
  pcie.mps = 128U << random.below(6);
  pcie.mrrs = 128U << random.below(6);
  pcie.rcb = 64U << random.below(2);
  pcie.completion_split = static_cast<PcieParams::CompletionSplit>(random.below(2));
  pcie.tags = 1 + random.below(pcie.gen == 3 || random.below(2) == 0 ? 24 : 768);
  pcie.link_latency_ns = 20 + random.below(200);
  pcie.root_latency_ns = 20 + random.below(200);
  pcie.root_write_queue = 1 + random.below(8);
  pcie.dma_transmit_buffer_bytes = 64 + random.below(8192);
  pcie.dma_completion_buffer_bytes = pcie.mrrs + 64 + random.below(16384);
  for (CreditParams* credits : {&pcie.root_credits, &pcie.device_credits}) {
    *credits = {random.below(12), pcie.mps / 16 + random.below(64),
                random.below(12), random.below(3),
                random.below(12), pcie.mps / 16 + random.below(64)};
  }
  setup.jitter_ns = random.below(400);
  return setup;
}

// Each channel reads and writes a quarter of memory at random, and the CPU reads back registers.
// Writes may land before an earlier read, by the rules, but here the root complex keeps order.
void run_random_traffic(Rig& rig, sim::Random random) {
  constexpr std::uint32_t kChannels = 4;
  constexpr std::uint32_t kRegion = 16384;
  std::ranges::copy(random_bytes(random, std::size_t{kChannels} * kRegion), rig.memory.begin());
  Bytes expected = rig.memory;
  std::vector<DmaChannel*> channels;
  for (std::uint32_t i = 0; i < kChannels; ++i) {
    channels.push_back(&rig.dma().add_channel("channel" + std::to_string(i), 200));
  }
  std::vector<std::pair<const Outcome*, Bytes>> outcomes;
  for (std::uint64_t i = 0; i < 150; ++i) {
    const std::uint32_t channel = random.below(kChannels);
    const std::uint32_t bytes = 1 + random.below(random.below(2) == 0 ? 70 : 6000);
    const std::uint64_t address = random.below(2) * kMemory + std::uint64_t{channel} * kRegion +
                                  random.below(kRegion - bytes);
    const Kind kind = random.below(2) == 0 ? Kind::kRead : Kind::kWrite;
    const Bytes data = kind == Kind::kRead ? Bytes(bytes) : random_bytes(random, bytes);
    if (kind == Kind::kWrite) std::ranges::copy(data, &expected[address % kMemoryBytes]);
    outcomes.emplace_back(&rig.submit(*channels[channel], kind, address, data),
                          memory_at(expected, address, bytes));
    if (random.below(3) == 0) {
      const Bytes words = random_bytes(random, std::size_t{4} * (1 + random.below(16)));
      outcomes.emplace_back(&rig.cpu_write(kBar0 + i * 64, words), words);
      outcomes.emplace_back(&rig.cpu_read(kBar0 + i * 64, static_cast<std::uint32_t>(words.size())),
                            words);
    }
    if (random.below(4) == 0) rig.run(random.below(3'000'000));
  }
  rig.run();
  for (const auto& [outcome, data] : outcomes) {
    REQUIRE(outcome->ok);
    REQUIRE((outcome->data == data));
  }
  REQUIRE((rig.memory == expected));
  INFO(rig.leftovers());
  REQUIRE(rig.leftovers().empty());
}

void check_request_rules(const Rig& rig, const PcieParams& pcie) {
  for (const SeenTlp& seen : rig.up) {
    const Tlp tlp = seen.decoded();
    if (tlp.flow_class() == FlowClass::kCompletion) continue;
    const Request request = tlp.request();
    const bool read = request.type == TlpType::kMemoryRead;
    const bool legal = request.address % 4096 + request.bytes <= 4096 &&
                       request.address % 4 + request.bytes <= (read ? pcie.mrrs : pcie.mps) &&
                       seen.header.size() == (request.address >> 32U != 0 ? 16 : 12) &&
                       (!read || (request.tag >= 256) == (pcie.tags > 256));
    if (!legal) FAIL("request of " << request.bytes << " bytes at " << request.address);
  }
}

void check_completion_rules(const Rig& rig, const PcieParams& pcie) {
  const bool fine = pcie.completion_split == PcieParams::CompletionSplit::kRcb;
  for (const SeenTlp& seen : rig.down) {
    if (seen.decoded().flow_class() != FlowClass::kCompletion) continue;
    const Completion completion = seen.decoded().completion();
    const std::uint32_t start = (completion.lower_address & ~3U) % pcie.rcb;
    const bool last = completion.lower_address % 4 + completion.byte_count <= seen.payload.size();
    const bool legal = completion.payload_bytes == seen.payload.size() &&
                       completion.payload_bytes <= (fine ? pcie.rcb - start : pcie.mps) &&
                       (last || (start + completion.payload_bytes) % pcie.rcb == 0);
    if (!legal) FAIL("completion of " << completion.payload_bytes << " bytes at " << start);
  }
}

TEST_CASE("Random unaligned DMA agrees with plain memory, whatever the settings") {
  const std::uint64_t seed = GENERATE(range(1, 41));
  CAPTURE(seed);
  sim::Random random(seed);
  const Setup setup = random_setup(random);
  Rig rig(setup);
  run_random_traffic(rig, random);
  check_request_rules(rig, setup.pcie);
  check_completion_rules(rig, setup.pcie);
}

TEST_CASE("Shuffling the blocks changes no TLP, time or counter") {
  const std::uint64_t seed = GENERATE(range(101, 113));
  CAPTURE(seed);
  const auto trace = [seed](std::uint64_t shuffle) {
    sim::Random random(seed);
    Setup setup = random_setup(random);
    setup.core_hertz = 500'000'000;  // so that the two clocks share edges
    setup.shuffle = shuffle;
    Rig rig(setup);
    run_random_traffic(rig, random);
    return std::tuple{rig.up, rig.down, sim::read_counters(rig.bench.wheel)};
  };
  const auto plain = trace(0);
  for (const std::uint64_t shuffle : {1, 2, 3}) CHECK((trace(shuffle) == plain));
}

TEST_CASE("Reads finish out of order when memory's latency varies") {
  Setup setup;
  setup.jitter_ns = GENERATE(0, 200);
  Rig rig(setup);
  DmaChannel& channel = rig.dma().add_channel("reads", 32);
  std::vector<const Outcome*> reads(32);
  for (auto& read : reads) read = &rig.submit(channel, Kind::kRead, kMemory, Bytes(64));
  rig.run();
  CHECK(std::ranges::is_sorted(reads, {}, &Outcome::ended) == (setup.jitter_ns == 0));
  CHECK((rig.counter("root.reordered") == 0) == (setup.jitter_ns == 0));
}

TEST_CASE("Memory is read at the request's time, with the function's number") {
  Rig rig;
  rig.memory[0] = 1;
  const Outcome& read = rig.submit(rig.dma().add_channel("one", 1), Kind::kRead, 0, Bytes(1), 300);
  rig.run(100 * sim::kNanosecond);
  rig.memory[0] = 2;  // while the request is on the link
  rig.run(100 * sim::kNanosecond);
  rig.memory[0] = 3;  // while its answer is on the way
  rig.run();
  CHECK(read.data == Bytes{2});
  REQUIRE(rig.accesses.size() == 1);
  CHECK(rig.accesses[0].function == 300);
  CHECK(rig.accesses[0].time - (rig.up[0].time + 130 * sim::kNanosecond) < sim::kNanosecond);
}

TEST_CASE("A refused read fails, and every tag and credit comes back") {
  Setup setup;
  setup.pcie.tags = 2;
  setup.pcie.root_credits.non_posted_headers = 2;
  Rig rig(setup);
  DmaChannel& channel = rig.dma().add_channel("reads", 3);
  const Outcome& partly = rig.submit(channel, Kind::kRead, kNoMemory - 1024, Bytes(4096));
  rig.submit(channel, Kind::kWrite, kNoMemory, Bytes(8));
  const Outcome& good = rig.submit(channel, Kind::kRead, kMemory, Bytes(4096));
  rig.run();
  CHECK(partly.ended != sim::kNever);
  CHECK_FALSE(partly.ok);
  CHECK(good.ok);
  CHECK(rig.counter("dma.failed_reads") == 6);
  CHECK(rig.counter("memory_port.refused_writes") == 1);
  CHECK(rig.leftovers().empty());
}

TEST_CASE("Channels take turns TLP by TLP, and a fence waits for its own channel") {
  Rig rig;
  DmaChannel& first = rig.dma().add_channel("first", 2);
  for (int i = 0; i < 40; ++i) rig.dma().add_channel("idle" + std::to_string(i), 1);
  DmaChannel& second = rig.dma().add_channel("second", 1);
  const Outcome& write = rig.submit(first, Kind::kWrite, 0x1000, Bytes(1024));
  const Outcome& fence = rig.submit(first, Kind::kFence, 0);
  rig.submit(second, Kind::kWrite, 0x2000, Bytes(512));
  rig.run();
  std::vector<std::uint64_t> order;
  for (const MemoryAccess& access : rig.accesses) order.push_back(access.address);
  CHECK(order == std::vector<std::uint64_t>{0x1000, 0x2000, 0x1100, 0x2100, 0x1200, 0x1300});
  // Three cycles into the queue, six TLPs of four beats, and a cycle to say so.
  CHECK(rig.core.at_or_after(write.ended) - (rig.core.after(write.began) - 1) == 28);
  CHECK(rig.core.at_or_after(fence.ended) == rig.core.at_or_after(write.ended) + 1);
}

TEST_CASE("Requests enter one a cycle, the lowest channel's first") {
  Rig rig;
  DmaChannel& low = rig.dma().add_channel("low", 2);
  DmaChannel& high = rig.dma().add_channel("high", 1);
  const Outcome& third = rig.submit(high, Kind::kFence, 0);
  const Outcome& first = rig.submit(low, Kind::kFence, 0);
  const Outcome& second = rig.submit(low, Kind::kFence, 0);
  rig.run();
  CHECK(rig.core.at_or_after(second.ended) == rig.core.at_or_after(first.ended) + 1);
  CHECK(rig.core.at_or_after(third.ended) == rig.core.at_or_after(first.ended) + 2);
}

TEST_CASE("A read cut short by the end of bus mastering fails after its last completion") {
  Setup setup;
  setup.pcie.tags = 1;
  setup.memory_ns = 2000;
  Rig rig(setup);
  const Outcome& read =
      rig.submit(rig.dma().add_channel("reads", 1), Kind::kRead, kMemory, Bytes(2048));
  rig.write32(config_address(0, kConfigCommand), kCommandMemory);
  CHECK_FALSE(read.ok);
  CHECK(rig.accesses.size() == 1);
  CHECK(read.ended > rig.down.back().time);
  CHECK(rig.leftovers().empty());
}

TEST_CASE("Writes and completions pass a blocked read") {
  Setup setup;
  setup.memory_ns = 5000;
  const bool tags = GENERATE(false, true);
  (tags ? setup.pcie.tags : setup.pcie.root_credits.non_posted_headers) = 1;
  Rig rig(setup);
  rig.submit(rig.dma().add_channel("reads", 1), Kind::kRead, kMemory, Bytes(1024));
  rig.run(100 * sim::kNanosecond);
  rig.submit(rig.dma().add_channel("writes", 1), Kind::kWrite, kMemory, Bytes(64));
  const Outcome& cpu = rig.cpu_read(kBar0, 4);
  rig.run(sim::kMicrosecond);
  CHECK(cpu.ok);
  REQUIRE(rig.accesses.size() == 2);
  CHECK(rig.accesses[1].write);
  const std::string awaited = tags ? "a tag" : "non-posted credits";
  CHECK(rig.leftovers().find("dma waits for " + awaited + " on channel reads") !=
        std::string::npos);
  rig.run();
  CHECK(rig.counter(tags ? "dma.tag_stalls" : "dma.read_credit_stalls") == 1);
}

TEST_CASE("A small read is not shut out by another channel's backlog") {
  Rig rig;
  DmaChannel& bulk = rig.dma().add_channel("bulk", 64);
  for (int i = 0; i < 64; ++i) rig.submit(bulk, Kind::kRead, kMemory, Bytes(4096));
  rig.run(3 * sim::kMicrosecond);
  DmaChannel& small = rig.dma().add_channel("small", 4);
  const Outcome& read = rig.submit(small, Kind::kRead, 0, Bytes(512));
  rig.submit(small, Kind::kRead, 0, Bytes(1024));
  const std::size_t before = rig.up.size();
  rig.run(20 * sim::kNanosecond);
  // The reserve lets all three requests out at once. Their data queues behind at most the 14 KiB
  // that the other channel has in flight, which is 1 us at 114 Gb/s.
  CHECK(rig.up.size() - before >= 3);
  rig.run();
  CHECK(read.took() < 1100 * sim::kNanosecond);
}

}  // namespace
}  // namespace rnicsim::pcie::test
