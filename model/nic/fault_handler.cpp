#include "model/nic/fault_handler.h"

#include <algorithm>

#include "model/cache/ecc.h"

namespace rnicsim {
namespace {

/// Between two looks at the blocks' idle signals: longer than any hand-over between two blocks.
constexpr sim::Cycle kLookCycles = 256;
constexpr std::uint32_t kWordBits = 64;

std::uint8_t source_named(std::string_view channel) {
  std::uint8_t source = 0;
  while (source < RNIC_SOURCE_OTHER && channel != rnic_source_name(source)) ++source;
  return source;
}

std::uint8_t syndrome_of(pcie::ReadFault cause) {
  if (cause == pcie::ReadFault::kDropped) return RNIC_SYNDROME_COMPLETION_TIMEOUT;
  return cause == pcie::ReadFault::kPoisoned ? RNIC_SYNDROME_POISONED_TLP
                                             : RNIC_SYNDROME_UNSUPPORTED_REQUEST;
}

}  // namespace

FaultHandler::FaultHandler(Ports ports)
    : Engine(ports.control, ports.control.clock(), sim::Phase::kControl),
      ports_(std::move(ports)),
      random_(block().random("upsets")),
      stops_(block(), "fatal_errors", "errors that stopped the datapath"),
      resets_(block(), "resets", "function-level resets of the whole device"),
      corrected_(block(), "ecc_corrected", "wrong bits in the caches that their code mended") {
  ports_.pcie.on_read_error().listen([this](const pcie::ReadError& error) { note(error); });
  ports_.receive.on_qp_reset.listen([this](std::uint32_t qpn) { qps_ = std::max(qps_, qpn + 1); });
  ports_.control.errors().on_fatal.listen([this] {
    ++stops_;
    start(Job::kStop);
  });
  ports_.pcie.on_reset().listen([this] {
    ++resets_;
    ports_.control.begin_reset();
    start(Job::kReset);
  });
}

// Without a context, the NIC cannot even tell whose work has failed.
void FaultHandler::note(const pcie::ReadError& error) {
  const std::uint8_t source = source_named(error.channel);
  ports_.control.errors().post(
      {syndrome_of(error.cause), source, source <= RNIC_SOURCE_SRQ_CACHE, error.address});
}

void FaultHandler::upset(std::uint8_t source, unsigned bits, std::function<void()> found) {
  if (!upsets_.contains(source)) {
    ports_.caches.at(source)->on_access().listen([this, source](const CacheAccess& access) {
      if (access.kind == CacheAccess::Kind::kLookup && access.outcome == CacheAccess::Outcome::kHit)
        check_line(source, access.key);
    });
  }
  upsets_[source].push({bits, std::move(found)});
}

// A word that nothing has upset passes, so check bits are worked out only for one that is.
void FaultHandler::check_line(std::uint8_t source, const CacheKey& key) {
  if (upsets_[source].empty()) return;
  const Upset upset = upsets_[source].pop();
  std::vector<std::uint64_t>& words = ports_.caches.at(source)->core().find(key)->words;
  std::uint64_t& word = words[random_.below(static_cast<std::uint32_t>(words.size()))];
  const std::uint8_t check_bits = ecc_check_bits(word);
  const std::uint32_t first = random_.below(kWordBits);
  for (unsigned bit = 0; bit < upset.bits; ++bit) word ^= 1ULL << ((first + bit) % kWordBits);

  const bool lost = ecc_read(word, check_bits) == EccVerdict::kUncorrectable;
  if (lost) {
    std::ranges::fill(words, 0);  // as after a failed read, which every user copes with
  } else {
    ++corrected_;
  }
  const std::uint8_t syndrome =
      lost ? RNIC_SYNDROME_ECC_UNCORRECTABLE : RNIC_SYNDROME_ECC_CORRECTED;
  ports_.control.errors().post({syndrome, source, lost, key.index});
  upset.found();
}

void FaultHandler::start(Job job) {
  ports_.pcie.hold_dma(true);
  job_ = std::max(job_, job);
  wake_next();
}

sim::Task<> FaultHandler::run() {
  for (;;) {
    co_await until(nullptr, [this] { return job_ != Job::kNone; });
    const bool resets = std::exchange(job_, Job::kNone) == Job::kReset;
    while (resets && !ports_.control.windows_idle()) co_await cycles(kLookCycles);
    co_await clear_qps();
    if (resets) co_await drain();
    if (resets && job_ == Job::kNone) finish_reset();
  }
}

// As DESTROY_QP does, so engines, timers and the scheduler let go of each in their usual way.
sim::Task<> FaultHandler::clear_qps() {
  for (std::uint32_t qpn = 0; qpn < qps_; ++qpn) {
    const std::uint16_t function = ports_.scheduler.function_of(qpn);
    ports_.caches[RNIC_SOURCE_QP_CACHE]->acquire(line_, function, qpn);
    co_await finish("a QP context to clear", line_.ready());
    line_.ready().take_failure();  // it was not on chip
    line_.modify<rnic_qp_context>() = {};
    ports_.receive.qp_changed(function, qpn, line_.read<rnic_qp_context>());
    line_.release();
  }
}

sim::Task<> FaultHandler::drain() {
  for (unsigned idle_looks = 0; idle_looks < 2;) {
    co_await cycles(kLookCycles);
    idle_looks = idle() ? idle_looks + 1 : 0;
  }
  co_await take("room in the DMA queue", ports_.writes.slots(), 1);
  ports_.writes.submit({pcie::DmaRequest::Kind::kFence, 0, 0, {}, &fenced_});
  co_await finish("the last writes to be dropped", fenced_);
}

// Frames may go on arriving, so of the receiver only the engines count.
bool FaultHandler::idle() const {
  sim::Report busy;
  for (const sim::Block* one : ports_.datapath) one->inspect(busy);
  for (const ReceiveEngine& engine : ports_.receive.engines()) engine.report(busy);
  for (std::size_t source = 0; source < kCaches; ++source) {
    if (source != RNIC_SOURCE_QP_CACHE) ports_.caches[source]->inspect(busy);
  }
  return busy.lines().empty();
}

// The QP cache keeps its lines, which are all zero by now, as is new context memory.
void FaultHandler::finish_reset() {
  for (std::size_t source = 0; source < kCaches; ++source) {
    if (source != RNIC_SOURCE_QP_CACHE) ports_.caches[source]->clear();
    ports_.caches[source]->set_table(0, 0);
  }
  ports_.transmit_queue.read_failures().clear();
  ports_.pcie.hold_dma(false);
  ports_.control.end_reset();
}

}  // namespace rnicsim
