#include "model/sim/kernel_link.h"

#include <sysc/kernel/sc_simcontext.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "model/sim/process.h"

namespace rnicsim::sim {

Wheel::KernelLink::KernelLink(const sc_core::sc_module_name& name, Wheel& wheel)
    : sc_module(name), wheel_(wheel), ticks_per_ps_(sc_core::sc_time(1, sc_core::SC_PS).value()) {
  if (ticks_per_ps_ == 0) {
    throw std::invalid_argument("rnicsim needs a SystemC time resolution of 1 ps or finer");
  }
  SC_METHOD(on_due);
  sensitive << due_;
  dont_initialize();
}

Time Wheel::KernelLink::kernel_time() const {
  return simcontext()->time_stamp().value() / ticks_per_ps_;
}

void Wheel::KernelLink::call_at(Time time) {
  due_.notify(sc_core::sc_time::from_value((time - std::min(time, kernel_time())) * ticks_per_ps_));
}

void Wheel::KernelLink::on_due() {
  const Time now = kernel_time();
  const Time limit = std::min(end_, now + std::min(wheel_.options_.lookahead, kNever - now));
  if (end_ == kNever) {
    const Time next = wheel_.dispatch(limit);
    if (next != kNever) call_at(next);
    return;
  }
  Time next = kNever;
  try {
    next = wheel_.dispatch(limit);
  } catch (...) {
    // The kernel would flatten the exception into a report and refuse to go on.
    failure_ = std::current_exception();
  }
  if (next <= end_ && !wheel_.stopped_) {
    call_at(next);
  } else {
    sc_core::sc_pause();
  }
}

void Wheel::KernelLink::run_until(Time end) {
  const Process* next = wheel_.earliest();
  end_ = std::min(end, kNever - 1);
  wheel_.stopped_ = false;
  if (next != nullptr && next->wake_time_ <= end) {
    call_at(next->wake_time_);
    sc_core::sc_start();
  }
  end_ = kNever;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (!wheel_.stopped_ && !wheel_.idle() && end > wheel_.now_) wheel_.advance_to(end);
}

Kernel::Kernel() {
  setenv("SYSTEMC_DISABLE_COPYRIGHT_MESSAGE", "1", 0);
  sc_core::sc_default_global_context = new sc_core::sc_simcontext;
  sc_core::sc_curr_simcontext = sc_core::sc_default_global_context;
}

Kernel::~Kernel() {
  delete sc_core::sc_curr_simcontext;
  sc_core::sc_curr_simcontext = nullptr;
  sc_core::sc_default_global_context = nullptr;
}

}  // namespace rnicsim::sim
