// Memory regions and windows.
#include <utility>

#include "testbench/driver/device_state.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kPagesPerLine = 8;  // the NIC reads a page list in whole lines
constexpr std::uint64_t kSmallPage = 4096;

std::uint32_t index_of(std::uint32_t key) { return key >> 8U; }

bool starts_alike(const Buffer& buffer) {
  return (reinterpret_cast<std::uintptr_t>(buffer.data) - buffer.address) % kSmallPage == 0;
}

/// What binding and registration have in common.
KeyChange renew(KeyChange::Kind kind, std::uint32_t& key, std::uint32_t access) {
  require((access & ~kAccessAll) == 0, "a key change has unknown access flags");
  const std::uint32_t old = std::exchange(key, next_key(key));
  return {.kind = kind,
          .key = old,
          .new_variant = static_cast<std::uint8_t>(key),
          .access = static_cast<std::uint8_t>(access & ~kAccessBind)};
}

}  // namespace

Device::State::PageList::PageList(Platform& platform, const PinnedPages& pages)
    : platform_(platform),
      handle_(pages.handle),
      list_(platform,
            (pages.addresses.size() / kPagesPerLine + 1) * kPagesPerLine * sizeof(std::uint64_t)) {
  std::uint8_t* out = list_.data;
  for (const std::uint64_t page : pages.addresses) {
    protocol::store_le64(out, page);
    out += sizeof page;
  }
}

Mr Device::reg_mr(Pd pd, const Buffer& buffer, std::uint32_t access) {
  return rereg_mr({}, pd, buffer, access);
}

// No region has the key 0, which here asks for a new one.
Mr Device::rereg_mr(const Mr& mr, Pd pd, const Buffer& buffer, std::uint32_t access) {
  require((access & ~kAccessAll) == 0, "reg_mr: unknown access flags");
  require(buffer.data != nullptr, "reg_mr: the buffer is null");
  require(starts_alike(buffer),
          "reg_mr: the bytes and their address are at different offsets in a page");
  const PinnedPages pages = state_->platform.pin(buffer);
  auto list = std::make_unique<State::PageList>(state_->platform, pages);
  rnic_create_key_in region{.opcode = RNIC_OP_CREATE_KEY,
                            .pd = pd.number,
                            .start = buffer.address,
                            .length = buffer.bytes,
                            .page_list = list->address(),
                            .access = static_cast<std::uint8_t>(access),
                            .log_page_bytes = log2_of(pages.page_bytes)};
  std::uint32_t key = mr.key;
  if (key == 0) {
    key = state_->commands.run("reg_mr", region);
  } else {
    region.opcode = RNIC_OP_MODIFY_KEY;
    state_->commands.run("rereg_mr", rnic_modify_key_in{region, key});
  }
  state_->regions[index_of(key)].pages = std::move(list);
  return {key, buffer.address, buffer.bytes};
}

void Device::dereg_mr(const Mr& mr) {
  state_->commands.run("dereg_mr", RNIC_OP_DESTROY_KEY, mr.key);
  state_->regions.erase(index_of(mr.key));
}

FastMr Device::alloc_fast_mr(Pd pd, std::uint32_t max_pages) {
  FastMr mr;
  mr.key = state_->commands.run("alloc_fast_mr", rnic_create_key_in{.opcode = RNIC_OP_CREATE_KEY,
                                                                    .pd = pd.number,
                                                                    .kind = RNIC_KEY_FAST_REGION,
                                                                    .max_pages = max_pages});
  state_->regions[index_of(mr.key)].max_pages = max_pages;
  return mr;
}

void Device::map_fast_mr(FastMr& mr, const Buffer& buffer) {
  const auto found = state_->regions.find(index_of(mr.key));
  require(found != state_->regions.end() && found->second.max_pages != 0,
          "map_fast_mr: the key is not a fast region's");
  require(buffer.data != nullptr, "map_fast_mr: the buffer is null");
  require(starts_alike(buffer),
          "map_fast_mr: the bytes and their address are at different offsets in a page");
  State::Region& region = found->second;
  const PinnedPages pages = state_->platform.pin(buffer);
  auto list = std::make_unique<State::PageList>(state_->platform, pages);
  require(pages.addresses.size() <= region.max_pages,
          "map_fast_mr: the buffer has more pages than the region");
  mr = {{mr.key, buffer.address, buffer.bytes}, list->address(), log2_of(pages.page_bytes)};
  region.pages = std::move(list);
}

Mw Device::alloc_mw(Pd pd, MwType type) {
  const std::uint8_t kind = type == MwType::k1 ? RNIC_KEY_WINDOW_1 : RNIC_KEY_WINDOW_2;
  const rnic_create_key_in input{.opcode = RNIC_OP_CREATE_KEY, .pd = pd.number, .kind = kind};
  return {state_->commands.run("alloc_mw", input), type};
}

void Device::dealloc_mw(const Mw& mw) {
  state_->commands.run("dealloc_mw", RNIC_OP_DESTROY_KEY, mw.key);
}

KeyChange binding(Mw& window, const Mr& region, std::uint64_t address, std::uint64_t length,
                  std::uint32_t access) {
  KeyChange change = renew(KeyChange::Kind::BindWindow, window.key, access);
  change.start = address;
  change.length = length;
  change.parent = region.key;
  change.type_2 = window.type == MwType::k2;
  return change;
}

KeyChange registration(FastMr& region, std::uint32_t access) {
  KeyChange change = renew(KeyChange::Kind::Register, region.key, access);
  change.start = region.address;
  change.length = region.length;
  change.page_list = region.page_list;
  change.log_page_bytes = region.log_page_bytes;
  return change;
}

}  // namespace rnicsim::testbench
