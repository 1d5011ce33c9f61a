#include <numeric>

#include "model/testing/catch.h"
#include "rtl-bridge/predictors/dma_edge.h"
#include "rtl-bridge/predictors/doorbell_edge.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// The field of the first difference, or else what is owed at the end.
std::string verdict(const char* module, const std::vector<Transaction>& script) {
  const ModuleRules& rules = *find_module(module);
  const Edge edge = rules.edge(rules.geometry);
  const std::unique_ptr<Predictor> predictor = rules.predictor(rules.geometry);
  Predictor::Expected expected;
  for (const Transaction& step : script) {
    if (edge.interfaces.at(step.interface).direction == Interface::Direction::kInput) {
      predictor->input(step, expected);
    } else if (const auto difference = predictor->judge(step, expected)) {
      return difference->field;
    }
  }
  return predictor->owed();
}

/// In these tests, the byte at each address is the address's lowest.
Bytes memory(std::uint64_t address, std::size_t count) {
  Bytes bytes(count);
  std::iota(bytes.begin(), bytes.end(), static_cast<std::uint8_t>(address));
  return bytes;
}

template <class R>
Transaction on(std::uint32_t port, const R& record) {
  return {port, flat::pack(record)};
}

Transaction tlp(bool write, std::uint64_t address, std::uint64_t words, std::uint64_t first_be,
                std::uint64_t last_be, std::uint64_t tag = 0) {
  return on(dma::kTxHeader, dma::TxHeader{.format = write ? 2U : 0U,
                                          .length = words,
                                          .requester = 0x100,
                                          .tag = tag,
                                          .last_be = last_be,
                                          .first_be = first_be,
                                          .word2 = address});
}

Transaction completion(std::uint64_t tag, std::uint64_t words, std::uint64_t status = 0) {
  return on(dma::kRxHeader, dma::RxHeader{.length = words, .status = status, .tag = tag});
}

dma::Settings limited() {
  return {.bus_master = 1, .tags = 2, .completion_buffer = 4096, .posted_headers = 3};
}

TEST_CASE("A DMA write may be cut anywhere, but must write its own bytes once") {
  using namespace dma;
  // 150 bytes at 0xFF2, from a design that takes its data unasked and cuts through.
  std::vector<Transaction> script{
      on(kSettings, limited()),          on(kRequest, Request{1, kWrite, 0, 7, 0xFF2, 150}),
      tlp(true, 0xFF0, 4, 0xC, 0xF),     {kTxPayload, memory(0xFF0, 16)},
      {kTxPayload, memory(0x1010, 120)}, tlp(true, 0x1010, 30, 0xF, 0xF),
      {kWriteData, memory(0xFF2, 150)},  tlp(true, 0x1000, 4, 0xF, 0xF),
      {kTxPayload, memory(0x1000, 16)},  on(kWriteStatus, Status{7, 0})};
  const auto expect = [&](const char* text) {
    CHECK_THAT(verdict("dma", script), Catch::StartsWith(text));
  };
  CHECK(verdict("dma", script).empty());
  SECTION("a wrong byte, before the right one is known") {
    script[3].bytes[5] ^= 1U;
    expect("byte 3 of write 7");
  }
  SECTION("a byte too many") {
    script[2] = tlp(true, 0xFF0, 4, 0xE, 0xF);
    expect("address");
  }
  SECTION("bytes twice") {
    script[7] = tlp(true, 0x1004, 4, 0xF, 0xF);
    expect("address");
  }
  SECTION("a byte too few") {
    script[7] = tlp(true, 0x1000, 4, 0xF, 0x7);
    expect("the data of write 7");
  }
  SECTION("across 4 KiB") {
    script[2] = tlp(true, 0xFF0, 8, 0xC, 0xF);
    expect("length");
  }
  SECTION("more than MPS") {
    script[5] = tlp(true, 0x1000, 34, 0xF, 0xF);
    expect("length");
  }
  SECTION("without credits") {
    Settings scarce = limited();
    scarce.posted_headers = 2;
    script[0] = on(kSettings, scarce);
    expect("posted headers");
    script.insert(script.begin() + 3, on(kReturned, Returned{.posted_headers = 1}));
    CHECK(verdict("dma", script).empty());
  }
  SECTION("a status before the data") {
    std::swap(script[6], script[9]);
    expect("id");
  }
  SECTION("a fence that passes it") {
    script.insert(script.begin() + 2,
                  {on(kRequest, Request{1, kFence, 0, 8}), on(kWriteStatus, Status{8, 0})});
    expect("id");
  }
}

TEST_CASE("A DMA read may use any tags and whole beats, but must deliver what memory gave") {
  using namespace dma;
  std::vector<Transaction> script{on(kSettings, limited()),
                                  on(kRequest, Request{1, kRead, 0, 7, 0x2005, 140}),
                                  tlp(false, 0x2000, 32, 0xF, 0xF, 200),
                                  tlp(false, 0x2080, 16, 0xF, 0xF, 9),
                                  completion(200, 16),
                                  completion(9, 16),
                                  {kRxPayload, memory(0x2000, 64)},
                                  {kRxPayload, memory(0x2080, 64)},
                                  completion(200, 16),
                                  {kRxPayload, memory(0x2040, 64)},
                                  on(kReadStatus, Status{7, 0}),
                                  {kReadData, memory(0x2005, 140)}};
  const auto expect = [&](const char* text) {
    CHECK_THAT(verdict("dma", script), Catch::StartsWith(text));
  };
  CHECK(verdict("dma", script).empty());
  SECTION("a wrong byte") {
    script[11].bytes[139] ^= 1U;
    expect("byte 139 of read 7");
  }
  SECTION("a tag in use") {
    script[3] = tlp(false, 0x2080, 16, 0xF, 0xF, 200);
    expect("tag");
  }
  SECTION("too many tags") {
    script.insert(script.begin() + 4, tlp(false, 0x2080, 1, 0xF, 0, 10));
    expect("reads in flight");
  }
  SECTION("memory that nobody asked for") {
    script[3] = tlp(false, 0x2100, 16, 0xF, 0xF, 9);
    expect("address");
  }
  SECTION("an error without a cause") {
    script[10] = on(kReadStatus, Status{7, 1});
    expect("error");
  }
  SECTION("a cause without an error") {
    script[8] = completion(200, 0, 1);
    script.erase(script.begin() + 9);
    expect("error of read 7");
    script[9] = on(kReadStatus, Status{7, 1});
    CHECK(verdict("dma", script).empty());
  }
  SECTION("no status") {
    script.erase(script.begin() + 10);
    expect("the status of read 7");
  }
}

TEST_CASE("A push may come out whole or plain, once, and never with other bytes") {
  using namespace doorbell;
  Bytes wqe = memory(0, 128);
  std::ranges::copy(Bytes{0, 0xFF, 0xFF, 8, 0x12, 0x34, 0x56, 5}, wqe.begin());
  const auto piece = [&](std::size_t at, std::uint64_t offset) {
    return Transaction{
        kWrite, pack_with<kPieceBytes>(Write{1, 2, offset, 64}, std::span(wqe).subspan(at, 64))};
  };
  const Transaction first = piece(0, 0x900);
  const Transaction second = piece(64, 0x940);
  const auto send = [&](std::uint64_t blocks, std::uint64_t producer = 1) {
    return Transaction{kSend, pack_with<kWqeBytes>(Send{1, 2, 0x123456, producer, 0xFFFF, blocks},
                                                   std::span(wqe).first(64 * blocks))};
  };
  CHECK(verdict("doorbell", {first, second, send(2)}).empty());
  CHECK(verdict("doorbell", {first, send(0), second}).empty());
  CHECK(verdict("doorbell", {first, second}) == "the doorbell of queue 0x123456");
  CHECK(verdict("doorbell", {first, second, send(2), send(0)}) == "queue");
  CHECK(verdict("doorbell", {first, second, send(0, 0)}) == "producer");
  CHECK(verdict("doorbell", {first, piece(64, 0x980), second, send(2)}) == "pushed_blocks");
  wqe[127] ^= 1U;
  CHECK(verdict("doorbell", {first, second, send(2)}) == "wqe15");
}

}  // namespace
}  // namespace rnicsim::rtl
