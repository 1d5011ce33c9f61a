#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "model/nic/nic.h"
#include "model/sim/error.h"
#include "model/testing/catch.h"
#include "pcie/subsystem.h"
#include "testbench/collectives/algorithm.h"
#include "testbench/collectives/drive.h"
#include "testbench/host/host.h"
#include "testbench/system/system.h"

namespace rnicsim::testbench {
namespace {

using Words = std::vector<std::uint32_t>;

struct Letter {
  std::uint32_t rank = 0;
  std::uint32_t port = 0;
  std::uint32_t tag = 0;
  std::uint32_t to = 0;
  Words words;
};

/// A rank with no NIC, which notes every rule that its algorithm breaks.
class PaperRank final : public Rank {
 public:
  PaperRank(std::vector<RankPort> own, const Words& input, std::vector<Letter>& mail)
      : ports(std::move(own)), buffer(input), sent_from_(3 * input.size()), mail_(&mail) {
    buffer.resize(3 * input.size());
  }

  void store(std::uint32_t at, std::uint32_t value) {
    overwritten += sent_from_.at(at) ? 1 : 0;
    buffer[at] = value;
  }
  void add(std::uint32_t to, std::uint32_t from, std::uint32_t words) override {
    for (std::uint32_t i = 0; i < words; ++i) store(to + i, buffer[to + i] + buffer[from + i]);
  }
  void copy(std::uint32_t to, std::uint32_t from, std::uint32_t words) override {
    for (std::uint32_t i = 0; i < words; ++i) store(to + i, buffer[from + i]);
  }
  void send(std::uint32_t port, std::uint32_t tag, std::uint32_t to, std::uint32_t from,
            std::uint32_t words) override {
    --ports.at(port).sends;
    std::fill_n(sent_from_.begin() + from, words, true);
    mail_->push_back({ports[port].peer, ports[port].peer_port, tag, to,
                      Words(buffer.begin() + from, buffer.begin() + from + words)});
  }
  std::uint32_t count(std::uint32_t tag) override { return ++counts_[tag]; }

  std::vector<RankPort> ports;
  Words buffer;
  unsigned overwritten = 0;

 private:
  std::vector<bool> sent_from_;
  std::map<std::uint32_t, std::uint32_t> counts_;
  std::vector<Letter>* mail_;
};

/// Returns the buffers, after delivering the messages in a random order.
std::vector<Words> play(const Algorithm& algorithm, const std::vector<Words>& inputs,
                        sim::Random& random) {
  std::vector<Letter> mail;
  std::vector<PaperRank> ranks;
  ranks.reserve(inputs.size());
  for (std::uint32_t rank = 0; rank < inputs.size(); ++rank) {
    algorithm.begin(rank, ranks.emplace_back(algorithm.ports(rank), inputs[rank], mail));
  }
  while (!mail.empty()) {
    std::swap(mail.back(), mail[random.below(static_cast<std::uint32_t>(mail.size()))]);
    Letter letter = std::move(mail.back());
    mail.pop_back();
    PaperRank& rank = ranks[letter.rank];
    for (const std::uint32_t word : letter.words) rank.store(letter.to++, word);
    --rank.ports.at(letter.port).arrivals;
    algorithm.arrive(letter.rank, rank, letter.tag);
  }
  std::vector<Words> buffers;
  for (const PaperRank& rank : ranks) {
    CHECK(rank.overwritten == 0);
    CHECK(std::ranges::all_of(rank.ports,
                              [](auto port) { return (port.sends | port.arrivals) == 0; }));
    buffers.push_back(rank.buffer);
  }
  return buffers;
}

std::vector<Words> random_inputs(std::uint32_t ranks, std::uint32_t words, sim::Random& random) {
  std::vector<Words> inputs(ranks, Words(words));
  for (Words& input : inputs) std::ranges::generate(input, [&] { return random.below(~0U); });
  return inputs;
}

TEST_CASE("an all-reduce sums for any number of ranks, size and order of arrival") {
  const GroupTest test = GENERATE(GroupTest::kRingAllReduce, GroupTest::kTreeAllReduce);
  sim::Random random(1);
  for (std::uint32_t ranks = 2; ranks <= 40; ++ranks) {
    const std::uint32_t words = 1 + random.below(100);
    const std::vector<Words> inputs = random_inputs(ranks, words, random);
    Words sums(words);
    for (const Words& input : inputs)
      std::ranges::transform(sums, input, sums.begin(), std::plus());
    const auto algorithm = make_algorithm(test, ranks, words, 1 + random.below(20));
    for (const Words& buffer : play(*algorithm, inputs, random)) {
      CHECK(Words(buffer.begin(), buffer.begin() + words) == sums);
    }
  }
}

TEST_CASE("all-to-all transposes the segments") {
  sim::Random random(2);
  for (std::uint32_t ranks = 2; ranks <= 12; ++ranks) {
    const std::uint32_t segment = 1 + random.below(20);
    const std::uint32_t words = ranks * segment;
    const std::vector<Words> inputs = random_inputs(ranks, words, random);
    const auto buffers =
        play(*make_algorithm(GroupTest::kAllToAll, ranks, words, 7), inputs, random);
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      for (std::uint32_t at = 0; at < words; ++at) {
        CHECK(buffers[rank][words + at] == inputs[at / segment][rank * segment + at % segment]);
      }
    }
  }
}

TEST_CASE("a drive's jobs wait for its channels, its bus and its queue") {
  // A page takes 1 us on the bus.
  DriveSpec spec{.channels = 2, .gbps = 32};
  const auto ends = [&spec](const std::vector<Drive::Job>& jobs) {
    Drive drive(spec);
    for (const Drive::Job& job : jobs) drive.submit(0, job);
    std::vector<sim::Cycle> times(jobs.size());
    for (sim::Cycle now = 0; drive.next_change() != sim::kNever; now = drive.next_change()) {
      while (const auto id = drive.take_finished(now)) times[*id] = now;
    }
    return times;
  };
  using Times = std::vector<sim::Cycle>;
  const std::vector<Drive::Job> reads{
      {0, false, 0, 4000}, {1, false, 1, 4000}, {2, false, 2, 4000}};
  CHECK(ends(reads) == Times{11'000, 12'000, 21'000});
  CHECK(ends({{0, true, 0, 12'000}}) == Times{33'000});
  CHECK(ends({{0, true, 0, 4000}, {1, false, 2, 4000}}) == Times{25'000, 11'000});
  spec.queue_depth = 1;
  CHECK(ends(reads) == Times{11'000, 22'000, 33'000});
}

/// Flips a bit that host 1's NIC has written, before the rest of its message has come.
std::string failure_with_bad_memory(const GroupSpec& group) {
  constexpr std::size_t kDataBytes = 256;
  System system;
  system.add_flow(with_group({.sizes = {131072}, .iterations = 1}, group));
  Memory& memory = system.host(1).memory();
  std::vector<std::uint64_t> addresses;
  system.nic(1).pcie().upstream_probe().listen([&](sim::Time, auto header, auto payload) {
    if (payload.size() < kDataBytes) return;
    addresses.push_back(protocol::load_be64(&header[8]));
    if (addresses.size() != 60) return;
    std::uint8_t byte = 0;
    memory.dma_read(addresses.front(), {&byte, 1});
    byte ^= 1U;
    memory.dma_write(addresses.front(), {&byte, 1});
  });
  try {
    system.run();
  } catch (const sim::CheckFailure& failure) {
    return failure.what();
  }
  return "no failure";
}

TEST_CASE("one wrong bit fails the run") {
  const auto fails_with = [](const GroupSpec& group, const char* text) {
    const std::string failure = failure_with_bad_memory(group);
    INFO(failure);
    CHECK(failure.find(text) != std::string::npos);
  };
  fails_with({GroupTest::kRingAllReduce, {0, 1}}, "word 0 of the sum is");
  fails_with({GroupTest::kTreeAllReduce, {0, 1}}, "word 0 of the sum is");
  fails_with({GroupTest::kAllToAll, {0, 1}}, "on host1, iteration 0: word 0 of the result is");
  fails_with({.test = GroupTest::kNvmeOf, .hosts = {1}, .targets = {0}, .read_percent = 100},
             "on host1: byte 0 of block");
  fails_with({.test = GroupTest::kNvmeOf, .hosts = {0}, .targets = {1}, .read_percent = 0},
             "on host1: byte 0 of block");
}

}  // namespace
}  // namespace rnicsim::testbench
