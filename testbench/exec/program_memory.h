#pragma once

#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace rnicsim::exec {

/// The memory of another process, for DMA.
///
/// A system call for each TLP would be too slow, so reads are fetched ahead and writes are held
/// back. Nobody can tell, because the process is stopped, and settle() comes before it runs again.
class ProgramMemory {
 public:
  explicit ProgramMemory(int pid) : pid_(pid) {}

  /// Nothing is fetched from `limit` on. What is not mapped reads as zeros, and ignores writes.
  void dma_read(std::uint64_t address, std::span<std::uint8_t> out, std::uint64_t limit);
  void dma_write(std::uint64_t address, std::span<const std::uint8_t> bytes);
  /// Stores what was written, and forgets what was fetched.
  void settle();
  /// The process has gone, or has another image: from now on nothing is mapped.
  void close();

  bool read(std::uint64_t address, std::span<std::uint8_t> out);
  bool write(std::uint64_t address, std::span<const std::uint8_t> bytes);
  [[nodiscard]] bool is_mapped(std::uint64_t address, std::uint64_t bytes, bool writable) const;

 private:
  struct Line {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    bool valid = false;
    std::vector<std::uint8_t> bytes;
  };

  Line& fetch(std::uint64_t address, std::uint64_t bytes, std::uint64_t limit);
  void flush();

  int pid_;
  bool closed_ = false;
  bool fetched_ = false;
  std::array<Line, 16> lines_;
  std::size_t latest_ = 0;
  std::size_t oldest_ = 0;
  std::vector<std::uint8_t> written_;
  std::vector<iovec> places_;  // of those bytes, in the order of their writing
};

}  // namespace rnicsim::exec
