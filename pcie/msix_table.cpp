#include "pcie/msix_table.h"

#include <bit>

namespace rnicsim::pcie {

MsixTable::MsixTable(const ConfigSpace& config) : config_(config) { reset(); }

void MsixTable::reset() {
  table_ = {};
  pending_ = {};
  for (std::uint32_t vector = 0; vector < kMsixVectors; ++vector) {
    write(kMsixTableOffset + vector * kMsixEntryBytes + kMsixEntryControl, kMsixEntryMasked);
  }
}

std::uint32_t MsixTable::read(std::uint32_t offset) const {
  const std::uint32_t table_word = (offset - kMsixTableOffset) / 4;
  const std::uint32_t pending_word = (offset - kMsixPendingOffset) / 4;
  if (table_word < table_.size()) return table_[table_word];
  return pending_word < pending_.size() ? pending_[pending_word] : 0;
}

void MsixTable::write(std::uint32_t offset, std::uint32_t value) {
  const std::uint32_t word = (offset - kMsixTableOffset) / 4;
  if (word >= table_.size()) return;
  if (offset % kMsixEntryBytes == kMsixEntryAddress) value &= ~3U;
  if (offset % kMsixEntryBytes == kMsixEntryControl) value &= kMsixEntryMasked;
  table_[word] = value;
}

void MsixTable::set_pending(std::uint32_t vector, bool pending) {
  const std::uint32_t bit = 1U << (vector % 32);
  std::uint32_t& word = pending_[vector / 32];
  word = pending ? word | bit : word & ~bit;
}

std::optional<std::uint32_t> MsixTable::released() const {
  if (!config_.msix_enabled() || !config_.bus_master()) return std::nullopt;
  for (std::uint32_t word = 0; word < pending_.size(); ++word) {
    for (std::uint32_t bits = pending_[word]; bits != 0; bits &= bits - 1) {
      const std::uint32_t vector = word * 32 + static_cast<std::uint32_t>(std::countr_zero(bits));
      if (!masked(vector)) return vector;
    }
  }
  return std::nullopt;
}

}  // namespace rnicsim::pcie
