// Puts the edge of qp_cache between a NIC's engines and the cache's DMA channel.
#include <algorithm>
#include <unordered_map>

#include "model/cache/context_cache.h"
#include "model/nic/block_factory.h"
#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "rtl-bridge/kits/qp_cache_parts.h"
#include "rtl-bridge/kits/record_registers.h"

namespace rnicsim::rtl::cache {
namespace {

/// From the port cycle of the plain model: into the module, its output register, and out.
constexpr sim::Cycle kCyclesInStreams = 3;
/// For requests that get no response. There are fewer engines than other tags.
constexpr std::uint16_t kNoTag = kTags - 1;

/// Engines work on a copy of the line, which those that hold the same line share. It comes with the
/// module's response, and goes back with each release.
class Splice final : public sim::Block, public CacheDetour {
 public:
  Splice(const sc_core::sc_module_name& name, sim::Clock& clock, ContextCache& cache, Edge edge)
      : Block(name, clock),
        streams(*this, std::move(edge), 0, bottomless),
        cache_(cache),
        codec_(cache.line_bytes()),
        response_(*this, streams.records(kResponse)),
        memory_(*this, streams.records(kMemory)) {
    for (const Port port : {kRequest, kFill, kWritten}) streams.records(port).connect_writer(*this);
    cache.divert(*this);
  }
  ~Splice() override {
    static CacheDetour nowhere;  // the engines outlive this, and still release what they hold
    cache_.divert(nowhere);
  }

  EdgeStreams streams;
  std::unique_ptr<sim::Block> module;

 private:
  struct Lookup {
    LineHandle* handle = nullptr;
    CacheLine* copy = nullptr;
  };

  static Fields about(Kind kind, const CacheKey& key, std::uint16_t tag = kNoTag) {
    return {.kind = kind, .tag = tag, .function = key.function, .index = key.index};
  }

  void request(const CacheRequest& request) override {
    if (request.kind == CacheRequest::Kind::kRelease) return release(*request.line);
    if (request.kind == CacheRequest::Kind::kLookup) return hold(*request.handle, request.key);
    enqueue(streams, codec_.pack(kRequest, about(Kind::kPrefetch, request.key)));
  }

  void hold(LineHandle& handle, const CacheKey& key) {
    const auto lookup = std::ranges::find(lookups_, nullptr, &Lookup::handle);
    const Fields fields =
        about(Kind::kHold, key, static_cast<std::uint16_t>(lookup - lookups_.begin()));
    CacheLine& copy = copies_[fields.key()];
    copy.key = key;
    copy.words.resize(codec_.line_bytes() / 8);
    ++copy.users;
    handle.attach(copy);
    *lookup = {&handle, &copy};
    enqueue(streams, codec_.pack(kRequest, fields));
  }

  void release(CacheLine& copy) {
    Fields fields = about(Kind::kRelease, copy.key);
    fields.write = copy.dirty && copy.loaded;
    if (fields.write) fields.data = {copy.data(), codec_.line_bytes()};
    enqueue(streams, codec_.pack(kRequest, fields));
    if (--copy.users == 0) copies_.erase(fields.key());
  }

  void step() override {
    const sim::Cycle due = now() + cache_.params().latency() - kCyclesInStreams;
    while (const std::uint8_t* record = response_.offered()) {
      answer(codec_.unpack(kResponse, record), due);
      response_.take();
    }
    while (const std::uint8_t* record = memory_.offered()) {
      transfer(codec_.unpack(kMemory, record), due);
      memory_.take();
    }
  }

  void answer(const Fields& response, sim::Cycle due) {
    const Lookup lookup = std::exchange(lookups_[response.tag], {});
    if (lookup.handle == nullptr) {
      throw sim::CheckFailure(std::string(name()) + ": a response has tag " +
                              std::to_string(response.tag) + ", which no lookup has");
    }
    if (!lookup.copy->loaded && !response.error) {
      std::ranges::copy(response.data, lookup.copy->data());
      lookup.copy->loaded = true;
    }
    lookup.handle->ready().finish(due, !response.error);
  }

  void transfer(const Fields& fields, sim::Cycle due) {
    CacheLine& line = transfers_.get();
    line.key = {fields.function, fields.index, fields.tag};
    line.transfer = fields.write ? CacheLine::Transfer::kWriteback : CacheLine::Transfer::kFill;
    line.source = cache_.source_of(fields.index * cache_.params().per_line);
    line.dma_data = buffers().slice(line.source.bytes);
    std::copy_n(fields.data.begin(), line.source.bytes, line.dma_data.data());
    cache_.memory().send(line, due);
  }

  void finished(CacheLine& line) override {
    Fields fields{.error = line.dma_done.take_failure(),
                  .tag = static_cast<std::uint16_t>(line.key.part)};
    const bool fill = line.transfer == CacheLine::Transfer::kFill;
    if (fill && !fields.error) fields.data = line.dma_data.bytes();
    enqueue(streams, codec_.pack(fill ? kFill : kWritten, fields));
    line.dma_data = {};
    transfers_.put(line);
  }

  void report(sim::Report& report) const override {
    report.has(copies_.size(), "lines checked out");
  }

  ContextCache& cache_;
  Codec codec_;
  RecordInput response_;
  RecordInput memory_;
  std::array<Lookup, kTags> lookups_;
  std::unordered_map<std::uint64_t, CacheLine> copies_;
  sim::Pool<CacheLine> transfers_;  // each has its tag as the `part` of its key
};

}  // namespace

std::unique_ptr<sim::Block> splice(const ModuleKit& kit, const WiredBlocks& blocks, Site& site) {
  ContextCache& cache = blocks.qp_cache;
  if (blocks.params.scheduler.policy == SchedulerParams::Policy::kCacheAware) {
    throw sim::InputError(
        "nic.scheduler.policy = cache-aware cannot run with qp_cache as RTL, which has no port to "
        "ask what is on chip");
  }
  if (cache.params().latency() <= kCyclesInStreams) {
    throw sim::InputError("the RTL of qp_cache needs nic.qp_cache.hit_cycles of 2 or more");
  }
  auto made = std::make_unique<Splice>("qp_cache_edge", blocks.core_clock, cache,
                                       edge({{"LineBits", 8 * cache.line_bytes()}}));
  // On the cache's own core, so that its counters and its probe go on as in a plain NIC.
  made->module = site.place(kit, blocks.core_clock, made->streams, [&cache](EdgeStreams& streams) {
    return make_golden("qp_cache_model", cache.clock(), cache.params(), streams, &cache.core());
  });
  return made;
}

}  // namespace rnicsim::rtl::cache
