#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "model/cache/context_cache.h"
#include "model/registers/qp_observer.h"
#include "model/registers/register_file.h"
#include "model/sim/block.h"

namespace rnicsim {

/// The hardware behind the TABLE_* and CONTEXT_* registers.
class ContextWindow final : public sim::Part {
 public:
  /// In the order of the tables in the register map.
  using Caches = std::array<ContextCache*, 5>;

  ContextWindow(sim::Block& owner, RegisterFile& registers, const Caches& caches,
                QpObserver& observer)
      : Part(owner),
        owner_(owner),

        registers_(registers),
        caches_(caches),
        observer_(observer) {
    for (ContextCache* cache : caches) cache->share_table();
  }

  /// Does what can be done in this cycle, and sees to it that the owner is woken for the rest.
  /// True if it has written a QP.
  bool advance();
  void report(sim::Report& report) const override;

 private:
  void load_tables();
  void start();
  /// Returns the value for CONTEXT_STATUS.
  std::uint32_t access();
  void store(std::span<std::uint8_t> context, bool clear);
  void finish(std::uint32_t status);

  sim::Block& owner_;
  RegisterFile& registers_;
  Caches caches_;
  QpObserver& observer_;
  bool busy_ = false;
  std::uint16_t function_ = 0;
  std::uint32_t table_ = 0;
  std::uint32_t number_ = 0;
  LineHandle line_;
};

}  // namespace rnicsim
