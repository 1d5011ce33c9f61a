#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/sim/pool.h"
#include "testbench/driver/verbs.h"
#include "testbench/host/host.h"
#include "testbench/workloads/traffic_layout.h"
#include "testbench/workloads/verifier.h"

namespace rnicsim::testbench {

/// The memory of one end of a flow that is scheduled(). Whoever posts a request says here what it
/// must deliver, and each DMA write is checked against that as it lands. Failures are thrown as
/// sim::CheckFailure.
class TrafficBuffers final : public WriteObserver {
 public:
  struct Keys {
    Mr source;
    Mr destination;
  };
  struct Message {
    std::uint64_t offset = 0;  ///< in the destination
    std::uint32_t bytes = 0;
    const std::uint8_t* contents = nullptr;  ///< if null, they are `word`
    std::uint64_t word = 0;
    std::uint32_t qp = 0;
  };

  TrafficBuffers(Host& host, const FlowSpec& spec, const TrafficLayout& layout, std::string subject,
                 std::uint64_t seed);
  ~TrafficBuffers() override;
  TrafficBuffers(const TrafficBuffers&) = delete;
  TrafficBuffers& operator=(const TrafficBuffers&) = delete;

  /// On a thread of the host. `steps` counts the regions, for the watchdog.
  void register_in(Device& device, Pd pd, std::uint64_t& steps);
  [[nodiscard]] const TrafficLayout& layout() const { return layout_; }
  [[nodiscard]] const std::vector<Keys>& keys() const { return keys_; }
  /// Has a word for each QP's atomics.
  [[nodiscard]] const Mr& words() const { return words_mr_; }
  [[nodiscard]] const Buffer& destination() const { return destination_; }

  /// The source is filled as it is used, so that a large footprint costs only what is touched.
  const std::uint8_t* source_at(std::uint64_t offset, std::uint32_t bytes);

  /// Before expect(): the packets of a QP may be placed in any order, though each only once.
  void allow_any_order() { loose_.resize(lanes_.size()); }
  void expect(std::uint32_t lane, const Message& message);
  /// For when a completion says that the lane's next message, of this size, is there.
  void take(std::uint32_t lane, std::uint32_t bytes);
  [[nodiscard]] bool complete() const { return open_ == 0; }
  [[nodiscard]] std::uint64_t bytes_verified() const { return bytes_verified_; }

  bool on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) override;
  [[nodiscard]] bool allows_late_writes() const override { return loose_.empty(); }

 private:
  struct Awaited {
    Message message;
    std::uint32_t arrived = 0;
    Awaited* next = nullptr;
  };
  /// From `oldest` to `arriving` messages are there but not taken. Nobody takes a write.
  struct Lane {
    Awaited* oldest = nullptr;
    Awaited* arriving = nullptr;
    Awaited* newest = nullptr;
  };

  void land_in_any_order(std::uint32_t lane, std::uint64_t offset,
                         std::span<const std::uint8_t> bytes);
  void skip_arrived(std::uint32_t lane);
  void drop_oldest(Lane& lane);
  [[noreturn]] void fail(const Awaited& awaited, const std::string& cause) const;

  Host& host_;
  const FlowSpec& spec_;
  TrafficLayout layout_;
  std::string subject_;
  std::uint64_t seed_;
  WriteGuard source_guard_;
  Buffer source_;
  Buffer destination_;
  std::vector<bool> filled_;  // for each page of the source
  std::vector<Keys> keys_;
  Mr words_mr_;
  std::vector<Lane> lanes_;
  std::vector<LooseLane> loose_;  // in any order: each lane's messages from `arriving` on
  sim::Pool<Awaited> awaited_;
  std::uint64_t open_ = 0;
  std::uint64_t bytes_verified_ = 0;
};

}  // namespace rnicsim::testbench
