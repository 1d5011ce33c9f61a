#include "model/cache/context_cache.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace rnicsim {

using Kind = CacheRequest::Kind;

ContextCache::ContextCache(const sc_core::sc_module_name& name, sim::Clock& clock,
                           const CacheParams& params, std::uint32_t entry_bytes,
                           pcie::DmaChannel& dma)
    : Block(name, clock),
      params_(params),
      entry_bytes_(entry_bytes),
      line_shift_(std::countr_zero(params.per_line)),
      core_(*this, params, line_bytes()),
      memory_(*this, dma) {}

void ContextCache::set_table(std::uint64_t address, std::uint32_t entries) {
  table_address_ = address;
  table_entries_ = entries;
  if (diverted()) return;
  // A write-back goes to wherever the table is by then.
  for (CacheLine* line : core_.lines()) {
    if (line != nullptr) line->source.address = source_of(line->key.index << line_shift_).address;
  }
}

LineSource ContextCache::source_of(std::uint32_t index) const {
  const std::uint32_t first = index >> line_shift_ << line_shift_;
  // The last line stops with the table: what follows belongs to another cache.
  const std::uint32_t entries =
      std::min(params_.per_line, std::max(table_entries_, index + 1) - first);
  return {table_address_ + std::uint64_t{first} * entry_bytes_, entries * entry_bytes_};
}

inline bool ContextCache::can_serve() const {
  // With no transfer under way nothing can come first, so even a future port cycle is certain.
  return waiting_.empty() && (core_.quiet() || (port_free_ <= now() && core_.accepts()));
}

inline bool ContextCache::try_hit(LineHandle& handle, const CacheKey& key) {
  CacheLine* line = detour_ == nullptr && can_serve() ? core_.try_hit(key) : nullptr;
  if (line == nullptr) return false;
  core_.hold(*line);
  handle.attach(*line);
  handle.ready_.finish(use_port() + params_.latency());
  return true;
}

inline void ContextCache::begin_lookup(LineHandle& handle, const CacheKey& key,
                                       std::uint32_t offset) {
  handle.release();
  handle.cache_ = this;
  handle.key_ = key;
  handle.offset_ = offset;
  handle.ready_.add();
}

void ContextCache::acquire(LineHandle& handle, std::uint16_t function, std::uint32_t index) {
  begin_lookup(handle, {function, index}, (index & (params_.per_line - 1)) * entry_bytes_);
  const CacheKey key = line_of(function, index);
  if (!try_hit(handle, key)) submit({Kind::kLookup, &handle, nullptr, key, source_of(index)});
}

void ContextCache::acquire(LineHandle& handle, const CacheKey& key, std::uint64_t address,
                           std::uint32_t bytes) {
  begin_lookup(handle, key, 0);
  if (!try_hit(handle, key)) submit({Kind::kLookup, &handle, nullptr, key, {address, bytes}});
}

void ContextCache::prefetch(std::uint16_t function, std::uint32_t index) {
  submit({Kind::kPrefetch, nullptr, nullptr, line_of(function, index), source_of(index)});
}

void ContextCache::prefetch(const CacheKey& key, std::uint64_t address, std::uint32_t bytes) {
  submit({Kind::kPrefetch, nullptr, nullptr, key, {address, bytes}});
}

void ContextCache::install(const CacheKey& key, std::span<const std::uint8_t> contents) {
  use_port();
  const auto bytes = static_cast<std::uint32_t>(contents.size());
  std::memcpy(core_.install(key, {0, bytes}).data(), contents.data(), bytes);
  follow_up_off_port();
}

void ContextCache::invalidate(const CacheKey& key) {
  core_.invalidate(key);
  follow_up_off_port();
}

void ContextCache::clear() {
  for (const CacheLine* line : core_.lines()) {
    if (line != nullptr) invalidate(CacheKey(line->key));
  }
}

void LineHandle::let_go() { std::exchange(cache_, nullptr)->let_go(*this); }

void ContextCache::let_go(LineHandle& handle) {
  CacheLine* line = std::exchange(handle.line_, nullptr);
  if (detour_ != nullptr) return detour_->request({Kind::kRelease, &handle, line});
  if (line == nullptr) {
    for (std::size_t i = 0; i < waiting_.size(); ++i) {
      if (waiting_[i].handle != &handle) continue;
      waiting_[i].kind = Kind::kPrefetch;
      waiting_[i].handle = nullptr;
    }
    return;
  }
  for (LineHandle*& waiter : line->waiters) {
    if (waiter == &handle) waiter = nullptr;
  }
  if (params_.checks_in) {
    if (!line->in_set || !can_serve()) return submit({Kind::kRelease, nullptr, line});
    use_port();
  }
  core_.release(*line);
  if (!line->in_set) follow_up_off_port();
}

void ContextCache::submit(const CacheRequest& request) {
  if (detour_ != nullptr) return detour_->request(request);
  if (can_serve()) return serve(request);
  waiting_.push(request);
  if (core_.accepts()) wake_at(port_free_);
}

sim::Cycle ContextCache::use_port() {
  const sim::Cycle cycle = std::max(port_free_, now());
  port_free_ = cycle + 1;
  return cycle;
}

void ContextCache::serve(const CacheRequest& request) {
  const sim::Cycle cycle = use_port();
  if (request.kind == Kind::kLookup) {
    CacheLine& line = core_.look_up(request.key, request.source);
    core_.hold(line);
    request.handle->attach(line);
    if (line.transfer == CacheLine::Transfer::kFill) {
      line.waiters.push_back(request.handle);
    } else {
      request.handle->ready_.finish(cycle + params_.latency());
    }
  } else if (request.kind == Kind::kPrefetch) {
    core_.prefetch(request.key, request.source);
  } else {
    core_.release(*request.line);
  }
  if (core_.busy() || !core_.quiet()) follow_up(cycle);
}

void ContextCache::follow_up(sim::Cycle cycle) {
  send_transfers(cycle);
  while (core_.busy()) {
    cycle = use_port();
    const CacheCore::Answer answer = core_.follow_up();
    if (answer.waiter != nullptr) {
      answer.waiter->ready_.finish(cycle + params_.latency(), answer.line->loaded);
    }
    send_transfers(cycle);
  }
}

void ContextCache::follow_up_off_port() {
  if (!core_.busy()) return;
  core_.follow_up();
  send_transfers(now());
}

void ContextCache::send_transfers(sim::Cycle cycle) {
  while (CacheLine* line = core_.next_transfer()) {
    last_sent_ = std::max(last_sent_, cycle) + 1;
    memory_.send(*line, last_sent_ + params_.latency());
  }
}

void ContextCache::step() {
  memory_.step();
  if (detour_ != nullptr) {
    while (!memory_.filled.empty()) detour_->finished(*memory_.filled.pop());
    while (!memory_.written.empty()) detour_->finished(*memory_.written.pop());
    return;
  }
  if (port_free_ <= now()) serve_next();
  if (!memory_.filled.empty() || !memory_.written.empty() ||
      (!waiting_.empty() && core_.accepts())) {
    wake_at(port_free_);
  }
}

void ContextCache::serve_next() {
  sim::Ring<CacheLine*>& back = memory_.filled.empty() ? memory_.written : memory_.filled;
  if (!back.empty()) {
    CacheLine& line = *back.pop();
    core_.finish(line, !line.dma_done.take_failure());
    follow_up(use_port());
  } else if (!waiting_.empty() && core_.accepts()) {
    serve(waiting_.pop());
  }
}

void ContextCache::report(sim::Report& report) const {
  memory_.report(report);
  report.has(waiting_.size(), "requests waiting for its port");
  report.has(core_.holds(), "lines not released");
}

}  // namespace rnicsim
