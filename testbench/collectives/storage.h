// NVMe-oF: the two kinds of member, and what they share. Each initiator has a volume of its own on
// each target, which is made of blocks of the flow's size.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "testbench/collectives/capsule.h"
#include "testbench/collectives/drive.h"
#include "testbench/collectives/team.h"

namespace rnicsim::testbench {

/// A member's buffer holds a place for each receive of each lane, and then the data.
struct StorageLayout {
  explicit StorageLayout(const FlowSpec& flow);

  [[nodiscard]] std::uint64_t capsule(std::uint32_t lane, std::uint32_t place) const {
    return (std::uint64_t{lane} * depth + place) * CommandCapsule::kBytes;
  }
  [[nodiscard]] std::uint64_t data(std::size_t links, std::uint64_t slot) const;
  void post_receive(Team& team, Member& self, std::uint32_t lane, std::uint32_t place) const;
  void post_receives(Team& team, Member& self) const;

  std::uint32_t qps;
  std::uint32_t depth;  ///< commands of one initiator
  std::uint32_t block_bytes;
  std::uint32_t blocks;  ///< of a volume
};

/// What every block should hold. Only the checks and the writers use it: a target answers a read
/// with the bytes that it was sent.
class Ledger {
 public:
  explicit Ledger(std::uint64_t seed) : seed_(seed) {}

  static std::uint64_t name_of(std::uint32_t initiator, std::uint32_t target, std::uint32_t block) {
    return (std::uint64_t{initiator} << 16U | target) << 32U | block;
  }
  /// Gives the block new contents, and puts them in `out`.
  void rewrite(std::uint64_t block, std::span<std::uint8_t> out);
  /// Of a block that has never been written.
  void first_contents(std::uint64_t block, std::span<std::uint8_t> out) const;
  /// Throws sim::CheckFailure if `bytes`, which are at `where`, are not the latest contents.
  void verify(std::uint64_t block, std::span<const std::uint8_t> bytes, const Member& where) const;

 private:
  [[nodiscard]] sim::Random contents(std::uint64_t block, std::uint32_t version) const;

  std::uint64_t seed_;
  std::unordered_map<std::uint64_t, std::uint32_t> versions_;
};

struct FinishedIo {
  bool write = false;
  sim::Cycle start = 0;  ///< when it was due in an open loop, or else posted
  sim::Cycle posted = 0;
};

/// Its link n leads to target n.
class Initiator {
 public:
  Initiator(Team& team, std::uint32_t index, std::uint32_t read_percent, Ledger& ledger);

  void run();

  std::function<void()> on_post;
  std::function<void(const FinishedIo&)> on_finish;

 private:
  struct Io {
    FinishedIo facts;
    std::uint64_t block = 0;
    std::uint32_t completions_left = 0;
  };

  [[nodiscard]] std::span<std::uint8_t> data_of(std::uint16_t id) const;
  void issue(std::uint32_t lane, sim::Cycle start);
  void send(std::uint32_t lane, const CommandCapsule& command);
  void completed(const WorkCompletion& done);
  void disconnect();

  Team& team_;
  Member& self_;
  std::uint32_t index_;
  std::uint32_t read_percent_;
  Ledger& ledger_;
  StorageLayout layout_;
  sim::Random random_;
  std::vector<std::uint32_t> lanes_;  // those that have a peer
  std::vector<bool> busy_blocks_;     // of all its volumes
  std::vector<Io> ios_;               // by command identifier
  std::vector<std::uint16_t> free_ids_;
};

/// Its link n leads to initiator n.
class Target {
 public:
  /// It is target `number`, and member `index`.
  Target(Team& team, std::uint32_t index, std::uint32_t number, const DriveSpec& drive,
         const Ledger& ledger);

  void run();

 private:
  struct Command {
    CommandCapsule capsule;
    std::uint32_t lane = 0;
  };
  /// One for each identifier of each initiator.
  struct Slot {
    Command command;
    bool busy = false;
    /// The identifier may come again before the last response has been acknowledged.
    std::optional<Command> next;
  };

  [[nodiscard]] std::uint64_t block_of(std::uint32_t slot) const;
  [[nodiscard]] std::span<std::uint8_t> data_of(std::uint32_t slot) const;
  [[nodiscard]] SendRequest transfer(std::uint32_t slot, SendOpcode opcode, Sge& entry) const;
  void completed(const WorkCompletion& done);
  void received(const WorkCompletion& done);
  void begin(std::uint32_t slot, const Command& command);
  void submit(std::uint32_t slot);
  void respond(std::uint32_t slot);

  Team& team_;
  Member& self_;
  std::uint32_t number_;
  const Ledger& ledger_;
  StorageLayout layout_;
  Drive drive_;
  std::unordered_map<std::uint64_t, std::vector<std::uint8_t>> written_;
  std::vector<Slot> slots_;
  std::uint32_t unfinished_ = 0;  // commands, and initiators that have not disconnected
};

}  // namespace rnicsim::testbench
