#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

#include "model/core/image.h"

namespace rnicsim::core {

/// The ROM and the SRAM, with a note of which bytes of the SRAM hold something.
class Memory {
 public:
  /// `image` must outlive it.
  explicit Memory(const Image& image)
      : rom_(image.rom.data()), sram_(static_cast<std::uint8_t*>(std::calloc(2, kSram.bytes))) {
    if (sram_ == nullptr) throw std::bad_alloc();
    for (const Image::Segment& segment : image.sram) {
      write(segment.address, segment.bytes.data(), segment.bytes.size());
    }
  }

  /// Null unless all the bytes are in one of the two.
  [[nodiscard]] const std::uint8_t* find(std::uint32_t address, std::uint32_t bytes) const {
    if (kRom.holds(address, bytes)) return rom_ + (address - kRom.base);
    return kSram.holds(address, bytes) ? sram(address) : nullptr;
  }

  // These take addresses in the SRAM.
  void write(std::uint32_t address, const void* from, std::size_t bytes) {
    std::memcpy(sram(address), from, bytes);
    std::memset(written(address), 1, bytes);
  }
  void forget(std::uint32_t address, std::uint32_t bytes) {
    std::memset(written(address), 0, bytes);
  }
  /// Whether any byte of a T was written. Compilers load padding along with its neighbours.
  template <class T>
  [[nodiscard]] bool initialised(std::uint32_t address) const {
    T flags;
    std::memcpy(&flags, written(address), sizeof flags);
    return flags != 0;
  }

 private:
  struct Free {
    void operator()(std::uint8_t* bytes) const { std::free(bytes); }
  };

  [[nodiscard]] std::uint8_t* sram(std::uint32_t address) const {
    return sram_.get() + (address - kSram.base);
  }
  [[nodiscard]] std::uint8_t* written(std::uint32_t address) const {
    return sram(address) + kSram.bytes;
  }

  const std::uint8_t* rom_;
  std::unique_ptr<std::uint8_t, Free> sram_;  // by calloc(), so that untouched pages cost nothing
};

}  // namespace rnicsim::core
