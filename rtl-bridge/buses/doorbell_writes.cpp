#include "rtl-bridge/buses/doorbell_writes.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rtl-bridge/pins/axi_writer.h"
#include "rtl-bridge/predictors/doorbell_edge.h"

namespace rnicsim::rtl {
namespace {

std::vector<Term> terms_of(const Entry& entry, std::uint32_t bits, const Edge& edge) {
  if (entry.text.empty()) return {};
  const std::vector<Field> fields = fields_of(edge.interfaces[doorbell::kWrite]);
  return entry.read([&](const std::string& text) { return Term::parse(text, bits, fields); },
                    entry.text);
}

/// Lowest byte first.
std::vector<std::uint8_t> evaluate(const std::vector<Term>& terms, const Transaction& write) {
  std::vector<std::uint8_t> bytes;
  std::uint32_t lsb = 0;
  for (const Term& term : terms) {
    bytes.resize((lsb + term.bits() + 7) / 8);
    Pin{bytes.data()}.slice(lsb, term.bits()).set(term.value(write).value_or(0));
    lsb += term.bits();
  }
  return bytes;
}

class AxiDoorbells final : public Transactor {
 public:
  explicit AxiDoorbells(const BusSetting& setting)
      : Transactor(setting.place()), writes_(setting), writer_(setting.pins, setting.place()) {}

  void drive(sim::Cycle cycle) override {
    if (!writer_.busy()) {
      if (auto write = writes_.offer(cycle)) writer_.start(write->address, std::move(write->bytes));
    }
    const AxiWriter::Gaps gaps{writes_.stalls(1), writes_.stalls(2), writes_.stalls(3)};
    writer_.drive(gaps);
    const bool paused = gaps.address || gaps.data || gaps.response;
    expect_event(paused && pending() ? cycle + 1 : sim::kNever);
  }

  std::uint32_t sample(sim::Cycle cycle) override {
    const bool was_busy = writer_.busy();
    const std::uint32_t transfers = writer_.sample(cycle);
    note_waiting(writer_.offers(), cycle);
    if (was_busy && !writer_.busy()) {
      writes_.taken();
      end_transaction();
    }
    return transfers;
  }

  [[nodiscard]] bool pending() const override {
    return writer_.busy() || writer_.responses_owed() != 0;
  }

  void finish(sim::Cycle cycle) const override {
    if (writer_.busy()) fail(place(), cycle, "ready", "1 on AW and W", "0");
    if (writer_.responses_owed() == 0) return;
    fail(place(), cycle, "bvalid", fmt::format("{} more responses", writer_.responses_owed()),
         "none");
  }

 private:
  DoorbellWrites writes_;
  AxiWriter writer_;
};

}  // namespace

DoorbellWrites::DoorbellWrites(const BusSetting& setting)
    : exchange_(setting.exchange),
      base_(setting.pins.binding().base),
      address_(terms_of(setting.pins.binding().address, 64, setting.edge)),
      value_(terms_of(setting.pins.binding().value, 8 * setting.pins.binding().value_bytes,
                      setting.edge)) {}

std::optional<DoorbellWrites::Write> DoorbellWrites::offer(sim::Cycle cycle) {
  const Transaction* input = exchange_.offer(doorbell::kWrite);
  if (input == nullptr) return {};
  first_ = cycle;
  if (!address_.empty()) {
    return Write{base_ + bits_at(evaluate(address_, *input).data(), 0, 64),
                 evaluate(value_, *input)};
  }
  const doorbell::WholeWrite write(input->bytes.data());
  const doorbell::Write& head = write.head;
  const auto length = std::clamp<std::uint64_t>(head.length, 1, doorbell::kPieceBytes);
  return Write{base_ + (head.function << 24U | head.page << 12U | head.offset),
               std::vector<std::uint8_t>(write.data.data(), write.data.data() + length)};
}

void DoorbellWrites::taken() { exchange_.taken(doorbell::kWrite, first_); }

bool DoorbellWrites::stalls(std::uint32_t channel) const {
  return exchange_.stalls(doorbell::kWrite, channel);
}

std::unique_ptr<Transactor> make_axi_doorbells(const BusSetting& setting) {
  return std::make_unique<AxiDoorbells>(setting);
}

}  // namespace rnicsim::rtl
