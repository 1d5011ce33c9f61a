#pragma once

#include <sysc/kernel/sc_event.h>
#include <sysc/kernel/sc_module.h>

#include <exception>

#include "model/sim/wheel.h"

namespace rnicsim::sim {

/// The wheel's one SC_METHOD, and the event that calls it when the next process is due.
class Wheel::KernelLink : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(KernelLink);
  KernelLink(const sc_core::sc_module_name& name, Wheel& wheel);

  [[nodiscard]] Time kernel_time() const;
  void call_at(Time time);
  void run_until(Time end);

 private:
  void on_due();

  Wheel& wheel_;
  sc_core::sc_event due_;
  std::uint64_t ticks_per_ps_;
  Time end_ = kNever;  // of run_until(); kNever when someone else drives the kernel
  std::exception_ptr failure_;
};

}  // namespace rnicsim::sim
