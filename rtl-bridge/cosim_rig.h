// For tests: one block from a Cosim's factory, between stream ends that pause at random.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/builder/stage_bench.h"
#include "model/parser/parsed_frame.h"
#include "rtl-bridge/cosim.h"
#include "rtl-bridge/failure.h"

namespace rnicsim::testing {

enum class Dut : std::uint8_t { kBuilder, kInsert, kCheck, kParser };

/// The block is called "dut".
struct Rig {
  Dut dut = Dut::kBuilder;
  std::vector<protocol::PacketHeaders> descriptors;  ///< for the builder
  std::vector<Packet> packets;
  rtl::CosimOptions options{.blocks = rtl::parse_blocks("all")};
  bool scoreboard = true;
  std::array<Lane, 3> lanes;  ///< bytes in, bytes out, items
  std::uint64_t shuffle = 0;
  sim::Time limit = sim::kSecond;
  std::string binding;  ///< a file to take instead of the reference RTL
};

struct Outcome {
  std::vector<Packet> packets;
  std::vector<ParsedFrame> items;
  std::array<Lane, 3> lanes;
  rtl::BlockTotals totals;
  std::optional<rtl::RtlFailure::Details> failure;
  std::string message;
  std::string unfinished;
};

Outcome run(const Rig& rig);

/// The same rig with the model in the RTL's place.
inline Rig on_model(Rig rig) {
  rig.options.blocks.clear();
  return rig;
}

/// An empty folder, with a space in its name, that is removed afterwards.
class Scratch {
 public:
  explicit Scratch(const std::string& stem = "rnicsim rtl $(test) ");
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }
  [[nodiscard]] std::string path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A copy of the reference RTL with one piece of text replaced, which must occur exactly once.
class EditedRtl : public Scratch {
 public:
  EditedRtl(const std::string& file, const std::string& before, const std::string& after);
};

}  // namespace rnicsim::testing
