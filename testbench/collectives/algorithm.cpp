#include "testbench/collectives/algorithm.h"

#include <algorithm>
#include <array>
#include <bit>

namespace rnicsim::testbench {
namespace {

struct Chunk {
  std::uint32_t at = 0;
  std::uint32_t words = 0;
};

/// The input as equal segments, each of equally many chunks. A chunk may be empty.
class Chunks {
 public:
  Chunks(std::uint32_t words, std::uint32_t segments, std::uint32_t chunk_words)
      : words_(words),
        each_(sim::ceil_div(sim::ceil_div(words, segments), chunk_words)),
        all_(each_ * segments) {}

  [[nodiscard]] std::uint32_t words() const { return words_; }
  [[nodiscard]] std::uint32_t per_segment() const { return each_; }
  Chunk operator[](std::uint32_t index) const {
    return {edge(index), edge(index + 1) - edge(index)};
  }

 private:
  [[nodiscard]] std::uint32_t edge(std::uint32_t index) const {
    return static_cast<std::uint32_t>(std::uint64_t{words_} * index / all_);
  }

  std::uint32_t words_;
  std::uint32_t each_;
  std::uint32_t all_;
};

/// A tag is twice the number of a chunk, and one more if it holds the whole sum.
constexpr std::uint32_t partial_tag(std::uint32_t chunk) { return 2 * chunk; }
constexpr std::uint32_t whole_tag(std::uint32_t chunk) { return 2 * chunk + 1; }

/// Segment s leaves rank s, gathers a term at each rank, is whole at rank s - 1, and goes round
/// once more.
class RingAllReduce final : public Algorithm {
 public:
  RingAllReduce(std::uint32_t ranks, std::uint32_t words, std::uint32_t chunk_words)
      : ranks_(ranks), chunks_(words, ranks, chunk_words) {}

  [[nodiscard]] std::vector<RankPort> ports(std::uint32_t rank) const override {
    const std::uint32_t messages = 2 * (ranks_ - 1) * chunks_.per_segment();
    return {{(rank + 1) % ranks_, 1, messages, 0}, {(rank + ranks_ - 1) % ranks_, 0, 0, messages}};
  }

  void begin(std::uint32_t rank, Rank& self) const override {
    const std::uint32_t each = chunks_.per_segment();
    for (std::uint32_t index = rank * each; index < (rank + 1) * each; ++index) {
      const auto [at, words] = chunks_[index];
      const std::uint32_t partial = chunks_.words() + at;
      self.copy(partial, at, words);
      self.send(0, partial_tag(index), partial, partial, words);
    }
  }

  void arrive(std::uint32_t rank, Rank& self, std::uint32_t tag) const override {
    const std::uint32_t index = tag / 2;
    const std::uint32_t segment = index / chunks_.per_segment();
    const auto [at, words] = chunks_[index];
    const std::uint32_t partial = chunks_.words() + at;
    if (tag == whole_tag(index)) {
      if (segment != (rank + 2) % ranks_) self.send(0, tag, at, at, words);
    } else if (segment == (rank + 1) % ranks_) {
      self.add(at, partial, words);
      self.send(0, whole_tag(index), at, at, words);
    } else {
      self.add(partial, at, words);
      self.send(0, tag, partial, partial, words);
    }
  }

 private:
  std::uint32_t ranks_;
  Chunks chunks_;
};

/// Two binary trees, each with half of the input, in which sums go up and results come down. The
/// ranks stand in order, so most links are short. The second tree is the first moved on by one
/// rank, so that no rank has children in both.
class TreeAllReduce final : public Algorithm {
 public:
  TreeAllReduce(std::uint32_t ranks, std::uint32_t words, std::uint32_t chunk_words)
      : ranks_(ranks), chunks_(words, 2, chunk_words), nodes_(ranks + 1) {
    // Nodes count from 1; the odd ones are the leaves.
    for (std::uint32_t node = 2; node <= ranks; node += 2) {
      std::uint32_t reach = (1U << static_cast<unsigned>(std::countr_zero(node))) / 2;
      adopt(node, node - reach);
      while (node + reach > ranks) reach /= 2;
      if (reach != 0) adopt(node, node + reach);
    }
  }

  [[nodiscard]] std::vector<RankPort> ports(std::uint32_t rank) const override {
    std::vector<RankPort> all(2 * kPorts);
    const std::uint32_t each = chunks_.per_segment();
    for (const std::uint32_t tree : {0U, 1U}) {
      const Node& node = node_of(rank, tree);
      if (node.parent != 0) {
        all[up(tree)] = {rank_of(node.parent, tree), down(tree, node.side), each, each};
      }
      for (std::uint32_t side = 0; side < node.child_count; ++side) {
        all[down(tree, side)] = {rank_of(node.children[side], tree), up(tree), each, each};
      }
    }
    return all;
  }

  void begin(std::uint32_t rank, Rank& self) const override {
    const std::uint32_t each = chunks_.per_segment();
    for (std::uint32_t step = 0; step < each; ++step) {
      for (const std::uint32_t tree : {0U, 1U}) {
        const Node& node = node_of(rank, tree);
        if (node.child_count != 0) continue;
        const Chunk chunk = chunks_[tree * each + step];
        self.copy(landing(0, chunk), chunk.at, chunk.words);
        send_up(self, node, tree * each + step);
      }
    }
  }

  void arrive(std::uint32_t rank, Rank& self, std::uint32_t tag) const override {
    const std::uint32_t index = tag / 2;
    const std::uint32_t tree = index / chunks_.per_segment();
    const Node& node = node_of(rank, tree);
    const Chunk chunk = chunks_[index];
    if (tag == partial_tag(index)) {
      if (self.count(tag) < node.child_count) return;
      if (node.child_count == 2) self.add(landing(0, chunk), landing(1, chunk), chunk.words);
      if (node.parent != 0) {
        self.add(landing(0, chunk), chunk.at, chunk.words);
        return send_up(self, node, index);
      }
      self.add(chunk.at, landing(0, chunk), chunk.words);
    }
    for (std::uint32_t side = 0; side < node.child_count; ++side) {
      self.send(down(tree, side), whole_tag(index), chunk.at, chunk.at, chunk.words);
    }
  }

 private:
  static constexpr std::uint32_t kPorts = 3;  // in each tree

  struct Node {
    std::uint32_t parent = 0;
    std::uint32_t side = 0;  // which child it is
    std::uint32_t child_count = 0;
    std::array<std::uint32_t, 2> children{};
  };

  static std::uint32_t up(std::uint32_t tree) { return kPorts * tree; }
  static std::uint32_t down(std::uint32_t tree, std::uint32_t side) { return up(tree) + 1 + side; }

  void adopt(std::uint32_t parent, std::uint32_t child) {
    Node& above = nodes_[parent];
    nodes_[child].parent = parent;
    nodes_[child].side = above.child_count;
    above.children[above.child_count++] = child;
  }
  [[nodiscard]] const Node& node_of(std::uint32_t rank, std::uint32_t tree) const {
    return nodes_[(rank + tree) % ranks_ + 1];
  }
  [[nodiscard]] std::uint32_t rank_of(std::uint32_t node, std::uint32_t tree) const {
    return (node - 1 + ranks_ - tree) % ranks_;
  }
  /// Where a child's sum arrives.
  [[nodiscard]] std::uint32_t landing(std::uint32_t side, Chunk chunk) const {
    return (1 + side) * chunks_.words() + chunk.at;
  }
  void send_up(Rank& self, const Node& node, std::uint32_t index) const {
    const Chunk chunk = chunks_[index];
    self.send(up(index / chunks_.per_segment()), partial_tag(index), landing(node.side, chunk),
              landing(0, chunk), chunk.words);
  }

  std::uint32_t ranks_;
  Chunks chunks_;
  std::vector<Node> nodes_;
};

/// Segment p of rank r becomes segment r of rank p's result. Each rank starts with its neighbour,
/// so that they do not all start on one.
class AllToAll final : public Algorithm {
 public:
  AllToAll(std::uint32_t ranks, std::uint32_t words, std::uint32_t chunk_words)
      : ranks_(ranks), chunks_(words, ranks, chunk_words) {}

  [[nodiscard]] std::vector<RankPort> ports(std::uint32_t rank) const override {
    std::vector<RankPort> all(ranks_);
    for (std::uint32_t peer = 0; peer < ranks_; ++peer) {
      if (peer != rank) all[peer] = {peer, rank, chunks_.per_segment(), chunks_.per_segment()};
    }
    return all;
  }

  void begin(std::uint32_t rank, Rank& self) const override {
    const std::uint32_t segment = chunks_.words() / ranks_;
    const std::uint32_t result = chunks_.words() + rank * segment;
    for (std::uint32_t index = 0; index < chunks_.per_segment(); ++index) {
      const auto [at, words] = chunks_[index];
      for (std::uint32_t ahead = 1; ahead < ranks_; ++ahead) {
        const std::uint32_t peer = (rank + ahead) % ranks_;
        self.send(peer, 0, result + at, peer * segment + at, words);
      }
    }
    self.copy(result, rank * segment, segment);
  }

  void arrive(std::uint32_t /*rank*/, Rank& /*self*/, std::uint32_t /*tag*/) const override {}

 private:
  std::uint32_t ranks_;
  Chunks chunks_;
};

}  // namespace

std::unique_ptr<Algorithm> make_algorithm(GroupTest test, std::uint32_t ranks, std::uint32_t words,
                                          std::uint32_t chunk_words) {
  if (test == GroupTest::kRingAllReduce) {
    return std::make_unique<RingAllReduce>(ranks, words, chunk_words);
  }
  if (test == GroupTest::kTreeAllReduce) {
    return std::make_unique<TreeAllReduce>(ranks, words, chunk_words);
  }
  return std::make_unique<AllToAll>(ranks, words, chunk_words);
}

}  // namespace rnicsim::testbench
