#include "model/nic/nic_params.h"

#include <array>

namespace rnicsim {
namespace {

struct CacheEntry {
  CacheParams NicParams::*params;
  const char* key;
  const char* contents;
  const char* per_line_unit = nullptr;
  const char* prefetch = nullptr;
};

constexpr std::array<CacheEntry, 8> kCaches{{
    {&NicParams::qp_cache, "nic.qp_cache", "QP contexts", "contexts",
     "a send doorbell starts fetching its QP's context"},
    {&NicParams::read_cache, "nic.read_cache", "responders' tables of READs, one a QP", "tables"},
    {&NicParams::cq_cache, "nic.cq_cache", "CQ contexts", "contexts",
     "a send doorbell starts fetching the context of its QP's send CQ"},
    {&NicParams::key_cache, "nic.key_cache", "memory keys", "keys",
     "a pushed WQE starts fetching its first key"},
    {&NicParams::srq_cache, "nic.srq_cache", "SRQ contexts", "contexts"},
    {&NicParams::page_cache, "nic.page_cache", "translations", "pages",
     "a lookup starts fetching the region's next line"},
    {&NicParams::sent_wqe_cache, "nic.sent_wqe_cache", "unfinished send WQEs, 64 bytes a line"},
    {&NicParams::receive_wqe_cache, "nic.receive_wqe_cache", "receive WQEs", "256-byte pieces",
     "using a receive starts fetching those behind it"},
}};

}  // namespace

void NicParams::declare(sim::ParamSet& params) {
  params.real("nic.core_mhz", core_mhz, 10, 5000, "MHz", "clock of the core");
  params.power_of_two("nic.width_bits", width_bits, {64, 2048}, "bits", "width of the datapath");
  params.integer("nic.stream_bytes", stream_bytes, {1, 1U << 20U}, "bytes",
                 "depth of each FIFO between packet stages, rounded up to whole beats");
  params.integer("nic.dma_queue", dma_queue, {1, 4096}, "requests", "depth of each DMA channel");
  params.real("sim.stall", stall, 0, 0.99, "",
              "probability that a FIFO between packet stages is not ready in a cycle");
  params.flag("sim.beat_by_beat", beat_by_beat,
              "step the packet stages one beat at a time and take no shortcut, which is slower and "
              "changes no result");
  pcie.declare(params);
  mac.declare(params);
  dcqcn.declare(params);
  control.declare(params);
  completion.declare(params);
  wqe_fetcher.declare(params);
  scheduler.declare(params);
  transmit.declare(params);
  receive.declare(params);
  for (const CacheEntry& cache : kCaches) {
    (this->*cache.params)
        .declare(params, cache.key, cache.contents, cache.per_line_unit, cache.prefetch);
  }
}

void NicParams::validate() const {
  pcie.validate();
  mac.validate();
  for (const CacheEntry& cache : kCaches) (this->*cache.params).validate(cache.key);
}

}  // namespace rnicsim
