#include "testbench/host/host_params.h"

#include "model/sim/params.h"

namespace rnicsim::testbench {

void HostParams::declare(sim::ParamSet& params) {
  const auto time = [&params](const char* key, std::uint32_t& field, const char* meaning) {
    params.integer(key, field, {0, 1'000'000}, "ns", meaning);
  };
  params.integer("host.cores", cores, {1, 256}, "cores",
                 "CPU cores of each host; a flow's QPs are shared out among them");
  time("host.post_ns", post_ns, "CPU time to post one send request, up to its doorbell");
  time("host.post_next_ns", post_next_ns, "CPU time for each further request of a post list");
  time("host.post_recv_ns", post_recv_ns, "CPU time to post one receive");
  time("host.poll_ns", poll_ns, "CPU time to look at a CQ, or at memory that the NIC writes");
  time("host.completion_ns", completion_ns, "CPU time for each completion taken from a CQ");
  time("host.mmio_ns", mmio_ns, "CPU time for an uncached access, such as a doorbell");
  time("host.write_combine_ns", write_combine_ns, "CPU time for each 64 bytes of a pushed WQE");
  time("host.interrupt_ns", interrupt_ns, "from an MSI-X write to its handler");
  time("host.wake_up_ns", wake_up_ns, "CPU time to wake a thread that sleeps on an interrupt");
  params.power_of_two("host.page_bytes", page_bytes, {4096, 1U << 30U}, "bytes",
                      "page size of application buffers; pages are scattered in DMA space");
  time("host.memory_ns", memory_ns, "least latency of memory for a DMA request");
  time("host.memory_jitter_ns", memory_jitter_ns,
       "most that is added to that at random, which reorders completions");
  params.integer("host.out_of_band_ns", out_of_band_ns, {1, 1'000'000}, "ns",
                 "latency of a flow's set-up messages and barriers, which bypass the NIC");
  params.choice("host.buffers", buffers, {"local", "far", "gpu"},
                "where application buffers are: beside the NIC, on the other socket, or in a GPU");
  const auto link = [&params](const std::string& name, Link& path, const std::string& where) {
    params.integer("host." + name + ".round_trip_ns", path.round_trip_ns, {0, 1'000'000}, "ns",
                   "what the way " + where + " adds to a read");
    params.integer("host." + name + ".gbps", path.gbps, {1, 10'000}, "Gb/s",
                   "payload rate of each direction " + where);
    params.integer("host." + name + ".reads", path.reads, {1, 4096}, "requests",
                   "reads that can be under way " + where);
  };
  link("far", far, "to the other socket");
  link("gpu", gpu, "to a GPU, peer to peer over PCIe");
  params.flag("host.iommu.on", iommu.on, "translate every DMA address");
  params.integer("host.iommu.entries", iommu.entries, {1, 4096}, "pages",
                 "size of the IOMMU's TLB, which is fully associative and LRU");
  time("host.iommu.walk_ns", iommu.walk_ns, "time to walk the page tables after a miss");
  params.integer("host.iommu.walkers", iommu.walkers, {1, 256}, "walks",
                 "walks that can be under way");
  driver.declare(params);
  vfs.declare(params);
}

}  // namespace rnicsim::testbench
