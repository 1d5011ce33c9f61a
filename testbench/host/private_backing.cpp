#include <sys/mman.h>

#include <cstring>
#include <new>

#include "testbench/host/memory.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kPage = 4096;
constexpr std::uint64_t kSlabBytes = 256U << 10U;

std::uint8_t* map_zeroes(std::uint64_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  // With huge pages, touching one byte would cost 2 MiB.
  madvise(data, bytes, MADV_NOHUGEPAGE);
  return static_cast<std::uint8_t*>(data);
}

/// What is smaller than a page is cut from slabs of its own size, so that the rings of idle QPs
/// share pages that nothing touches.
class PrivateBacking final : public MemoryBacking {
 public:
  ~PrivateBacking() override {
    for (std::uint8_t* slab : slabs_) munmap(slab, kSlabBytes);
  }

  std::uint8_t* obtain(std::uint64_t bytes) override {
    if (bytes >= kPage) return map_zeroes(bytes);
    Shelf& shelf = shelves_[bytes];
    if (!shelf.released.empty()) {
      std::uint8_t* data = shelf.released.back();
      shelf.released.pop_back();
      return static_cast<std::uint8_t*>(std::memset(data, 0, bytes));
    }
    if (shelf.left < bytes) shelf = {slabs_.emplace_back(map_zeroes(kSlabBytes)), kSlabBytes};
    return shelf.slab + (shelf.left -= bytes);
  }

  void release(std::uint8_t* data, std::uint64_t bytes) override {
    if (bytes >= kPage) {
      munmap(data, bytes);
    } else {
      shelves_[bytes].released.push_back(data);
    }
  }

 private:
  struct Shelf {
    std::uint8_t* slab = nullptr;
    std::uint64_t left = 0;
    std::vector<std::uint8_t*> released;
  };

  std::map<std::uint64_t, Shelf> shelves_;  // by size, which is a multiple of 64
  std::vector<std::uint8_t*> slabs_;
};

}  // namespace

std::unique_ptr<MemoryBacking> private_backing() { return std::make_unique<PrivateBacking>(); }

}  // namespace rnicsim::testbench
