#include "testbench/exec/program_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>

namespace rnicsim::exec {
namespace {

constexpr std::uint64_t kPageBytes = 4096;
constexpr std::uint64_t kStreamBytes = 32U << 10U;
constexpr std::size_t kMostWrittenBytes = 128U << 10U;
constexpr std::size_t kMostPlaces = 512;

iovec place(std::uint64_t address, std::size_t bytes) {
  return {std::bit_cast<void*>(address), bytes};
}
iovec place(std::span<const std::uint8_t> bytes) {
  return place(reinterpret_cast<std::uint64_t>(bytes.data()), bytes.size());
}
std::uint64_t end_of(const iovec& range) {
  return reinterpret_cast<std::uint64_t>(range.iov_base) + range.iov_len;
}

}  // namespace

void ProgramMemory::dma_read(std::uint64_t address, std::span<std::uint8_t> out,
                             std::uint64_t limit) {
  const auto holds = [&](const Line& line) {
    return line.valid && line.begin <= address && address + out.size() <= line.end;
  };
  if (!holds(lines_[latest_])) {
    Line* line = std::ranges::find_if(lines_, holds);
    if (line == lines_.end()) line = &fetch(address, out.size(), limit);
    latest_ = line - lines_.data();
  }
  const Line& line = lines_[latest_];
  std::copy_n(line.bytes.data() + (address - line.begin), out.size(), out.data());
}

// The rest of the page, or much more if the read carries on from an earlier one.
ProgramMemory::Line& ProgramMemory::fetch(std::uint64_t address, std::uint64_t bytes,
                                          std::uint64_t limit) {
  flush();
  Line* line = std::ranges::find_if(
      lines_, [&](const Line& old) { return old.begin < address && address <= old.end; });
  const std::uint64_t reach = line != lines_.end() ? kStreamBytes : kPageBytes;
  if (line == lines_.end()) line = &lines_[oldest_++ % lines_.size()];
  line->begin = address;
  line->end = std::max(address + bytes, std::min(limit, address - address % kPageBytes + reach));
  line->valid = fetched_ = true;

  const std::size_t size = line->end - address;
  if (line->bytes.size() < size) line->bytes.resize(size);
  const iovec here{line->bytes.data(), size};
  const iovec there = place(address, size);
  const ssize_t got =
      closed_ ? 0 : std::max<ssize_t>(process_vm_readv(pid_, &here, 1, &there, 1, 0), 0);
  std::memset(line->bytes.data() + got, 0, size - got);
  return *line;
}

void ProgramMemory::dma_write(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  if (closed_) return;
  if (fetched_) {
    for (Line& line : lines_) {
      if (address < line.end && line.begin < address + bytes.size()) line.valid = false;
    }
  }
  if (written_.size() >= kMostWrittenBytes || places_.size() == kMostPlaces) flush();
  written_.insert(written_.end(), bytes.data(), bytes.data() + bytes.size());
  if (!places_.empty() && end_of(places_.back()) == address) {
    places_.back().iov_len += bytes.size();
  } else {
    places_.push_back(place(address, bytes.size()));
  }
}

void ProgramMemory::flush() {
  std::span<const std::uint8_t> bytes = written_;
  for (std::span<const iovec> left = places_; !left.empty();) {
    const iovec here = place(bytes);
    ssize_t stored = process_vm_writev(pid_, &here, 1, left.data(), left.size(), 0);
    // The call stops at a place that is not mapped, which is skipped as well.
    do {
      stored -= static_cast<ssize_t>(left.front().iov_len);
      bytes = bytes.subspan(left.front().iov_len);
      left = left.subspan(1);
    } while (stored >= 0 && !left.empty());
  }
  written_.clear();
  places_.clear();
}

void ProgramMemory::settle() {
  if (!places_.empty()) flush();
  if (!fetched_) return;
  for (Line& line : lines_) line.valid = false;
  fetched_ = false;
}

void ProgramMemory::close() {
  *this = ProgramMemory(pid_);
  closed_ = true;
}

bool ProgramMemory::read(std::uint64_t address, std::span<std::uint8_t> out) {
  flush();
  const iovec here = place(out);
  const iovec there = place(address, out.size());
  return !closed_ && process_vm_readv(pid_, &here, 1, &there, 1, 0) == std::ssize(out);
}

bool ProgramMemory::write(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  settle();
  const iovec here = place(bytes);
  const iovec there = place(address, bytes.size());
  return !closed_ && process_vm_writev(pid_, &here, 1, &there, 1, 0) == std::ssize(bytes);
}

bool ProgramMemory::is_mapped(std::uint64_t address, std::uint64_t bytes, bool writable) const {
  const std::uint64_t wanted_end = address + bytes;
  if (closed_ || wanted_end < address) return false;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid_));
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  char dash = 0;
  std::string access;
  while (address < wanted_end && maps >> std::hex >> begin >> dash >> end >> access) {
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    if (end <= address) continue;
    if (begin > address || !access.starts_with(writable ? "rw" : "r")) return false;
    address = end;
  }
  return address >= wanted_end;
}

}  // namespace rnicsim::exec
