#include <fmt/core.h>

#include <bit>

#include "model/sim/error.h"
#include "testbench/collectives/storage.h"

namespace rnicsim::testbench {
namespace {

void fill(std::span<std::uint8_t> out, sim::Random random) {
  for (std::size_t at = 0; at < out.size(); at += sizeof(std::uint64_t)) {
    protocol::store_le64(&out[at], random.next());
  }
}

}  // namespace

sim::Random Ledger::contents(std::uint64_t block, std::uint32_t version) const {
  return sim::Random(sim::mix(sim::mix(seed_ + block) + version));
}

void Ledger::rewrite(std::uint64_t block, std::span<std::uint8_t> out) {
  fill(out, contents(block, ++versions_[block]));
}

void Ledger::first_contents(std::uint64_t block, std::span<std::uint8_t> out) const {
  fill(out, contents(block, 0));
}

void Ledger::verify(std::uint64_t block, std::span<const std::uint8_t> bytes,
                    const Member& where) const {
  const auto found = versions_.find(block);
  const std::uint32_t version = found == versions_.end() ? 0 : found->second;
  sim::Random wanted = contents(block, version);
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint64_t)) {
    const std::uint64_t difference = protocol::load_le64(&bytes[at]) ^ wanted.next();
    if (difference == 0) continue;
    throw sim::CheckFailure(
        fmt::format("{}: byte {} of block {} is not what it should be after {} writes",
                    where.subject, at + static_cast<unsigned>(std::countr_zero(difference)) / 8,
                    static_cast<std::uint32_t>(block), version));
  }
}

}  // namespace rnicsim::testbench
