// The way to the real kernel. Any other system call of an attached thread traps, so the signal
// handlers of this library must not use the C library for them.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <type_traits>

extern "C" {
long rnicsim_system_call(long number, const long* arguments);
/// The child calls `start` with its stack pointer.
long rnicsim_clone(long flags, void* stack, long parent_tid, long child_tid, long tls,
                   void (*start)(void*));
void rnicsim_signal_return();
[[noreturn]] void rnicsim_resume(ucontext_t* context);
}

namespace rnicsim::preload {

template <class T>
long word(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

template <class T>
T* pointer(long address) {
  return std::bit_cast<T*>(address);
}

/// Returns minus the error number on failure.
template <class... Arguments>
long kernel(long number, Arguments... arguments) {
  const std::array<long, 6> words{word(arguments)...};
  return rnicsim_system_call(number, words.data());
}

/// From now on the thread's other system calls raise SIGSYS. False if the kernel cannot do that.
bool trap_system_calls();

using SignalSet = std::uint64_t;
inline constexpr SignalSet kAllSignals = ~SignalSet{0};
constexpr SignalSet signal_bit(int number) { return SignalSet{1} << (number - 1); }
inline SignalSet& mask_of(ucontext_t& context) { return context.uc_sigmask.__val[0]; }

/// Returns the mask that it replaces.
inline SignalSet set_signal_mask(SignalSet mask) {
  SignalSet before = 0;
  kernel(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
  return before;
}

/// A system call that has trapped. All signals are blocked while it is served.
struct SystemCall {
  long number;
  std::array<long, 6> arguments;
  ucontext_t& context;

  template <class T>
  [[nodiscard]] T* at(std::size_t index) const {
    return pointer<T>(arguments[index]);
  }
  [[nodiscard]] int integer(std::size_t index) const { return static_cast<int>(arguments[index]); }
  /// Lets the kernel do it.
  [[nodiscard]] long pass() const { return rnicsim_system_call(number, arguments.data()); }
  /// The same with one argument changed.
  template <class T>
  [[nodiscard]] long pass_with(std::size_t index, T value) const {
    SystemCall changed = *this;
    changed.arguments[index] = word(value);
    return changed.pass();
  }
};

}  // namespace rnicsim::preload
