#pragma once

#include <cstdint>

#include "model/cache/cache_params.h"
#include "model/completion/completion_params.h"
#include "model/control/control_params.h"
#include "model/dcqcn/dcqcn_params.h"
#include "model/mac/mac_params.h"
#include "model/receive/receive_params.h"
#include "model/scheduler/scheduler_params.h"
#include "model/transmit/transmit_params.h"
#include "model/wqe_fetcher/wqe_fetcher_params.h"
#include "pcie/pcie_params.h"

namespace rnicsim {

/// Everything that describes one NIC. The defaults are the fpga-100g profile.
struct NicParams {
  double core_mhz = 322.265625;
  std::uint32_t width_bits = 512;
  std::uint32_t stream_bytes = 8192;
  std::uint32_t dma_queue = 64;
  double stall = 0;
  bool beat_by_beat = false;

  pcie::PcieParams pcie;
  MacParams mac;
  DcqcnParams dcqcn;
  ControlParams control;
  CompletionParams completion;
  WqeFetcherParams wqe_fetcher;
  SchedulerParams scheduler;
  TransmitParams transmit;
  ReceiveParams receive;

  CacheParams qp_cache{.entries = 1024, .checks_in = true};
  CacheParams read_cache{.entries = 256};
  CacheParams cq_cache{.entries = 256};
  CacheParams key_cache{.entries = 256};
  CacheParams srq_cache{.entries = 64};
  CacheParams page_cache{.entries = 4096, .per_line = 8};
  CacheParams sent_wqe_cache{.entries = 4096};
  CacheParams receive_wqe_cache{.entries = 512, .prefetch = true};

  void declare(sim::ParamSet& params);
  /// Throws sim::InputError, naming the keys that disagree.
  void validate() const;
};

}  // namespace rnicsim
