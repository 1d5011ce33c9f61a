// The bench's side of a module's streams.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "rtl-bridge/bench/test_case.h"

namespace rnicsim::rtl {

/// Writes an episode's inputs and the environment's replies, and empties the outputs.
class Traffic final : public sim::Block {
 public:
  /// `episode` outlives it. `environment` may be null.
  Traffic(sim::Clock& clock, const Design& design, const Episode& episode,
          std::unique_ptr<Environment> environment);

  EdgeStreams& streams() { return streams_; }
  /// For every whole transaction on the edge.
  void see(const Transaction& transaction);

  [[nodiscard]] std::size_t actions_begun() const { return next_action_; }
  /// An interface on which an input still waits to be written.
  [[nodiscard]] std::optional<std::uint32_t> backlog() const;
  /// Whether the module has taken some beats of a packet, and not the rest.
  [[nodiscard]] bool inside_packet() const;

 private:
  struct Input {
    std::uint32_t index = 0;
    sim::StreamBase* stream = nullptr;
    std::optional<sim::PacketWriter> writer;         // for packets
    std::deque<const Transaction*> inputs;           // of the present action
    std::multimap<sim::Cycle, Transaction> replies;  // by the cycle in which they are due
    bool writes_action = false;                      // rather than a reply
    std::uint32_t waiting = 0;                       // beats that are begun and not taken
    std::uint32_t most_waiting = 0;
  };

  void taken(Input& input, sim::Run run);
  void step() override;
  bool begin_action();
  void queue(const std::vector<Transaction>& inputs);
  bool feed(Input& input);
  /// Returns the cycle of its first beat, or kNever if there is no room yet.
  sim::Cycle begin_writing(Input& input, const Transaction& transaction);
  void drain();
  [[nodiscard]] sim::Cycle not_held(std::uint32_t output, sim::Cycle from) const;

  const Episode& episode_;
  std::unique_ptr<Environment> environment_;
  EdgeStreams streams_;
  sim::Method<&Traffic::drain> sink_;
  std::vector<Input> inputs_;
  std::vector<std::size_t> place_of_input_;  // in inputs_, by interface
  std::vector<std::uint32_t> outputs_;
  std::vector<Environment::Reply> replies_;
  Record record_;
  sim::Cycle period_end_ = 0;  // when the outputs that nothing stalls are next emptied

  std::size_t next_action_ = 0;
  std::size_t unbegun_ = 0;  // inputs of the present action
  std::size_t unended_ = 0;  // inputs of any action
  sim::Cycle action_cycle_ = 0;
  sim::Cycle last_begin_ = 0;
  sim::Cycle last_end_ = 0;
  bool setting_up_ = true;
};

}  // namespace rnicsim::rtl
