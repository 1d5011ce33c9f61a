#include "testbench/exec/shared_channel.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include <cstdio>
#include <ctime>
#include <new>

namespace rnicsim::exec {

SharedChannel::SharedChannel(std::uint32_t slots, const std::string& library)
    : file_(checked(memfd_create("rnicsim-exec", MFD_CLOEXEC), "cannot make shared memory")),
      bytes_(sizeof(ChannelHeader) + slots * sizeof(Slot)) {
  checked(ftruncate(file_.get(), static_cast<off_t>(bytes_)), "cannot size shared memory");
  void* data = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  header_ = static_cast<ChannelHeader*>(data);
  header_->format = kChannelFormat;
  checked(getrandom(&header_->run, sizeof header_->run, 0), "cannot name the run");
  header_->run |= 1U;
  library.copy(header_->library.data(), header_->library.size() - 1);
  while (slots != 0) free_.push_back(--slots);
}

SharedChannel::~SharedChannel() { munmap(header_, bytes_); }

std::optional<std::uint32_t> SharedChannel::take_slot() {
  if (free_.empty()) return std::nullopt;
  const std::uint32_t index = free_.back();
  free_.pop_back();
  Slot& slot = header_->slot(index);
  slot.turn = Slot::kSimulator;
  slot.ahead_ns = 0;
  slot.news = 0;
  return index;
}

std::string SharedChannel::setting(std::uint32_t index) const {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), kChannelPattern, getpid(), file_.get(), index);
  return text.data();
}

void SharedChannel::give_turn(Slot& slot) {
  slot.turn.store(Slot::kProgram, std::memory_order_release);
  syscall(SYS_futex, &slot.turn, FUTEX_WAKE, 1);
}

bool SharedChannel::await_turn(Slot& slot) {
  const auto is_ours = [&] { return slot.turn.load(std::memory_order_acquire) != Slot::kProgram; };
  // Longer than the kernel's tick, so that no hardware timer has to be set for it.
  const timespec patience{0, 20'000'000};
  if (!is_ours()) syscall(SYS_futex, &slot.turn, FUTEX_WAIT, Slot::kProgram, &patience);
  return is_ours();
}

}  // namespace rnicsim::exec
