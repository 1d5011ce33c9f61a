#include "model/nic/nic.h"

#include "model/control/control.h"
#include "model/nic/block_registers.h"
#include "model/nic/fault_handler.h"
#include "model/nic/streams.h"
#include "model/receive/receiver.h"
#include "model/registers/completion_contexts.h"
#include "model/transmit/transmitter.h"

namespace rnicsim {

static_assert(sizeof(rnic_qp_context) == 320 && sizeof(rnic_key_context) == 64 &&
              sizeof(rnic_srq_context) == 64 && sizeof(rnic_read_table) == RNIC_READ_TABLE_BYTES);

/// In order of making: each block needs only those above it.
struct Nic::Blocks {
  Blocks(sim::Wheel& wheel, const NicParams& nic_params, BlockFactory& block_factory)
      : params(nic_params),
        factory(block_factory),
        clock(wheel, sim::Clock::hertz_from_mhz(params.core_mhz)) {
    pcie.connect(control);
    if (params.pcie.vfs != 0) add_vfs();
    scheduler.prefetcher().connect(qp_cache, cq_cache, key_cache);
    scheduler.set_policy(params.scheduler, qp_cache);
    completion.connect(receive);
    mac.connect_plain(streams.mac_plain, streams.receive_plain);
    mac.on_link.listen([this](bool up) { control.link_changed(up); });
    transmit.connect(control.port_tables());
    receive.connect(control.port_tables());
    pcie.doorbells().connect(completion.doorbells());
    spliced = factory.splice({params, clock, pcie, qp_cache, wqe_fetcher, dcqcn, mac});
  }

  void add_vfs() {
    virtual_ports =
        std::make_unique<VirtualPorts>(clock, static_cast<std::uint16_t>(params.pcie.vfs));
    virtual_ports->on_addresses.listen([this](const std::vector<protocol::MacAddress>& addresses) {
      mac.set_vf_addresses(addresses);
    });
    control.connect(*virtual_ports);
  }
  pcie::DmaChannel& channel(const char* name) {
    return pcie.dma().add_channel(name, params.dma_queue);
  }
  ContextCache cache(const char* name, const CacheParams& geometry, std::uint32_t entry_bytes) {
    return {name, clock, geometry, entry_bytes, channel(name)};
  }

  NicParams params;
  BlockFactory& factory;
  sim::Clock clock;
  pcie::Subsystem pcie{"pcie", clock, params.width_bits / 8, params.pcie};

  ContextCache qp_cache = cache("qp_cache", params.qp_cache, sizeof(rnic_qp_context));
  ContextCache read_cache = cache("read_cache", params.read_cache, sizeof(rnic_read_table));
  ContextCache cq_cache = cache("cq_cache", params.cq_cache, sizeof(rnic_cq_context));
  ContextCache key_cache = cache("key_cache", params.key_cache, sizeof(rnic_key_context));
  ContextCache srq_cache = cache("srq_cache", params.srq_cache, sizeof(rnic_srq_context));
  ContextCache page_cache = cache("page_cache", params.page_cache, Translation::kPageEntryBytes);
  ContextCache sent_wqe_cache =
      cache("sent_wqe_cache", params.sent_wqe_cache, protocol::kWqeBlockBytes);
  ContextCache receive_wqe_cache =
      cache("receive_wqe_cache", params.receive_wqe_cache, ReceiveQueue::kLineBytes);
  Translation translation{"translation", clock, key_cache, page_cache};
  Dcqcn dcqcn{"dcqcn", clock, params.dcqcn, params.mac.gbps};

  Streams streams{"streams", clock, params};
  BlockFactory::Made builder = factory.make_builder(
      "builder", clock, {streams.builder_headers, streams.builder_payload, streams.icrc_insert});
  BlockFactory::Made icrc_insert =
      factory.make_icrc_insert("icrc_insert", clock, {streams.icrc_insert, streams.mac});
  Mac mac{"mac", clock, params.mac, streams.mac, streams.icrc_check};
  BlockFactory::Made icrc_check =
      factory.make_icrc_check("icrc_check", clock, {streams.icrc_check, streams.parser});
  BlockFactory::Made parser = factory.make_parser(
      "parser", clock, {streams.parser, streams.receive_payload, streams.receive_headers});

  WqeFetcher wqe_fetcher{"wqe_fetcher",          clock,
                         params.wqe_fetcher,     Transmitter::engine_count(params.transmit),
                         channel("send_queues"), pcie.doorbells().push_buffers()};
  Scheduler scheduler{"scheduler", clock, pcie.doorbells(), wqe_fetcher};
  TransmitQueue transmit_queue{
      "transmit_queue",
      clock,
      params.transmit,
      {mac, dcqcn, streams.builder_headers, streams.builder_payload, streams.mac_plain}};
  pcie::DmaChannel& payload_out = channel("payload_out");
  pcie::DmaChannel& payload_in = channel("payload_in");
  Transmitter transmit{"transmit",
                       clock,
                       params.transmit,
                       {scheduler, wqe_fetcher, qp_cache, read_cache, sent_wqe_cache, translation,
                        payload_out, payload_in, dcqcn, transmit_queue}};

  CompletionUnit completion{"completion", clock, params.completion, cq_cache, payload_in};
  Receiver receive{
      "receive",
      clock,
      params.receive,
      {scheduler, qp_cache, read_cache, sent_wqe_cache, receive_wqe_cache, srq_cache, translation,
       payload_in, channel("doorbell_records"), completion, dcqcn, transmit_queue},
      streams.receive_headers,
      streams.receive_payload,
      streams.receive_plain};
  // On the payload's channel, so that no command is seen to finish before earlier payload.
  Control control{
      "control",
      clock,
      params.control,
      {qp_cache, read_cache, cq_cache, key_cache, srq_cache, payload_in, completion, receive,
       [this](const protocol::MacAddress& address) { mac.set_address(address); }}};
  BlockRegisters block_registers{
      control.bring_up(), params, {mac, scheduler, transmit_queue, dcqcn}};
  FaultHandler faults{{pcie,
                       control,
                       {&qp_cache, &read_cache, &cq_cache, &key_cache, &srq_cache, &page_cache,
                        &sent_wqe_cache, &receive_wqe_cache},
                       scheduler,
                       receive,
                       transmit_queue,
                       payload_in,
                       {&scheduler, &transmit, &transmit_queue, &completion}}};
  std::unique_ptr<VirtualPorts> virtual_ports;
  std::vector<BlockFactory::Made> spliced;
};

Nic::Nic(const sc_core::sc_module_name& name, sim::Wheel& wheel, const NicParams& params,
         BlockFactory& factory)
    : sc_module(name) {
  params.validate();
  blocks_ = std::make_unique<Blocks>(wheel, params, factory);
}

Nic::~Nic() = default;

pcie::Subsystem& Nic::pcie() { return blocks_->pcie; }
Mac& Nic::mac() { return blocks_->mac; }
FaultHandler& Nic::faults() { return blocks_->faults; }
sim::Clock& Nic::core_clock() { return blocks_->clock; }
sim::Probe<std::uint32_t>& Nic::on_qp_reset() { return blocks_->receive.on_qp_reset; }

}  // namespace rnicsim
