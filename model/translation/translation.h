#pragma once

#include <cstdint>

#include "model/cache/context_cache.h"
#include "model/registers/contexts.h"

namespace rnicsim {

/// Who asks for memory, and what for.
struct Accessor {
  std::uint16_t function = 0;
  std::uint32_t pd = 0;
  std::uint32_t qpn = 0;
  std::uint32_t generation = 0;  // of the QP
  std::uint8_t rights = 0;       // rnic_access bits that the key must give; none for a local read
};

/// Memory keys: the caches of keys and of page lists, and the count of refused accesses.
/// See docs/blocks/translation.md.
class Translation : public sim::Block {
 public:
  static constexpr std::uint32_t kPageEntryBytes = sizeof(std::uint64_t);
  static constexpr std::uint32_t kPageLineBytes = 64;  // to which a page list is aligned

  Translation(const sc_core::sc_module_name& name, sim::Clock& clock, ContextCache& keys,
              ContextCache& pages)
      : Block(name, clock), keys_(keys), pages_(pages) {}

 private:
  friend class MemoryPort;

  ContextCache& keys_;
  ContextCache& pages_;
  sim::Counter bad_key_{*this, "bad_key", "accesses with a key that names no region or window"};
  sim::Counter bad_domain_{*this, "bad_domain", "accesses from another protection domain"};
  sim::Counter bad_rights_{*this, "bad_rights", "accesses that the key does not allow"};
  sim::Counter bad_range_{*this, "bad_range", "accesses that leave their region or window"};
  sim::Counter bad_page_list_{*this, "bad_page_list", "page lists that could not be read"};
  sim::Counter key_changes_{*this, "key_changes", "registrations, bindings and invalidations"};
  sim::Counter bad_key_changes_{*this, "bad_key_changes", "those that were refused"};
};

inline bool is_window(const rnic_key_context& key) {
  return key.kind == RNIC_KEY_WINDOW_1 || key.kind == RNIC_KEY_WINDOW_2;
}
inline bool is_bound_by(const rnic_key_context& window, const Accessor& who) {
  return window.bound_qp == who.qpn && window.registrations == who.generation;
}
inline bool covers(const rnic_key_context& key, std::uint64_t address, std::uint64_t length) {
  const std::uint64_t into = address - key.start;
  return address >= key.start && into <= key.length && length <= key.length - into;
}
/// Differs each time that a region's index stands for other pages.
inline std::uint64_t incarnation(const rnic_key_context& region) {
  return std::uint64_t{region.generation} << 32U | region.registrations;
}

}  // namespace rnicsim
