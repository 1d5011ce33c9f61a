#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/sim/error.h"
#include "testbench/host/host.h"
#include "testbench/workloads/atomic_words.h"
#include "testbench/workloads/slot_verifier.h"
#include "testbench/workloads/statistics.h"
#include "testbench/workloads/traffic_buffers.h"

namespace rnicsim::testbench {

/// The size that a flow is running, and what has been measured of it.
struct Round {
  MessageLayout layout;
  RateMeter rate;
  LatencyHistogram latency;
  std::uint32_t messages = 0;  ///< for each QP
  MeasuredWindow window;       ///< in place of the layout and the rate, if the flow is scheduled()
  bool lossy = false;          ///< messages may fail to arrive
};

/// It fails the run, unless a fault explains it: see FlowRecovery.
class ErrorCompletion : public sim::CheckFailure {
 public:
  using CheckFailure::CheckFailure;
};

inline constexpr std::uint32_t kGrhBytes = 40;
inline constexpr std::uint32_t kFlowQkey = 0x11111111;

/// A count that the other host reads out of band. A change shows from the next nanosecond, so it
/// does not matter which host runs first.
class SharedCount {
 public:
  explicit SharedCount(std::uint32_t value = 0) : before_(value), value_(value) {}

  void add_one(sim::Cycle now) {
    before_ = seen_at(now);
    changed_ = now;
    ++value_;
  }
  [[nodiscard]] std::uint32_t seen_at(sim::Cycle now) const {
    return now > changed_ ? value_ : before_;
  }

 private:
  std::uint32_t before_;
  std::uint32_t value_;
  sim::Cycle changed_ = 0;
};

/// One end of a flow: its buffers and its verbs objects. QP number q of the flow belongs to worker
/// q modulo `workers`, uses CQ q modulo their number, and each worker has at most one SRQ.
struct Endpoint {
  Endpoint(const FlowSpec& flow, Host& machine, bool client, const Hazards& network);
  ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  /// Allocates the buffers for the messages that travel from here to `other`.
  void prepare_messages_to(Endpoint& other);
  /// In its place, if the flow is scheduled().
  void prepare_traffic(const TrafficLayout& layout);
  /// A sequence of its own, even if both ends are on one host.
  [[nodiscard]] sim::Random random(const std::string& purpose) const;
  /// The PCIe function of this end.
  [[nodiscard]] std::uint16_t function() const {
    return static_cast<std::uint16_t>(is_client ? spec.client_function : spec.server_function);
  }
  /// These run on a thread of the host.
  void create();
  void connect(const Endpoint& peer);
  /// After a fault, ahead of another create(): destroys the queues, or forgets all if the device
  /// has failed. Then waits for the link.
  void release();
  /// The one that its objects are of, even if that has failed since.
  [[nodiscard]] Device& device() const {
    return watched_device ? *watched_device : host.device(function());
  }
  [[nodiscard]] bool device_has_failed() const {
    return watched_device && !watched_device->failure().empty();
  }
  /// Its place among the flow's QPs.
  [[nodiscard]] std::optional<std::uint32_t> find_qp(std::uint32_t number) const;

  const FlowSpec& spec;
  Host& host;
  const Hazards& hazards;
  bool is_client;
  bool posts;     ///< requests
  bool receives;  ///< takes messages with a receive
  std::uint32_t workers;
  std::string subject;  ///< for messages: "flow 'a' on host1"

  Buffer source;
  Buffer destination;
  Mr source_mr;
  Mr destination_mr;
  WriteGuard source_guard;
  std::unique_ptr<ArrivalCheck> verifier;  ///< if there is a destination
  SlotLayout slots;                        ///< if the flow uses slots, as is the next
  SlotVerifier* slot_verifier = nullptr;
  std::unique_ptr<AtomicWords> words;       ///< if atomics come here; `source_mr` is then theirs
  Mr headers_mr;                            ///< UD: where all network headers go
  Ah peer_address;                          ///< UD
  std::unique_ptr<TrafficBuffers> traffic;  ///< in place of all these buffers

  std::shared_ptr<Device> watched_device;  ///< if the host has a DriverWatch
  std::optional<Pd> pd;                    ///< once the buffers are registered
  std::uint32_t lives = 0;                 ///< calls of release()
  std::vector<Cq*> cqs;
  std::vector<Srq*> srqs;
  std::vector<Qp*> qps;
  std::unordered_map<std::uint32_t, std::uint32_t> qp_places;  ///< by number
  std::vector<std::uint32_t> first_psns;
  std::uint64_t set_up_steps = 0;
  std::uint64_t completed = 0;  ///< requests, over all sizes

  // Of the round.
  std::uint64_t sent = 0;
  std::vector<SharedCount> receives_offered;  ///< for each QP, if the flow uses slots
  SharedCount workers_done;                   ///< with their requests
  /// How far a QP had come when a fault broke the flow, in messages.
  struct Mark {
    std::uint32_t posted = 0;
    std::uint32_t completed = 0;
    std::uint32_t received = 0;
  };
  std::vector<Mark> marks;  ///< for each QP, if the flow can recover
};

}  // namespace rnicsim::testbench
