#include "model/registers/register_file.h"

#include <bit>

namespace rnicsim {
namespace {

static_assert(std::endian::native == std::endian::little, "bytes() relies on it");

struct Slot {
  const RegisterInfo* info = nullptr;
  std::uint32_t word = 0;  // in the packed storage
};

/// The address decoder, which all register files share.
[[gnu::noinline]] std::vector<Slot> make_decoder() {
  std::vector<Slot> slots;
  std::uint32_t word = 0;
  for (const RegisterInfo& info : register_table()) {
    for (std::uint32_t i = 0; i < info.count; ++i) {
      const std::size_t index = (info.offset + i * info.stride) / 4;
      if (slots.size() <= index) slots.resize(index + 1);
      slots[index] = {&info, word++};
    }
  }
  return slots;
}

[[gnu::always_inline]] inline Slot decode(std::uint64_t offset) {
  static const std::vector<Slot> slots = make_decoder();
  return offset % 4 == 0 && offset / 4 < slots.size() ? slots[offset / 4] : Slot{};
}

const AccessMasks& masks_of(const RegisterInfo& info, RegisterFile::Side side) {
  return side == RegisterFile::Side::kHost ? info.host : info.firmware;
}

}  // namespace

RegisterFile::RegisterFile() {
  for (const RegisterInfo& info : register_table()) {
    words_.insert(words_.end(), info.count, info.reset);
  }
}

const RegisterInfo* RegisterFile::find(std::uint64_t offset) { return decode(offset).info; }

std::uint32_t RegisterFile::read(Side side, std::uint64_t offset) const {
  const Slot slot = decode(offset);
  return slot.info == nullptr ? 0 : words_[slot.word] & masks_of(*slot.info, side).read;
}

void RegisterFile::write(Side side, std::uint64_t offset, std::uint32_t value) {
  const Slot slot = decode(offset);
  if (slot.info == nullptr) return;
  const AccessMasks& masks = masks_of(*slot.info, side);
  std::uint32_t& word = words_[slot.word];
  word &= ~(masks.write | (value & masks.one_clears));
  word |= value & (masks.write | masks.one_sets | masks.self_clearing);
}

std::uint32_t& RegisterFile::operator[](std::uint32_t offset) {
  return words_[decode(offset).word];
}

std::span<std::uint8_t> RegisterFile::bytes(std::uint32_t offset) {
  const Slot slot = decode(offset);
  const std::size_t words = slot.info == nullptr ? 0 : slot.info->count;
  return {reinterpret_cast<std::uint8_t*>(&words_[slot.word]), 4 * words};
}

bool RegisterFile::take(std::uint32_t offset, std::uint32_t bit) {
  std::uint32_t& word = (*this)[offset];
  const bool was_set = (word & bit) != 0;
  word &= ~bit;
  return was_set;
}

}  // namespace rnicsim
