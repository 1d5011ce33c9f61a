#include "pcie/urgent_sender.h"

namespace rnicsim::pcie {

// It runs late, to see what the endpoint has done to the MSI-X table in the same cycle.
UrgentSender::UrgentSender(sim::Block& engine, DmaJobs& jobs, const ConfigSpace& config,
                           MsixTable& msix, const VirtualFunctions& vfs, sim::Counter& refused)
    : Process(engine, engine.clock(), sim::Phase::kLate),
      jobs_(jobs),
      channel_(jobs.add_channel("urgent", kDepth)),
      config_(config),
      msix_(msix),
      vfs_(vfs),
      refused_(refused),
      interrupts_(engine, "interrupts", "MSI-X messages sent"),
      masked_(engine, "masked_interrupts", "interrupts left pending behind a mask") {}

void UrgentSender::step() {
  while (true) {
    const std::optional<Vector> released = check_pending_ ? find_released() : std::nullopt;
    check_pending_ = released.has_value();
    const bool answer = answers_.peek() != nullptr;
    const DmaRequest* raised = next_to_signal();
    if (!answer && !released && raised == nullptr && !in_line_) return;
    in_line_ = !channel_.slots().take(*this, 1);
    if (in_line_) return;

    if (answer) {
      jobs_.submit_answer(answers_.pop());
    } else if (released) {
      send_message(released->function, released->number, nullptr);
    } else if (raised != nullptr) {
      send_message(raised->function, static_cast<std::uint32_t>(raised->address), raised->done);
      finish(true);
    } else {
      channel_.slots().give(1, now() + 1);
    }
  }
}

std::optional<UrgentSender::Vector> UrgentSender::find_released() const {
  for (std::uint16_t function = 0; function <= vfs_.enabled(); ++function) {
    const MsixTable& table = function == 0 ? msix_ : vfs_.find(function)->msix;
    if (const auto vector = table.released()) return Vector{function, *vector};
  }
  return std::nullopt;
}

MsixTable& UrgentSender::table_of(std::uint16_t function) {
  VirtualFunctions::Function* vf = vfs_.find(function);
  return vf != nullptr ? vf->msix : msix_;
}

bool UrgentSender::may_interrupt(std::uint16_t function) const {
  const VirtualFunctions::Function* vf = vfs_.find(function);
  return config_.bus_master() && vfs_.may_master(function) &&
         (vf != nullptr ? vf->config : config_).msix_enabled();
}

// Ends the interrupts that need no message, up to the first that does.
const DmaRequest* UrgentSender::next_to_signal() {
  while (const DmaRequest* interrupt = raised_.peek()) {
    const auto vector = static_cast<std::uint32_t>(interrupt->address);
    const bool ok = interrupt->address < kMsixVectors && may_interrupt(interrupt->function);
    MsixTable& table = table_of(interrupt->function);
    if (ok && !table.masked(vector)) return interrupt;
    if (ok) table.set_pending(vector, true);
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
  MsixTable& table = table_of(function);
  sim::Slice data = block().buffers().slice(kWordBytes);
  protocol::store_le32(data.data(), table.data(vector));
  channel_.submit(
      {DmaRequest::Kind::kWrite, function, table.address(vector), std::move(data), done});
  table.set_pending(vector, false);
  ++interrupts_;
}

}  // namespace rnicsim::pcie
