#include "model/control/context_window.h"

#include <algorithm>
#include <bit>

#include "model/control/function_window.h"
#include "model/firmware/firmware.h"
#include "rnic_registers.h"

namespace rnicsim {

static_assert(sizeof(rnic_qp_context) == std::size_t{4} * RNIC_CONTEXT_DATA_COUNT);

bool ContextWindow::advance() {
  load_tables();
  if (!busy_ && registers_.take(RNIC_CONTEXT_CONTROL, RNIC_CONTEXT_CONTROL_START)) start();
  if (!busy_ || !line_.ready().done(owner_)) return false;
  finish(access());
  return (table_ == RNIC_TABLE_QPS || table_ == RNIC_TABLE_CQS) &&
         (registers_[RNIC_CONTEXT_CONTROL] & RNIC_CONTEXT_CONTROL_WRITE) != 0;
}

void ContextWindow::load_tables() {
  for (std::uint32_t table = 0; table < caches_.size(); ++table) {
    if (!registers_.take(RNIC_TABLE_CONTROL(table), RNIC_TABLE_CONTROL_LOAD)) continue;
    ContextCache& cache = *caches_[table];
    const std::uint64_t address = std::uint64_t{registers_[RNIC_TABLE_ADDRESS_HIGH(table)]} << 32U |
                                  registers_[RNIC_TABLE_ADDRESS_LOW(table)];
    std::uint32_t lines =
        RNIC_GET(RNIC_TABLE_CONTROL_ENTRIES, registers_[RNIC_TABLE_CONTROL(table)]);
    if (table == RNIC_TABLE_READS) lines *= RNIC_READ_TABLE_BYTES / cache.entry_bytes();
    cache.set_table(address, lines);
  }
}

void ContextWindow::start() {
  function_ = selected_function(registers_);
  table_ = RNIC_GET(RNIC_CONTEXT_INDEX_TABLE, registers_[RNIC_CONTEXT_INDEX]);
  number_ = RNIC_GET(RNIC_CONTEXT_INDEX_NUMBER, registers_[RNIC_CONTEXT_INDEX]);
  if (table_ >= caches_.size() || table_ == RNIC_TABLE_READS ||
      !caches_[table_]->in_table(number_)) {
    finish(RNIC_CONTEXT_STATUS_FAILED);
    return;
  }
  caches_[table_]->acquire(line_, function_, number_);
  busy_ = true;
}

std::uint32_t ContextWindow::access() {
  if (line_.ready().take_failure()) return RNIC_CONTEXT_STATUS_FAILED;
  const auto window = registers_.bytes(RNIC_CONTEXT_DATA(0));
  const std::size_t bytes = std::min<std::size_t>(caches_[table_]->entry_bytes(), window.size());
  const std::span context(&line_.read<std::uint8_t>(), bytes);
  const std::uint32_t control = registers_[RNIC_CONTEXT_CONTROL];
  if ((control & RNIC_CONTEXT_CONTROL_WRITE) == 0) {
    std::copy_n(context.data(), bytes, window.data());
    return 0;
  }
  if ((control & RNIC_CONTEXT_CONTROL_GUARDED) != 0) {
    const std::uint32_t guard = registers_[RNIC_CONTEXT_GUARD];
    const std::uint32_t offset = RNIC_GET(RNIC_CONTEXT_GUARD_OFFSET, guard);
    if (offset >= bytes || context[offset] != RNIC_GET(RNIC_CONTEXT_GUARD_VALUE, guard)) {
      return RNIC_CONTEXT_STATUS_GUARD_MISSED;
    }
  }
  store({&line_.modify<std::uint8_t>(), bytes}, (control & RNIC_CONTEXT_CONTROL_CLEAR) != 0);
  if (table_ == RNIC_TABLE_QPS) {
    observer_.qp_changed(function_, number_, line_.read<rnic_qp_context>());
  }
  return 0;
}

void ContextWindow::store(std::span<std::uint8_t> context, bool clear) {
  const auto data = registers_.bytes(RNIC_CONTEXT_DATA(0));
  const auto mask = registers_.bytes(RNIC_CONTEXT_MASK(0));
  if (clear) std::ranges::fill(context, 0);
  for (std::size_t first = 0; first < context.size(); first += 8) {
    for (unsigned left = mask[first / 8]; left != 0; left &= left - 1) {
      const std::size_t i = first + std::countr_zero(left);
      if (i < context.size()) context[i] = data[i];
    }
  }
}

void ContextWindow::finish(std::uint32_t status) {
  line_.release();
  busy_ = false;
  std::ranges::fill(registers_.bytes(RNIC_CONTEXT_MASK(0)), 0);
  registers_[RNIC_CONTEXT_STATUS] = status;
  registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_CONTEXT_DONE;
}

void ContextWindow::report(sim::Report& report) const {
  if (busy_) report.waits_for("a context that a command needs");
}

}  // namespace rnicsim
