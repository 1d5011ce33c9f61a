// What a bench around one of our NICs would see, kept as calls of the C API.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "testbench/tests/pair.h"

namespace rnicsim::testbench {

struct Call {
  enum class Kind : std::uint8_t {
    kAddQp,
    kFailQp,
    kAddRegion,
    kRemoveRegion,
    kPostSend,
    kPostReceive,
    kHostWrite,
    kFrameIn,
    kFrameOut,
    kMemoryWrite,
    kCqe,
  };

  Kind kind = Kind::kAddQp;
  std::string words;
  std::uint64_t address = 0;
  std::vector<std::uint8_t> bytes;
};
using Calls = std::vector<Call>;

struct Judgement {
  std::int64_t compared = 0;
  std::string field;  ///< of the first mismatch; empty if there is none
  std::string text;
};

/// Makes the calls on a new scoreboard, and ends the test. Throws if one is refused.
Judgement judge(const Calls& calls);

/// Listens at the MAC and on the PCIe link. Work that is posted through it is recorded as well.
class Recorder {
 public:
  Recorder(Pair& pair, unsigned host, const PairOptions& options);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  void add_qp(const Qp& qp, const Qp& peer, std::uint32_t first_psn);
  void post(Qp& qp, const SendRequest& request);
  void post_receive(Qp& qp, std::span<const Sge> scatter);

  Side& side;
  Calls calls;

 private:
  void describe_memory();
  void on_tlp(std::span<const std::uint8_t> header, std::span<const std::uint8_t> payload);
  [[nodiscard]] std::string peer_words(std::uint32_t qpn) const;

  PairOptions options_;
  std::uint64_t region_mapping_ = 0;
  std::uint64_t cq_mapping_ = 0;
  std::map<std::uint32_t, std::uint16_t> receives_;
};

}  // namespace rnicsim::testbench
