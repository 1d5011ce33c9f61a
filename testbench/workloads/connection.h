#pragma once

#include <cstdint>

#include <vector>

#include "testbench/workloads/barrier.h"
#include "testbench/workloads/endpoint.h"
#include "testbench/workloads/flow_recovery.h"
#include "testbench/workloads/flow_runner.h"

namespace rnicsim::testbench {

/// The life of a flow: its threads connect the two ends, wait for the start, and run each size.
class Connection final : public FlowRunner {
 public:
  Connection(FlowSpec spec, const FlowContext& context);
  ~Connection() override;

  [[nodiscard]] const FlowSpec& spec() const override { return spec_; }
  [[nodiscard]] const std::vector<SizeResult>& results() const override { return results_; }
  [[nodiscard]] Progress progress() const override;
  [[nodiscard]] bool finished() const override { return threads_finished_ == threads_.size(); }
  [[nodiscard]] bool waiting_to_start() const override;
  [[nodiscard]] std::optional<std::uint32_t> find_qp(std::uint32_t host,
                                                     std::uint32_t number) const override {
    if (host != spec_.client && host != spec_.server) return std::nullopt;
    return (host == spec_.client ? client_ : server_).find_qp(number);
  }
  Barrier& done() override { return done_; }
  /// Of the latest size.
  [[nodiscard]] const LatencyHistogram& latency() const { return round_.latency; }

 private:
  void spawn(Endpoint& self, const Endpoint& peer);
  void work(Endpoint& self, const Endpoint& peer, std::uint32_t index);
  void set_up(Endpoint& self, const Endpoint& peer);
  void connect(Endpoint& self, const Endpoint& peer);
  template <class AnyWorker>
  void run_round(AnyWorker& worker, Endpoint& self, std::uint32_t index, std::uint32_t size,
                 bool measured);
  template <class AnyWorker>
  void recover(AnyWorker& worker, Endpoint& self, std::uint32_t index);
  void begin_round(std::uint32_t size, bool measured);
  [[nodiscard]] std::uint32_t warm_up_per_qp() const;
  void await_last_writes(Endpoint& self) const;
  [[nodiscard]] std::uint64_t lost_on_way(const Endpoint& from, const Endpoint& to) const;
  void end_round();
  [[nodiscard]] std::uint64_t messages_per_round() const;
  [[nodiscard]] sim::Cycle start_cycle() const;

  FlowSpec spec_;
  std::size_t rounds_ = spec_.message_sizes().size();
  Endpoint client_;
  Endpoint server_;
  Round round_;
  FlowRecovery recovery_{client_, server_};
  Progress before_fault_;  // which is not taken back
  Barrier& all_connected_;
  Barrier& start_gate_;
  Barrier exchange_;  // of the two ends' first workers
  Barrier step_;      // of all workers, as is the next
  Barrier done_;
  std::vector<Thread*> threads_;
  std::size_t threads_finished_ = 0;
  std::vector<SizeResult> results_;
};

}  // namespace rnicsim::testbench
