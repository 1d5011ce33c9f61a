#pragma once

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace rnicsim::testbench {

/// Asks for huge pages for the heap as it grows. A large fabric visits every host's state in turn,
/// and with small pages spends a sixth of its time on misses in the TLB.
class HugeHeap {
 public:
  static constexpr unsigned kWorthwhileHosts = 4;

  /// The heap then grows in steps, so that advise() mostly comes before a page's first use.
  HugeHeap() { mallopt(M_TOP_PAD, kStepBytes); }

  void advise() {
    char* end = static_cast<char*>(sbrk(0));
    if (end <= advised_) return;
    char* start = advised_ - reinterpret_cast<std::uintptr_t>(advised_) % getpagesize();
    madvise(start, end - start, MADV_HUGEPAGE);  // only a hint
    advised_ = end;
  }

 private:
  static constexpr int kStepBytes = 64 << 20;

  char* advised_ = static_cast<char*>(sbrk(0));
};

}  // namespace rnicsim::testbench
