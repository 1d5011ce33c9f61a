#include "pcie/urgent_sender.h"

namespace rnicsim::pcie {

// It runs late, to see what the endpoint has done to the MSI-X table in the same cycle.
UrgentSender::UrgentSender(sim::Block& engine, DmaJobs& jobs, const ConfigSpace& config,
                           MsixTable& msix, sim::Counter& refused)
    : Process(engine, engine.clock(), sim::Phase::kLate),
      jobs_(jobs),
      channel_(jobs.add_channel("urgent", kDepth)),
      config_(config),
      msix_(msix),
      refused_(refused),
      interrupts_(engine, "interrupts", "MSI-X messages sent"),
      masked_(engine, "masked_interrupts", "interrupts left pending behind a mask") {}

void UrgentSender::step() {
  while (true) {
    const std::optional<std::uint32_t> released = check_pending_ ? msix_.released() : std::nullopt;
    check_pending_ = released.has_value();
    const bool answer = answers_.peek() != nullptr;
    const DmaRequest* raised = next_to_signal();
    if (!answer && !released && raised == nullptr && !in_line_) return;
    in_line_ = !channel_.slots().take(*this, 1);
    if (in_line_) return;

    if (answer) {
      jobs_.submit_answer(answers_.pop());
    } else if (released) {
      send_message(0, *released, nullptr);
    } else if (raised != nullptr) {
      send_message(raised->function, static_cast<std::uint32_t>(raised->address), raised->done);
      finish(true);
    } else {
      channel_.slots().give(1, now() + 1);
    }
  }
}

// Ends the interrupts that need no message, up to the first that does.
const DmaRequest* UrgentSender::next_to_signal() {
  while (const DmaRequest* interrupt = raised_.peek()) {
    const auto vector = static_cast<std::uint32_t>(interrupt->address);
    const bool ok =
        interrupt->address < kMsixVectors && config_.msix_enabled() && config_.bus_master();
    if (ok && !msix_.masked(vector)) return interrupt;
    if (ok) msix_.set_pending(vector, true);
    ++(ok ? masked_ : refused_);
    finish(ok);
  }
  return nullptr;
}

void UrgentSender::finish(bool ok) {
  if (sim::Countdown* done = raised_.pop().done) done->finish(now() + 1, ok);
}

void UrgentSender::send_message(std::uint16_t function, std::uint32_t vector,
                                sim::Countdown* done) {
  sim::Slice data = block().buffers().slice(kWordBytes);
  protocol::store_le32(data.data(), msix_.data(vector));
  channel_.submit(
      {DmaRequest::Kind::kWrite, function, msix_.address(vector), std::move(data), done});
  msix_.set_pending(vector, false);
  ++interrupts_;
}

}  // namespace rnicsim::pcie
