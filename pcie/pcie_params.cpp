#include "pcie/pcie_params.h"

#include <fmt/core.h>

#include <string>

#include "model/sim/error.h"
#include "pcie/address_map.h"
#include "pcie/sriov.h"
#include "pcie/tlp.h"

namespace rnicsim::pcie {
namespace {

void declare_credits(sim::ParamSet& params, const std::string& end, CreditParams& credits) {
  const auto declare = [&](const std::string& key, const std::string& flow, std::uint32_t& headers,
                           std::uint32_t& data) {
    const std::string prefix = fmt::format("pcie.{}.{}", end, key);
    params.optional_integer(
        prefix + "_headers", headers, {1, 2032}, CreditParams::kInfinite, "TLPs",
        fmt::format("{} header credits of the {}; none is infinite", flow, end));
    params.optional_integer(prefix + "_data", data, {1, 32752}, CreditParams::kInfinite, "16 bytes",
                            fmt::format("{} data credits of the {}; none is infinite", flow, end));
  };
  declare("posted", "posted", credits.posted_headers, credits.posted_data);
  declare("non_posted", "non-posted", credits.non_posted_headers, credits.non_posted_data);
  declare("completion", "completion", credits.completion_headers, credits.completion_data);
}

void require_credits(const char* key, std::uint32_t credits, std::uint32_t payload_bytes) {
  const std::uint32_t needed = payload_bytes / kDataCreditBytes;
  if (credits != CreditParams::kInfinite && credits < needed) {
    throw sim::InputError(fmt::format("{} is {}, but a TLP of {} bytes needs {} credits", key,
                                      credits, payload_bytes, needed));
  }
}

}  // namespace

void PcieParams::declare(sim::ParamSet& params) {
  params.integer("pcie.gen", gen, {3, 6}, "", "generation: 8, 16, 32 or 64 GT/s a lane");
  params.power_of_two("pcie.lanes", lanes, {1, 16}, "lanes", "width of the link");
  params.power_of_two("pcie.mps", mps, {128, 4096}, "bytes", "largest payload of a TLP");
  params.power_of_two("pcie.mrrs", mrrs, {128, 4096}, "bytes", "largest read request");
  params.power_of_two("pcie.rcb", rcb, {64, 128}, "bytes",
                      "read completion boundary: completions are cut only at multiples of it");
  params.choice("pcie.completion_split", completion_split, {"mps", "rcb"},
                "whether the host's completions are as large as they may be, or cut at every RCB");
  params.integer("pcie.tags", tags, {1, 768}, "tags",
                 "DMA reads in flight; more than 256 are 10-bit tags, from Gen4 on");
  params.integer("pcie.vfs", vfs, {0, kMaxVfs}, "VFs", "virtual functions (SR-IOV) of the NIC");

  params.integer("pcie.clock_mhz", clock_mhz, {125, 4000}, "MHz",
                 "clock of the link's controller and the root complex");
  params.integer("pcie.link_latency_ns", link_latency_ns, {20, 100'000}, "ns",
                 "one way through both ends' physical and link layers and any switches");
  params.optional_integer("pcie.dllp_interval_symbols", dllp_interval_symbols, {64, 30'000}, 0,
                          "symbol times",
                          "between ACK and UpdateFC DLLPs, Gen3 to Gen5; none is the "
                          "specification's limit for this width and MPS");
  params.power_of_two("pcie.device.align_bytes", device_align_bytes, {4, 64}, "bytes",
                      "the device's controller pads each framed TLP to this, Gen3 to Gen5");
  declare_credits(params, "root", root_credits);
  declare_credits(params, "device", device_credits);

  params.integer("pcie.root.latency_ns", root_latency_ns, {20, 100'000}, "ns",
                 "through the root complex, for each CPU request, completion and credit");
  params.integer("pcie.root.write_queue", root_write_queue, {1, 4096}, "writes",
                 "CPU writes that the root complex holds before the CPU has to wait");
  params.integer("pcie.device.register_cycles", register_cycles, {1, 1000}, "cycles",
                 "to answer a read of a register or of configuration space");

  params.integer("pcie.completion_timeout_us", completion_timeout_us, {50, 50'000}, "us",
                 "after which the device gives up a read that a fault has left unanswered");
  params.integer("pcie.dma.pipeline_cycles", dma_pipeline_cycles, {0, 1000}, "cycles",
                 "depth of the DMA engine, each way; less than 4 acts as 4");
  params.integer("pcie.dma.transmit_buffer_bytes", dma_transmit_buffer_bytes, {0, 1U << 20U},
                 "bytes",
                 "TLPs queued for the link, at which the engine pauses; 0: 4,096, or twice "
                 "pcie.mps if that is more");
  params.integer("pcie.dma.completion_buffer_bytes", dma_completion_buffer_bytes, {192, 1U << 22U},
                 "bytes", "room for read data, reserved before each request");
  params.integer("pcie.dma.reserved_tags", dma_reserved_tags, {0, 768}, "tags",
                 "left free for others by a channel that holds more than this many");
  params.integer("pcie.dma.reserved_bytes", dma_reserved_bytes, {0, 1U << 22U}, "bytes",
                 "completion buffer left free for others by a channel that holds more than this");

  params.integer("pcie.doorbell.cycles", doorbell_cycles, {1, 1000}, "cycles",
                 "to decode a doorbell; 1 acts as 2");
  params.integer("pcie.doorbell.push_buffers", push_buffers, {0, 1024}, "WQEs",
                 "pushed WQEs being assembled or waiting to be used");
  params.integer("pcie.doorbell.push_timeout_ns", push_timeout_ns, {1, 1'000'000}, "ns",
                 "from a push's first piece until it becomes a plain doorbell if unfinished");
}

void PcieParams::validate() const {
  if (tags > kEightBitTags && gen < 4) {
    throw sim::InputError(fmt::format("pcie.tags is {}, but more than {} need pcie.gen 4 or later",
                                      tags, kEightBitTags));
  }
  if (dma_completion_buffer_bytes < mrrs + kCompletionLineBytes) {
    throw sim::InputError(fmt::format(
        "pcie.dma.completion_buffer_bytes is {}, but an unaligned read of pcie.mrrs needs {}",
        dma_completion_buffer_bytes, mrrs + kCompletionLineBytes));
  }
  require_credits("pcie.root.posted_data", root_credits.posted_data, mps);
  require_credits("pcie.root.completion_data", root_credits.completion_data, kWriteCombiningBytes);
  require_credits("pcie.device.posted_data", device_credits.posted_data, kWriteCombiningBytes);
  require_credits("pcie.device.completion_data", device_credits.completion_data, mps);
}

}  // namespace rnicsim::pcie
