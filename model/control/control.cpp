#include "model/control/control.h"

#include <bit>
#include <utility>

#include "model/control/native_processor.h"
#include "model/firmware/firmware.h"
#include "pcie/address_map.h"
#include "rnic_registers.h"

namespace rnicsim {
namespace {

using Side = RegisterFile::Side;

static_assert(RNIC_REGISTER_SPACE_BYTES == pcie::kRegisterBytes);

bool host_sees(std::uint32_t offset) {
  const RegisterInfo* info = RegisterFile::find(offset);
  return info != nullptr && info->host.read != 0;
}

}  // namespace

Control::Control(const sc_core::sc_module_name& name, sim::Clock& clock,
                 const ControlParams& params, const ControlPorts& ports)
    : Block(name, clock, sim::Phase::kControl),
      completion_(ports.completion),
      functions_(registers_, completion_.event_queues()),
      port_window_(registers_, ports.set_port_mac),
      dma_window_(*this, registers_, ports.dma),
      context_window_(
          *this, registers_,
          {&ports.qp_cache, &ports.read_cache, &ports.cq_cache, &ports.key_cache, &ports.srq_cache},
          ports.qp_observer),
      processor_(std::make_unique<NativeProcessor>(*this, params)) {
  registers_[RNIC_CORE_KHZ] = static_cast<std::uint32_t>((clock.hertz() + 500) / 1000);
  registers_[RNIC_CORE_UAR_PAGES] = pcie::kDoorbellPages;
  registers_[RNIC_CORE_VECTORS] = pcie::kMsixVectors;
  wake_next();  // for the reset event
}

Control::~Control() = default;

void Control::connect(VirtualPorts& ports) {
  functions_.connect(ports);
  port_window_.connect(ports);
}

void Control::reset_virtual_function(std::uint16_t function) {
  functions_.begin_reset(function);
  wake_next();
}

std::uint32_t Control::read(std::uint16_t function, std::uint32_t offset) {
  if (function == kFunction && offset == RNIC_HEALTH_COUNTER) {
    registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_HEALTH_POLL;
    wake_next();
  }
  if (const RegisterFile* own = functions_.bank(function, offset))
    return own->read(Side::kHost, offset);
  if (function <= functions_.vfs() && host_sees(offset)) return read_register(Side::kHost, offset);
  ++unmapped_;
  return 0;
}

void Control::write(std::uint16_t function, std::uint32_t offset, std::uint32_t value) {
  if (function == kFunction && host_sees(offset)) {
    registers_.write(Side::kHost, offset, value);
  } else if (!functions_.host_write(function, offset, value)) {
    ++unmapped_;
    return;
  }
  if (offset == RNIC_INIT_DOORBELL) {
    registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_DOORBELL;
    ++doorbells_;
    on_command();
    functions_.count_doorbell(function);
    wake_next();
  }
}

std::uint32_t Control::read_register(Side side, std::uint32_t offset) {
  switch (offset) {
    case RNIC_TIMER_HIGH:
      return static_cast<std::uint32_t>(now() >> 32U);
    case RNIC_TIMER_LOW:
      return static_cast<std::uint32_t>(now());
    case RNIC_EQ_OVERFLOW:
      return completion_.event_queues().overflowed(selected_function(registers_));
    default:
      return side == Side::kFirmware ? functions_.firmware_read(offset)
                                     : registers_.read(side, offset);
  }
}

std::uint32_t Control::firmware_read(std::uint32_t offset) {
  return read_register(Side::kFirmware, offset);
}

void Control::firmware_write(std::uint32_t offset, std::uint32_t value) {
  if (!functions_.firmware_write(offset, value)) {
    report_mistake(
        {"FUNCTION_SELECT names a VF that the chip does not have; see FUNCTION_VFS", offset});
  }
  bring_up_.written(offset);
}

std::uint32_t Control::firmware_peek(std::uint32_t offset) {
  return read_register(Side::kFirmware, offset);
}

void Control::set_processor(std::unique_ptr<Processor> processor) {
  processor_ = std::move(processor);
}

void Control::reset_processor() {
  processor_->reset();
  halted_ = false;
  busy_until_ = 0;
  registers_[RNIC_CORE_EVENTS] = RNIC_CORE_EVENTS_RESET;
  wake_next();
}

void Control::report_mistake(const Mistake& mistake) {
  on_mistake(mistake);
  processor_->note(mistake);
}

void Control::step() {
  follow_link();
  errors_.advance();
  if (now() >= busy_until_) {
    bring_up_.advance();
    functions_.advance();
    port_window_.advance();
    if (registers_.take(RNIC_EQ_CONTROL, RNIC_EQ_CONTROL_LOAD)) load_eq();
    // A driver clears a QP's CQEs away after it has reset the QP, so none may follow the reply.
    if (context_window_.advance()) completions_owed_ = completion_.posted();
    if (!dma_window_jammed_ && completion_.has_delivered(completions_owed_, *this))
      dma_window_.advance();
    if (!halted_) run_firmware();
  }
  if (now() < busy_until_) wake_at(busy_until_);
}

void Control::run_firmware() {
  busy_until_ = processor_->run(now());
  if (busy_until_ == now()) return;
  ++firmware_runs_;
  firmware_cycles_ += busy_until_ - now();
}

void Control::follow_link() {
  while (link_changes_.peek() != nullptr) {
    const bool up = link_changes_.pop();
    const std::uint32_t status = up ? RNIC_PORT_STATUS_UP : 0;
    if (std::exchange(registers_[RNIC_PORT_STATUS], status) != status) bring_up_.link_changed(up);
  }
}

void Control::load_eq() {
  const std::uint32_t control = registers_[RNIC_EQ_CONTROL];
  const std::uint32_t binding = registers_[RNIC_EQ_BINDING];
  rnic_eq_context eq{};
  eq.address =
      std::uint64_t{registers_[RNIC_EQ_ADDRESS_HIGH]} << 32U | registers_[RNIC_EQ_ADDRESS_LOW];
  eq.function = selected_function(registers_);
  eq.uar = RNIC_GET(RNIC_EQ_BINDING_UAR, binding);
  eq.vector = RNIC_GET(RNIC_EQ_BINDING_VECTOR, binding);
  eq.log_entries = RNIC_GET(RNIC_EQ_CONTROL_LOG_ENTRIES, control);
  eq.valid = RNIC_GET(RNIC_EQ_CONTROL_VALID, control);
  eq.asynchronous = RNIC_GET(RNIC_EQ_CONTROL_ASYNCHRONOUS, control);
  eq.armed = 1;
  completion_.event_queues().load(RNIC_GET(RNIC_EQ_CONTROL_NUMBER, control), eq);
}

void Control::report(sim::Report& report) const {
  const std::uint32_t rung = registers_.read(Side::kFirmware, RNIC_INIT_DOORBELL);
  report.has(static_cast<std::uint64_t>(std::popcount(rung)) + functions_.commands_queued(),
             "commands queued");
  processor_->report(report);
}

}  // namespace rnicsim
