// The signals that this library keeps for itself, and the program's view of them.
#pragma once

#include "testbench/preload/kernel.h"

namespace rnicsim::preload {

inline constexpr int kTickSignal = 64;
/// A program cannot block these, and its handlers for them get only what is not meant for us.
inline constexpr SignalSet kOwnSignals =
    signal_bit(SIGSYS) | signal_bit(SIGSEGV) | signal_bit(SIGTRAP) | signal_bit(kTickSignal);

void install_signal_handlers();

/// The first pending signal that `mask` lets through and that has an effect, or 0.
int due_signal(SignalSet mask);
bool restarts_system_calls(int signal);

long set_signal_action(const SystemCall& call);
long change_signal_mask(const SystemCall& call);
long set_signal_stack(const SystemCall& call);

}  // namespace rnicsim::preload
