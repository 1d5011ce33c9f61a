#include "testbench/workloads/connection.h"

#include "model/sim/error.h"
#include "testbench/workloads/traffic_worker.h"
#include "testbench/workloads/worker.h"

namespace rnicsim::testbench {
namespace {

/// After a fault, a flow that is scheduled() starts from its first request.
class TrafficRuns {
 public:
  TrafficRuns(Endpoint& self, const Endpoint& peer, Round& round, std::uint32_t index)
      : make_([&self, &peer, &round, index] {
          return std::make_unique<TrafficWorker>(self, peer, round, index);
        }) {}

  void begin() { worker_ = make_(); }
  void save() const {}
  void resume() { begin(); }
  void prepare() { worker_->prepare(); }
  void run() { worker_->run(); }

 private:
  std::function<std::unique_ptr<TrafficWorker>()> make_;
  std::unique_ptr<TrafficWorker> worker_;
};

}  // namespace

Connection::Connection(FlowSpec spec, const FlowContext& context)
    : spec_(std::move(spec)),
      client_(spec_, *context.hosts[spec_.client], true, context.hazards),
      server_(spec_, *context.hosts[spec_.server], false, context.hazards),
      all_connected_(context.all_connected),
      start_gate_(context.start_gate),
      exchange_(client_.host.params().out_of_band_ns),
      step_(client_.host.params().out_of_band_ns),
      done_(client_.host.params().out_of_band_ns) {
  if (spec_.scheduled()) {
    const TrafficLayout layout(spec_, std::max(client_.workers, server_.workers));
    for (Endpoint* end : {&client_, &server_}) end->prepare_traffic(layout);
  } else {
    if (!fetches(spec_.test) || spec_.two_way()) client_.prepare_messages_to(server_);
    if (fetches(spec_.test) || spec_.two_way()) server_.prepare_messages_to(client_);
  }
  all_connected_.add_members(2);
  exchange_.add_members(2);
  step_.add_members(client_.workers + server_.workers);
  done_.add_members(client_.workers + server_.workers);
  spawn(client_, server_);
  spawn(server_, client_);
}

Connection::~Connection() {
  for (Thread* thread : threads_) thread->cancel();
}

void Connection::spawn(Endpoint& self, const Endpoint& peer) {
  for (std::uint32_t index = 0; index < self.workers; ++index) {
    const auto body = [this, &self, &peer, index] {
      try {
        work(self, peer, index);
      } catch (const DriverError& error) {
        const std::string text = self.subject + ": " + error.what();
        if (error.code() == std::errc::not_enough_memory) throw sim::InputError(text);
        throw sim::CheckFailure(text);
      }
    };
    // An end that the NIC serves alone needs no core to itself.
    const std::uint32_t core = self.posts || self.receives ? self.host.next_core() : 0;
    const std::string role = self.is_client ? ".client" : ".server";
    threads_.push_back(&self.host.spawn(spec_.name + role + std::to_string(index), body, core));
  }
}

template <class AnyWorker>
void Connection::run_round(AnyWorker& worker, Endpoint& self, std::uint32_t index,
                           std::uint32_t size, bool measured) {
  Thread& thread = self.host.thread();
  step_.meet(thread, "the flow's other threads", [&] { begin_round(size, measured); });
  worker.begin();
  for (;;) {
    recovery_.attempt(self, [&] { worker.prepare(); });
    step_.meet(thread, "the peer to post its receives");
    recovery_.attempt(self, [&] { worker.run(); });
    step_.meet(thread, "the flow's other threads to finish a size");
    if (index == 0) recovery_.attempt(self, [&] { await_last_writes(self); });
    step_.meet(thread, "the last bytes to arrive", [&] {
      recovery_.take_stock();
      if (measured && !recovery_.broken()) end_round();
    });
    if (!recovery_.broken()) return;
    recover(worker, self, index);
  }
}

template <class AnyWorker>
void Connection::recover(AnyWorker& worker, Endpoint& self, std::uint32_t index) {
  Thread& thread = self.host.thread();
  worker.save();
  step_.meet(thread, "the flow's other threads to stop", [this] { before_fault_ = progress(); });
  if (index == 0) connect(self, self.is_client ? server_ : client_);
  step_.meet(thread, "the flow to connect again", [this] {
    before_fault_ = progress();
    if (spec_.scheduled()) begin_round(0, true);
    recovery_.resume(round_);
  });
  worker.resume();
}

void Connection::work(Endpoint& self, const Endpoint& peer, std::uint32_t index) {
  Thread& thread = self.host.thread();
  recovery_.arm();
  if (index == 0) set_up(self, peer);
  all_connected_.watch(thread, "every flow to connect");
  start_gate_.watch(thread, "an earlier flow to finish");
  thread.sleep_until(start_cycle(), "the flow's start time");

  if (spec_.scheduled()) {
    TrafficRuns worker(self, peer, round_, index);
    run_round(worker, self, index, 0, true);
  } else {
    Worker worker(self, peer, round_, index);
    for (const std::uint32_t size : spec_.message_sizes()) {
      if (spec_.warmup_percent != 0) run_round(worker, self, index, size, false);
      run_round(worker, self, index, size, true);
    }
  }
  done_.meet(thread, "the flow's other threads");
  if (++threads_finished_ == threads_.size()) on_finished();
}

void Connection::set_up(Endpoint& self, const Endpoint& peer) {
  connect(self, peer);
  all_connected_.meet(self.host.thread(), "every flow to connect", [this] { on_all_connected(); });
}

void Connection::connect(Endpoint& self, const Endpoint& peer) {
  Thread& thread = self.host.thread();
  do {
    recovery_.attempt_commands(self, [&] {
      if (recovery_.broken()) self.release();
      self.create();
    });
    exchange_.meet(thread, "the peer's QP numbers and keys", [this] { recovery_.take_stock(); });
    if (recovery_.broken()) continue;
    recovery_.attempt_commands(self, [&] { self.connect(peer); });
    if (!recovery_.armed()) return;
    exchange_.meet(thread, "the peer to connect", [this] {
      recovery_.take_stock();
      if (!recovery_.broken() && all_connected_.openings() == 0) recovery_.note_rebuild(0);
    });
  } while (recovery_.broken());
}

std::uint32_t Connection::warm_up_per_qp() const {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(
      sim::ceil_div<std::uint64_t>(std::uint64_t{spec_.messages_per_qp()} * spec_.warmup_percent,
                                   100),
      1U << 31U));
}

void Connection::begin_round(std::uint32_t size, bool measured) {
  const unsigned directions = spec_.bidirectional ? 2 : 1;
  if (client_.hazards.out_of_order && spec_.reliable()) {
    for (Endpoint* end : {&client_, &server_}) {
      if (end->verifier) end->verifier->allow_any_order();
      if (end->traffic) end->traffic->allow_any_order();
    }
  }
  recovery_.time_arrivals();
  if (spec_.scheduled()) {
    round_.latency = {};
    round_.window = MeasuredWindow(spec_.scheduled_warm_up() * directions,
                                   measures_steady_state(spec_), {&on_warm, &on_cooling});
    return;
  }
  const std::uint32_t messages = measured ? spec_.messages_per_qp() : warm_up_per_qp();
  round_ = {MessageLayout(spec_, size),
            RateMeter(std::uint64_t{messages} * spec_.qps * directions),
            {},
            messages};
  if (measured) on_warm();
  round_.lossy = !spec_.reliable() && client_.hazards.lossy &&
                 (spec_.client != spec_.server || recovery_.armed());
  for (Endpoint* end : {&client_, &server_}) {
    end->sent = 0;
    end->workers_done = SharedCount();
    if (round_.lossy && end->slot_verifier != nullptr) end->slot_verifier->allow_loss();
    if (end->verifier) end->verifier->expect(round_.layout, spec_.qps, messages);
    if (end->words) end->words->rewind();
  }
}

// A WRITE can be acknowledged before its bytes have crossed the responder's PCIe link.
void Connection::await_last_writes(Endpoint& self) const {
  if (self.words) self.words->check_final(round_.messages);
  while (self.traffic && !self.traffic->complete()) {
    const Buffer& destination = self.traffic->destination();
    self.host.platform().wait_for_write({destination.data, destination.bytes},
                                        "bytes that were acknowledged");
  }
  while (!round_.lossy && self.verifier && !self.verifier->complete()) {
    const std::string what = "bytes that were acknowledged (" + self.verifier->missing() + ")";
    self.host.platform().wait_for_write({self.destination.data, self.destination.bytes},
                                        what.c_str());
  }
}

std::uint64_t Connection::lost_on_way(const Endpoint& from, const Endpoint& to) const {
  if (!round_.lossy || !to.verifier) return 0;
  to.host.catch_up_dma();
  std::uint64_t arrived = 0;
  for (std::uint32_t qp = 0; qp < spec_.qps; ++qp) arrived += to.verifier->arrived(qp);
  return from.sent - std::min(from.sent, arrived);
}

void Connection::end_round() {
  if (spec_.scheduled()) {
    results_.push_back(round_.window.result());
    results_.back().latency_us = round_.latency.summary(1);
    return on_result(results_.back());
  }
  const RateMeter& rate = round_.rate;
  const double bits = 8.0 * round_.layout.size();
  const bool ping_pong = is_latency(spec_.test) && spec_.two_way();
  results_.push_back({.bytes = round_.layout.size(),
                      .messages = rate.messages(),
                      .gbps = bits * rate.average_per_ns(),
                      .peak_gbps = bits * rate.peak_per_ns(),
                      .mpps = 1000 * rate.average_per_ns(),
                      .latency_us = round_.latency.summary(ping_pong ? 2 : 1),
                      .start = rate.start() * sim::kNanosecond,
                      .end = rate.end() * sim::kNanosecond,
                      .lost = lost_on_way(client_, server_) + lost_on_way(server_, client_)});
  on_result(results_.back());
}

std::uint64_t Connection::messages_per_round() const {
  const std::uint64_t one_way =
      spec_.scheduled() ? spec_.scheduled_messages()
                        : (std::uint64_t{spec_.messages_per_qp()} + warm_up_per_qp()) * spec_.qps;
  return one_way * (spec_.bidirectional ? 2 : 1);
}

sim::Cycle Connection::start_cycle() const {
  return start_gate_.opened_at() + sim::ceil_div(spec_.start, sim::kNanosecond);
}

bool Connection::waiting_to_start() const {
  return start_gate_.openings() != 0 && client_.host.now() <= start_cycle();
}

Progress Connection::progress() const {
  Progress progress;
  progress.messages_done = client_.completed + (spec_.bidirectional ? server_.completed : 0);
  progress.messages_expected = messages_per_round() * rounds_;
  progress.activity = step_.openings();
  for (const Endpoint* end : {&client_, &server_}) {
    end->host.catch_up_dma();
    if (end->traffic) progress.bytes_verified += end->traffic->bytes_verified();
    if (end->verifier) progress.bytes_verified += end->verifier->bytes_verified();
    progress.activity += end->set_up_steps + end->completed;
  }
  progress.activity += progress.bytes_verified;
  progress.messages_done = std::max(progress.messages_done, before_fault_.messages_done);
  progress.bytes_verified = std::max(progress.bytes_verified, before_fault_.bytes_verified);
  return progress;
}

}  // namespace rnicsim::testbench
