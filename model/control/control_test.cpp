// The command queue, and the commands for everything but QPs.
#include <set>

#include "model/control/control_bench.h"

namespace rnicsim {
namespace {

using testing::ControlBench;
using testing::FakeDma;
using testing::PlainMemory;
using Kind = pcie::DmaRequest::Kind;
using Bytes6 = std::array<std::uint8_t, 6>;

TEST_CASE("the firmware boots, and the host sees only its own registers") {
  ControlBench bench;
  CHECK(bench.control.read(0, 0x1FC) == 0x8000'0000);
  bench.run();
  CHECK(bench.control.read(0, 0x1FC) == 0);
  CHECK(bench.control.read(0, 0x00) == 1);
  CHECK(bench.control.read(0, 0x14) == 0x1056);  // 32 entries of 64 bytes
  CHECK(bench.control.read(0, RNIC_TIMER_LOW) == bench.clock.now());
  CHECK(bench.control.read(0, RNIC_CORE_KHZ) == 0);
  bench.control.write(0, RNIC_DMA_CONTROL, RNIC_DMA_CONTROL_START | 4U);
  bench.control.write(1, RNIC_INIT_DOORBELL, 1);
  bench.run();
  CHECK(bench.dma.log.empty());
  CHECK(sim::read_counters(bench.wheel).at("control.unmapped_accesses") == 3);
}

TEST_CASE("a command takes its DMA, and the firmware's stated costs") {
  ControlBench bench;
  bench.run();
  const sim::Cycle rung = bench.clock.now();
  bench.must(RNIC_OP_ALLOC_PD);
  REQUIRE(bench.dma.log.size() == 2);
  // Events read and cleared, doorbell read and cleared, queue address, three DMA registers.
  const sim::Cycle fetch = rung + 1 + 20 + 2UL * (2 + 2 + 2 + 3);
  CHECK(bench.dma.log[0].submitted == fetch);
  // Events, DMA status, the entry, queue address, half an entry, three DMA registers.
  CHECK(bench.dma.log[1].submitted ==
        fetch + 1 + FakeDma::kReadCycles + 20 + 2UL * (2 + 1 + 16 + 2 + 8 + 3));
}

TEST_CASE("slots are served round robin, also when rung during a command") {
  ControlBench bench;
  const auto alloc = bench.entry_for(rnic_object_in{RNIC_OP_ALLOC_PD});
  bench.submit(alloc, 31);
  bench.submit(alloc, 5);
  bench.run(500 * sim::kNanosecond);
  bench.submit(alloc, 2);
  CHECK(bench.output(5).value == 0);
  CHECK(bench.output(31).value == 1);
  CHECK(bench.output(2).value == 2);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("a broken entry is handed back with the reason, and the next command works") {
  ControlBench bench;
  const rnic_command_entry good = bench.entry_for(ControlBench::gid_in());
  const auto delivery = [&](auto field, auto value) {
    rnic_command_entry entry = good;
    entry.*field = value;
    bench.submit(entry);
    return bench.reply().status_own / 2;
  };
  using Entry = rnic_command_entry;
  CHECK(delivery(&Entry::type, std::uint8_t{6}) == RNIC_DELIVERY_BAD_TYPE);
  CHECK(delivery(&Entry::input_length, 3U) == RNIC_DELIVERY_BAD_INPUT_LENGTH);
  CHECK(delivery(&Entry::input_length, 529U) == RNIC_DELIVERY_BAD_INPUT_LENGTH);
  CHECK(delivery(&Entry::output_length, 15U) == RNIC_DELIVERY_BAD_OUTPUT_LENGTH);
  CHECK(delivery(&Entry::input_mailbox, 0U) == RNIC_DELIVERY_BAD_INPUT_MAILBOX);
  CHECK(delivery(&Entry::input_mailbox, PlainMemory::kRefused) == RNIC_DELIVERY_BAD_INPUT_MAILBOX);
  CHECK(delivery(&Entry::input_length, 27U) == RNIC_DELIVERY_OK);
  CHECK(bench.output().status == RNIC_STATUS_SHORT_INPUT);
  CHECK(bench.command(rnic_object_in{0x999}).status == RNIC_STATUS_UNKNOWN_OPCODE);
  CHECK(bench.status(RNIC_OP_QUERY_CAPABILITIES) == RNIC_STATUS_SHORT_OUTPUT);

  Entry entry = bench.entry_for(rnic_object_in{RNIC_OP_QUERY_CAPABILITIES}, 64);
  entry.output_mailbox = 0;
  bench.submit(entry);
  CHECK(bench.reply().status_own / 2 == RNIC_DELIVERY_BAD_OUTPUT_MAILBOX);

  entry = bench.entry_for(rnic_object_in{RNIC_OP_ALLOC_PD});
  entry.status_own = 0;  // not handed over, so not executed
  bench.submit(entry);
  bench.run();
  CHECK(bench.must(RNIC_OP_ALLOC_PD) == 0);
}

TEST_CASE("a queue that cannot be read raises a fault that the host clears") {
  ControlBench bench;
  bench.control.write(0, RNIC_INIT_QUEUE_HIGH, PlainMemory::kRefused >> 32U);
  bench.control.write(0, RNIC_INIT_DOORBELL, 1);
  bench.run();
  CHECK(bench.control.read(0, RNIC_INIT_STATUS) == RNIC_INIT_STATUS_QUEUE_FAULT);
  bench.control.write(0, RNIC_INIT_STATUS, RNIC_INIT_STATUS_QUEUE_FAULT);
  CHECK(bench.control.read(0, RNIC_INIT_STATUS) == 0);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("a queue that cannot be read does not declare a function ready") {
  ControlBench bench;
  bench.must(RNIC_OP_ALLOC_PD);
  bench.control.write(0, RNIC_INIT_QUEUE_HIGH, PlainMemory::kRefused >> 32U);
  bench.control.write(0, RNIC_INIT_DOORBELL, 1);
  bench.control.firmware_write(RNIC_INIT_STATUS, RNIC_INIT_STATUS_INITIALIZING);  // as a reset does
  bench.run();
  CHECK(bench.control.read(0, RNIC_INIT_STATUS) ==
        (RNIC_INIT_STATUS_INITIALIZING | RNIC_INIT_STATUS_QUEUE_FAULT));
}

TEST_CASE("the capabilities are limits that hold") {
  ControlBench bench;
  const auto limits =
      bench.command<rnic_capabilities_out>(rnic_object_in{RNIC_OP_QUERY_CAPABILITIES});
  CHECK(limits.core_khz == 322266);
  CHECK(limits.max_qps >= 1'000'000);
  bench.lend(limits.max_qps);
  CHECK(bench.qps.in_table(limits.max_qps + 1));
  CHECK_FALSE(bench.qps.in_table(limits.max_qps + 2));

  const auto exhaust = [&bench](const auto& in, std::uint32_t limit, rnic_opcode free) {
    for (std::uint32_t number = 0; number < limit; ++number) REQUIRE(bench.must(in) == number);
    CHECK(bench.command(in).status == RNIC_STATUS_EXHAUSTED);
    bench.must(free, 17);
    CHECK(bench.status(free, 17) == RNIC_STATUS_NO_SUCH_OBJECT);
    CHECK(bench.status(free, limit) == RNIC_STATUS_NO_SUCH_OBJECT);
    CHECK(bench.must(in) == 17);
  };
  exhaust(rnic_object_in{RNIC_OP_ALLOC_PD}, limits.max_pds, RNIC_OP_FREE_PD);
  exhaust(rnic_object_in{RNIC_OP_ALLOC_UAR}, limits.max_uars, RNIC_OP_FREE_UAR);
  exhaust(bench.eq_in(), limits.max_eqs, RNIC_OP_DESTROY_EQ);
}

TEST_CASE("context memory is checked, lent once, and holds the tables side by side") {
  using In = rnic_context_memory_in;
  ControlBench bench;
  bench.pd = bench.must(RNIC_OP_ALLOC_PD);
  CHECK(bench.command(bench.key_in()).status == RNIC_STATUS_NO_CONTEXT_MEMORY);
  CHECK(bench.status(RNIC_OP_DESTROY_QP, 2) == RNIC_STATUS_NO_CONTEXT_MEMORY);

  // 102 x 320, 102 x 640, 65 x 64, 12 x 64 and 1 x 64 bytes are 8, 16, 2, 1 and 1 pages.
  In in{RNIC_OP_QUERY_CONTEXT_MEMORY, 100, 64, 10, ControlBench::kContextMemory};
  in.bytes = bench.command<rnic_context_memory_out>(in).bytes;
  CHECK(in.bytes == 28UL * 4096);
  in.opcode = RNIC_OP_LEND_CONTEXT_MEMORY;
  bench.refuses(in, &In::qps, (1 << 20) + 1, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(in, &In::cqs, 0, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(in, &In::keys, ~0U, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(in, &In::srqs, 4097, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(in, &In::bytes, in.bytes - 1, RNIC_STATUS_OUT_OF_RANGE);
  for (const std::uint64_t address : {0ULL, 0x1800ULL, ~0xFFFULL}) {
    bench.refuses(in, &In::address, address, RNIC_STATUS_BAD_ADDRESS);
  }
  bench.must(in);
  CHECK(bench.command(in).status == RNIC_STATUS_IN_USE);

  std::vector<std::uint64_t> pages;
  for (ContextCache* cache : {&bench.qps, &bench.reads, &bench.cqs, &bench.keys, &bench.srqs}) {
    LineHandle line;
    bench.hold(*cache, line, 0);
    pages.push_back((bench.cache_dma.log.back().address - in.address) / 4096);
  }
  CHECK(pages == std::vector<std::uint64_t>{0, 8, 24, 26, 27});
}

TEST_CASE("context memory that cannot be read fails the command and takes nothing") {
  ControlBench bench;
  bench.lend(4, PlainMemory::kRefused);
  bench.pd = bench.must(RNIC_OP_ALLOC_PD);
  CHECK(bench.command(bench.key_in()).status == RNIC_STATUS_CONTEXT_MEMORY_FAULT);
  bench.must(RNIC_OP_FREE_PD, bench.pd);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("addresses are checked, and the MAC reaches the port") {
  ControlBench bench;
  const rnic_set_port_mac_in mac{RNIC_OP_SET_PORT_MAC, {0xFE, 3, 4, 5, 6, 7}};
  bench.must(mac);
  bench.refuses(mac, &rnic_set_port_mac_in::mac, Bytes6{}, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(mac, &rnic_set_port_mac_in::mac, Bytes6{1, 2, 3}, RNIC_STATUS_OUT_OF_RANGE);
  CHECK(bench.mac == Bytes6{0xFE, 3, 4, 5, 6, 7});

  using In = rnic_set_gid_in;
  const In in = ControlBench::gid_in();
  bench.refuses(in, &In::index, 16, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(in, &In::roce_version, 3, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(in, &In::has_vlan, 2, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(in, &In::vlan_id, 4095, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(in, &In::gid, protocol::Gid{}, RNIC_STATUS_OUT_OF_RANGE);
}

TEST_CASE("the arguments of EQs, CQs and keys are checked, and a refusal holds on to nothing") {
  ControlBench bench;
  bench.bring_up();
  using Eq = rnic_create_eq_in;
  bench.refuses(bench.eq_in(), &Eq::uar, 3, RNIC_STATUS_NO_SUCH_OBJECT);
  bench.refuses(bench.eq_in(), &Eq::address, 0x1020, RNIC_STATUS_BAD_ADDRESS);
  bench.refuses(bench.eq_in(), &Eq::vector, 256, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(bench.eq_in(), &Eq::log_entries, 23, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(bench.eq_in(), &Eq::asynchronous, 2, RNIC_STATUS_OUT_OF_RANGE);
  using Cq = rnic_create_cq_in;
  bench.refuses(bench.cq_in(), &Cq::uar, ~0U, RNIC_STATUS_NO_SUCH_OBJECT);
  bench.refuses(bench.cq_in(), &Cq::eq, 1, RNIC_STATUS_NO_SUCH_OBJECT);
  bench.refuses(bench.cq_in(), &Cq::address, ~63ULL, RNIC_STATUS_BAD_ADDRESS);
  bench.refuses(bench.cq_in(), &Cq::doorbell_record, 0x1004, RNIC_STATUS_BAD_ADDRESS);
  bench.refuses(bench.cq_in(), &Cq::log_entries, 255, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(rnic_modify_cq_in{RNIC_OP_MODIFY_CQ}, &rnic_modify_cq_in::cq, 0,
                RNIC_STATUS_NO_SUCH_OBJECT);
  using Key = rnic_create_key_in;
  bench.refuses(bench.key_in(), &Key::pd, 2, RNIC_STATUS_NO_SUCH_OBJECT);
  bench.refuses(bench.key_in(), &Key::length, ~0ULL, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(bench.key_in(), &Key::page_list, 0x1008, RNIC_STATUS_BAD_ADDRESS);
  bench.refuses(bench.key_in(), &Key::access, 32, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(bench.key_in(), &Key::access, RNIC_ACCESS_REMOTE_WRITE, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(bench.key_in(), &Key::access, RNIC_ACCESS_REMOTE_ATOMIC, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(bench.key_in(), &Key::kind, 4, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(bench.key_in(), &Key::log_page_bytes, 11, RNIC_STATUS_OUT_OF_RANGE);
  bench.refuses(bench.key_in(), &Key::log_page_bytes, 31, RNIC_STATUS_OUT_OF_RANGE);

  bench.must(RNIC_OP_DESTROY_CQ, bench.cq);
  bench.must(RNIC_OP_DESTROY_EQ, bench.eq);
  bench.must(RNIC_OP_FREE_UAR, bench.uar);
  bench.must(RNIC_OP_FREE_PD, bench.pd);
}

TEST_CASE("a key's index is reused with a new variant and generation") {
  ControlBench bench;
  bench.bring_up(1);
  const std::uint32_t first = bench.must(bench.key_in());
  CHECK(bench.command(bench.key_in()).status == RNIC_STATUS_EXHAUSTED);
  LineHandle line;
  bench.hold(bench.keys, line, first >> 8U);
  const auto& context = line.read<rnic_key_context>();
  const rnic_key_context expected{0x7F00'0000'0123,
                                  0x1'0000'0001,
                                  0x6040,
                                  bench.pd,
                                  context.generation,
                                  1,
                                  static_cast<std::uint8_t>(first),
                                  7,
                                  21};
  CHECK(std::memcmp(&context, &expected, sizeof context) == 0);
  CHECK(bench.status(RNIC_OP_FREE_PD, bench.pd) == RNIC_STATUS_IN_USE);

  std::set<std::uint32_t> keys;
  std::set<std::uint32_t> generations;
  std::uint32_t key = first;
  for (int life = 0; life < 256; ++life) {
    keys.insert(key);
    generations.insert(context.generation);
    bench.must(RNIC_OP_DESTROY_KEY, key);
    REQUIRE(context.valid == 0);
    const std::uint32_t old = std::exchange(key, bench.must(bench.key_in()));
    REQUIRE(key >> 8U == first >> 8U);
    REQUIRE(bench.status(RNIC_OP_DESTROY_KEY, old) == RNIC_STATUS_NO_SUCH_OBJECT);
  }
  CHECK(keys.size() == 256);
  CHECK(generations.size() == 256);
  CHECK_FALSE(keys.contains(0x100));
}

TEST_CASE("queues made by commands carry completions, events and interrupts") {
  ControlBench bench;
  bench.bring_up();
  rnic_create_eq_in errors = bench.eq_in();
  errors.address += 0x1000;
  errors.asynchronous = 1;
  const std::uint32_t error_eq = bench.must(errors);
  bench.refuses(errors, &rnic_create_eq_in::asynchronous, 1, RNIC_STATUS_IN_USE);
  const auto complete = [&bench] {
    REQUIRE(bench.completion.slots().try_take(1));
    bench.completion.post(0, bench.cq, {});
    bench.run();
  };
  const auto& log = bench.completion_dma.log;

  complete();
  bench.must(rnic_modify_cq_in{RNIC_OP_MODIFY_CQ, bench.cq, {0, 2}});
  bench.completion.doorbells().send_next(
      {.page = bench.uar, .queue = bench.cq, .consumer_index = 1});
  complete();
  REQUIRE(log.size() == 4);
  CHECK(log[1].address == ControlBench::kCqRing + 64);
  CHECK(log[2].address == ControlBench::kEqRing);
  CHECK(log[2].submitted - log[1].submitted >= 645);  // 2 us
  CHECK((log[3].kind == Kind::kInterrupt && log[3].address == 7));

  for (std::uint32_t events = 1; events <= 3; ++events) {
    bench.completion.post_event(0, protocol::EventType::QpFatal, 2);
    CHECK(bench.must(RNIC_OP_QUERY_EQ, error_eq) == (events > 2 ? 1 : 0));
  }
  CHECK(log[4].address == errors.address);
  CHECK(bench.must(RNIC_OP_QUERY_EQ, bench.eq) == 0);
  bench.must(RNIC_OP_DESTROY_EQ, error_eq);
  CHECK(bench.must(RNIC_OP_QUERY_EQ, bench.must(errors)) == 0);

  bench.must(RNIC_OP_DESTROY_CQ, bench.cq);
  complete();
  CHECK(sim::read_counters(bench.wheel).at("completion.dropped") == 1);
  CHECK(bench.must(bench.cq_in()) == bench.cq);
  complete();
  CHECK(log.back().address == ControlBench::kCqRing);
}

}  // namespace
}  // namespace rnicsim
