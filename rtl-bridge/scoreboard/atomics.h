#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "model/protocol/headers.h"
#include "rtl-bridge/scoreboard/memory.h"

namespace rnicsim::scoreboard {

/// The atomics that a responder executes. The design chooses the order among QPs, and an atomic's
/// write and its answer may come either way round, so each write is a step of the word that exactly
/// one answer must account for.
class Atomics {
 public:
  struct Request {
    protocol::PacketHeaders headers;
    std::uint64_t bus_address = 0;
    Order order;
    Memory::Tick since = 0;
  };

  explicit Atomics(Memory& memory) : memory_(memory) {}

  void accept(const Request& request) { words_[request.bus_address].open.push_back(request); }
  /// Stores the write and returns true if an atomic explains it.
  bool write(std::uint64_t address, std::uint64_t value);
  /// Judges the first answer to a request that was accepted.
  void answer(std::uint64_t address, Order order, std::uint64_t original, Verdict& verdict);
  /// A word that has not taken the steps that the answers told of.
  [[nodiscard]] std::optional<std::uint64_t> owed() const;

 private:
  struct Step {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    Memory::Tick tick = 0;
    std::uint64_t stream = 0;
  };
  struct Word {
    std::list<Request> open;
    std::vector<Step> unanswered;
    std::vector<Step> unwritten;
    std::uint64_t idle_writes = 0;  ///< atomics that changed nothing, and may write all the same
    std::map<std::uint64_t, Memory::Tick> latest;  ///< the last step of each stream
  };

  bool held(const Request& request, std::uint64_t value);

  Memory& memory_;
  std::map<std::uint64_t, Word> words_;
};

}  // namespace rnicsim::scoreboard
