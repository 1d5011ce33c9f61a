#pragma once

#include <cstdint>
#include <span>

#include "model/cache/cache_core.h"
#include "model/cache/cache_memory.h"

namespace rnicsim {

/// What a user asks of a cache's port.
struct CacheRequest {
  enum class Kind : std::uint8_t { kLookup, kPrefetch, kRelease };

  Kind kind = Kind::kLookup;
  LineHandle* handle = nullptr;  // of a lookup
  CacheLine* line = nullptr;     // of a release; null if the lookup was never served
  CacheKey key;                  // of the line
  LineSource source;
};

/// Something that makes a cache's decisions in place of its core, such as RTL.
class CacheDetour {
 public:
  virtual ~CacheDetour() = default;
  virtual void request(const CacheRequest& /*request*/) {}
  /// A transfer that it gave to the cache's memory() is back.
  virtual void finished(CacheLine& /*line*/) {}
};

/// A set-associative, write-back cache of real entries in host memory, with one port that callers
/// get in the order of their phases. See docs/blocks/cache.md.
class ContextCache : public sim::Block {
 public:
  /// A line holds `params.per_line` entries of `entry_bytes`.
  ContextCache(const sc_core::sc_module_name& name, sim::Clock& clock, const CacheParams& params,
               std::uint32_t entry_bytes, pcie::DmaChannel& dma);

  /// For a cache of one array in host memory: where it is, and how many entries it has.
  void set_table(std::uint64_t address, std::uint32_t entries);
  /// All functions use the one table, which is in the PF's memory: its lines are tagged, read and
  /// written as function 0's.
  void share_table() { function_mask_ = 0; }
  [[nodiscard]] bool in_table(std::uint32_t index) const { return index < table_entries_; }
  /// The line of the table that has this entry.
  [[nodiscard]] LineSource source_of(std::uint32_t index) const;
  [[nodiscard]] std::uint32_t entry_bytes() const { return entry_bytes_; }
  [[nodiscard]] std::uint32_t line_bytes() const { return entry_bytes_ * params_.per_line; }
  [[nodiscard]] const CacheParams& params() const { return params_; }

  /// Looks up an entry of the table. `handle` lets go of what it held; once its ready() is done it
  /// holds the entry, or has a failure if the host refused the read (the line is then all zero).
  void acquire(LineHandle& handle, std::uint16_t function, std::uint32_t index);
  /// The same for a line whose first `bytes` are fetched from `address` if it is absent.
  void acquire(LineHandle& handle, const CacheKey& key, std::uint64_t address, std::uint32_t bytes);

  /// Starts fetching a line that is absent.
  void prefetch(std::uint16_t function, std::uint32_t index);
  void prefetch(const CacheKey& key, std::uint64_t address, std::uint32_t bytes);

  /// Stores a clean line whose contents the caller has just read itself.
  void install(const CacheKey& key, std::span<const std::uint8_t> contents);
  /// Forgets a line without writing it back. Its present users keep what they hold.
  void invalidate(const CacheKey& key);
  /// The same for every line, while nobody holds one.
  void clear();

  /// Whether an entry of the table is on chip. It takes no port cycle and changes nothing.
  [[nodiscard]] bool contains(std::uint16_t function, std::uint32_t index) const {
    return core_.contains(line_of(function, index));
  }
  [[nodiscard]] bool contains(const CacheKey& key) const { return core_.contains(key); }
  /// Fires for every lookup, prefetch, install and invalidation, in the order they are served.
  sim::Probe<const CacheAccess&>& on_access() { return core_.on_access; }

  /// From now on lookups, prefetches and releases go to `detour`, and the cache only moves lines.
  void divert(CacheDetour& detour) { detour_ = &detour; }
  [[nodiscard]] bool diverted() const { return detour_ != nullptr; }
  CacheCore& core() { return core_; }
  CacheMemory& memory() { return memory_; }

 private:
  friend class LineHandle;

  [[nodiscard]] CacheKey line_of(std::uint16_t function, std::uint32_t index) const {
    return {static_cast<std::uint16_t>(function & function_mask_), index >> line_shift_};
  }
  [[nodiscard]] bool can_serve() const;
  bool try_hit(LineHandle& handle, const CacheKey& key);
  void begin_lookup(LineHandle& handle, const CacheKey& key, std::uint32_t offset);
  void let_go(LineHandle& handle);
  void submit(const CacheRequest& request);
  void serve(const CacheRequest& request);
  sim::Cycle use_port();
  void follow_up(sim::Cycle cycle);
  void follow_up_off_port();
  void send_transfers(sim::Cycle cycle);

  void step() override;
  void serve_next();
  void report(sim::Report& report) const override;

  CacheParams params_;
  std::uint32_t entry_bytes_;
  std::uint32_t line_shift_;
  std::uint64_t table_address_ = 0;
  std::uint32_t table_entries_ = 0;
  std::uint16_t function_mask_ = UINT16_MAX;
  sim::Cycle port_free_ = 0;
  sim::Cycle last_sent_ = 0;
  CacheDetour* detour_ = nullptr;
  sim::Ring<CacheRequest> waiting_;
  CacheCore core_;
  CacheMemory memory_;
};

}  // namespace rnicsim
