// The least that carrying real bytes can cost: each packet is copied out of one host's memory,
// checksummed by the sender and by the receiver, and copied into the other's.
// usage: floor PACKETS BYTES
#include <isa-l/crc.h>

#include <cstdint>
#include <cstring>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::uint64_t packets = std::stoull(argv[1]);
  const std::size_t bytes = std::stoull(argv[2]);
  constexpr std::size_t kSlots = 128;  // as many as perftest has in flight

  std::vector<std::uint8_t> source(kSlots * bytes);
  std::iota(source.begin(), source.end(), std::uint8_t{1});
  std::vector<std::uint8_t> wire(bytes);
  std::vector<std::uint8_t> sink(source.size());
  std::uint64_t delivered = 0;
  for (std::uint64_t packet = 0; packet < packets; ++packet) {
    const std::size_t at = packet % kSlots * bytes;
    std::memcpy(wire.data(), &source[at], bytes);
    const std::uint32_t sent = crc32_gzip_refl(0, wire.data(), bytes);
    if (crc32_gzip_refl(0, wire.data(), bytes) != sent) continue;
    std::memcpy(&sink[at], wire.data(), bytes);
    ++delivered;
  }
  std::cout << "{\"packets\": " << delivered << "}\n";
  return packets < kSlots || sink == source ? 0 : 1;
}
