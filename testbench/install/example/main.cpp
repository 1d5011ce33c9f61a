// Two computers, each with a NIC, and a cable. One writes a page into the other's memory.
// usage: platform [CABLE_NS]
#include <algorithm>
#include <array>
#include <iostream>
#include <numeric>
#include <string>
#include <utility>

#include "computer.h"
#include "model/nic/nic.h"
#include "testbench/driver/device.h"

namespace {

using namespace rnicsim;
using namespace rnicsim::testbench;

constexpr std::uint32_t kBytes = 4096;

/// One direction of a wire.
class Cable : public FrameSink {
 public:
  Cable(WirePort& from, WirePort& to, sim::Time delay) : to_(to), delay_(delay) {
    from.connect(*this);
  }
  void receive(Frame frame) override {
    frame.first_bit += delay_;
    frame.last_bit += delay_;
    to_.receive(std::move(frame));
  }

 private:
  FrameSink& to_;
  sim::Time delay_;
};

/// What the two programs would tell each other over a socket.
struct End {
  PortAddress address;
  std::uint32_t qp = 0;
  Mr mr;
  Buffer buffer;
  bool connected = false;
};

std::array<End, 2> ends;
bool arrived = false;

void software(Computer& computer, std::uint32_t index) {
  End& self = ends[index];
  const End& peer = ends[1 - index];
  const DriverParams params{.max_qps = 64, .max_cqs = 64, .max_mrs = 64};
  self.address = address_of_host(index, params.roce);
  Device device(computer, params, self.address);

  const Pd pd = device.alloc_pd();
  self.buffer = computer.allocate_dma(kBytes);
  self.mr = device.reg_mr(pd, self.buffer);
  Cq& cq = device.create_cq();
  Qp& qp = device.create_qp({.pd = pd, .send_cq = &cq, .receive_cq = &cq});
  self.qp = qp.number();
  while (peer.qp == 0) computer.sleep_ns(1000);
  device.connect_qp(qp, {.destination = peer.address, .destination_qp = peer.qp});
  self.connected = true;
  if (index == 1) sc_core::wait();  // for ever: the device must outlive the transfer
  while (!peer.connected) computer.sleep_ns(1000);

  std::iota(self.buffer.data, self.buffer.data + kBytes, std::uint8_t{1});
  const Sge data{kBytes, self.mr.key, self.buffer.address};
  const std::uint64_t start = computer.now_ns();
  qp.post_send({.opcode = SendOpcode::kWrite,
                .flags = kSendSignaled,
                .gather = {&data, 1},
                .remote_address = peer.mr.address,
                .rkey = peer.mr.key});
  const bool completed = cq.next().status == WcStatus::kSuccess;
  std::cout << "wrote " << kBytes << " bytes in " << computer.now_ns() - start << " ns\n";

  computer.sleep_ns(10'000);  // an ACK does not wait for the payload to cross the peer's PCIe link
  arrived = completed && std::equal(self.buffer.data, self.buffer.data + kBytes, peer.buffer.data);
  sc_core::sc_stop();
}

/// A computer with its NIC plugged in.
struct Node {
  Node(sim::Wheel& wheel, std::uint32_t index)
      : computer(sc_core::sc_gen_unique_name("computer"),
                 [index](Computer& self) { software(self, index); }),
        nic(sc_core::sc_gen_unique_name("nic"), wheel, NicParams{}, models) {
    computer.cpu.bind(nic.pcie().cpu_socket);
    nic.pcie().memory_socket.bind(computer.memory);
  }

  BlockFactory models;
  Computer computer;
  Nic nic;
};

}  // namespace

int sc_main(int argc, char** argv) {
  const sim::Time delay = (argc > 1 ? std::stoull(argv[1]) : 10) * sim::kNanosecond;
  sim::Wheel wheel;
  Node a(wheel, 0);
  Node b(wheel, 1);
  Cable there(a.nic.mac(), b.nic.mac(), delay);
  Cable back(b.nic.mac(), a.nic.mac(), delay);
  sc_core::sc_start(1, sc_core::SC_SEC);
  std::cout << (arrived ? "the data arrived\n" : "the data did NOT arrive\n");
  return arrived ? 0 : 1;
}
