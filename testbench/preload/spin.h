// Finds threads that spin on memory, which make no call in which time could pass.
//
// A timer of real time notices a thread that has made no call lately, and steps it instruction by
// instruction. If it goes twice round a loop with the same registers and the same values in memory,
// only someone else can end the loop, and the thread sleeps until that memory changes. Real time
// decides when this is noticed, but never what is simulated.
#pragma once

#include <ucontext.h>

namespace rnicsim::preload {

void start_watching_for_spins();
void stop_watching_for_spins();

void on_tick(ucontext_t& context);
void on_single_step(ucontext_t& context);

}  // namespace rnicsim::preload
