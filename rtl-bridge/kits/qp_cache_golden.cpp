// The core of the NIC's own caches, stepped cycle by cycle on the edge of qp_cache.
#include <algorithm>

#include "model/cache/cache_core.h"
#include "rtl-bridge/kits/qp_cache_parts.h"
#include "rtl-bridge/kits/record_registers.h"

namespace rnicsim::rtl::cache {
namespace {

class Golden final : public sim::Block {
 public:
  Golden(const sc_core::sc_module_name& name, sim::Clock& clock, const CacheParams& params,
         EdgeStreams& streams, CacheCore* core)
      : Block(name, clock),
        codec_(line_bytes(params)),
        own_core_(core == nullptr ? std::make_unique<CacheCore>(*this, params, codec_.line_bytes())
                                  : nullptr),
        core_(core == nullptr ? *own_core_ : *core),
        request_(*this, streams.records(kRequest)),
        fill_(*this, streams.records(kFill)),
        written_(*this, streams.records(kWritten)),
        response_(*this, streams.records(kResponse)),
        memory_(*this, streams.records(kMemory)),
        in_flight_(params.transfers()) {}

 private:
  void step() override {
    if (memory_.drain()) send_transfer();
    if (response_.drain() && operate()) wake_next();
  }

  void send_transfer() {
    CacheLine* line = core_.next_transfer();
    if (line == nullptr) return;
    const auto tag = std::ranges::find(in_flight_, nullptr);
    *tag = line;
    Fields fields{.write = line->transfer == CacheLine::Transfer::kWriteback,
                  .tag = static_cast<std::uint16_t>(tag - in_flight_.begin()),
                  .function = line->key.function,
                  .index = line->key.index};
    if (fields.write) fields.data = line->dma_data.bytes();
    memory_.load(codec_.pack(kMemory, fields));
  }

  bool operate() {
    if (!core_.busy()) return finish(fill_, kFill) || finish(written_, kWritten) || serve();
    const CacheCore::Answer answer = core_.follow_up();
    if (answer.waiter != nullptr) respond(answer.waiter - waiters_.data(), *answer.line);
    return true;
  }

  bool finish(RecordInput& input, Port port) {
    const std::uint8_t* record = input.offered();
    if (record == nullptr) return false;
    const Fields fields = codec_.unpack(port, record);
    if (CacheLine* line = std::exchange(in_flight_.at(fields.tag), nullptr)) {
      std::ranges::copy(fields.data, line->dma_data.data());
      core_.finish(*line, !fields.error);
    }
    input.take();
    return true;
  }

  bool serve() {
    const std::uint8_t* record = request_.offered();
    if (record == nullptr || !core_.accepts()) return false;
    const Fields fields = codec_.unpack(kRequest, record);
    if (waiting_[fields.tag]) return false;
    const CacheKey key{fields.function, fields.index};
    const LineSource source{0, codec_.line_bytes()};
    if (fields.accesses()) {
      CacheLine& line = fields.write ? core_.install(key, source) : core_.look_up(key, source);
      if (fields.kind == Kind::kHold) core_.hold(line);
      fields.write ? store(line, fields) : read(line, fields.tag);
    } else if (fields.kind == Kind::kPrefetch) {
      core_.prefetch(key, source);
    } else if (CacheLine* line = core_.find(key); line != nullptr && line->users != 0) {
      if (fields.write) store(*line, fields);
      core_.release(*line);
    }
    request_.take();
    return true;
  }

  static void store(CacheLine& line, const Fields& fields) {
    std::ranges::copy(fields.data, line.data());
    line.loaded = line.dirty = true;
  }

  void read(CacheLine& line, std::size_t tag) {
    if (line.transfer != CacheLine::Transfer::kFill) return respond(tag, line);
    waiting_[tag] = true;
    line.waiters.push_back(&waiters_[tag]);
  }

  void respond(std::size_t tag, CacheLine& line) {
    waiting_[tag] = false;
    response_.load(codec_.pack(kResponse, {.error = !line.loaded,
                                           .tag = static_cast<std::uint16_t>(tag),
                                           .data = {line.data(), codec_.line_bytes()}}));
  }

  Codec codec_;
  std::unique_ptr<CacheCore> own_core_;
  CacheCore& core_;
  RecordInput request_;
  RecordInput fill_;
  RecordInput written_;
  RecordOutput response_;
  RecordOutput memory_;
  std::vector<CacheLine*> in_flight_;      // by tag
  std::array<LineHandle, kTags> waiters_;  // what the core knows a read's tag by
  std::array<bool, kTags> waiting_{};
};

}  // namespace

std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                        const CacheParams& params, EdgeStreams& streams,
                                        CacheCore* core) {
  return std::make_unique<Golden>(name, clock, params, streams, core);
}

}  // namespace rnicsim::rtl::cache
