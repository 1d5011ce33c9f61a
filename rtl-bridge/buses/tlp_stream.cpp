#include "rtl-bridge/buses/tlp_stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "rtl-bridge/buses/doorbell_writes.h"
#include "rtl-bridge/buses/handshake.h"
#include "rtl-bridge/buses/link.h"
#include "rtl-bridge/predictors/dma_edge.h"

namespace rnicsim::rtl {
namespace {

using Order = BusBinding::Order;

/// From the order of the wire to that of the lanes, or back.
void reorder(std::span<std::uint8_t> bytes, Order order) {
  if (order == Order::kMsbFirst) std::ranges::reverse(bytes);
  for (std::size_t at = 0; order == Order::kDwords && at + 4 <= bytes.size(); at += 4) {
    std::ranges::reverse(bytes.subspan(at, 4));
  }
}

struct TlpPins {
  explicit TlpPins(const BusPins& pins)
      : data(pins["data"]),
        header(pins["hdr"]),
        keep(pins["keep"]),
        first(pins["first"]),
        last(pins["last"]),
        lanes(data.bits / 8),
        header_order(pins.binding().header_order),
        payload_order(pins.binding().payload_order) {
    if (header_order == Order::kUsual) header_order = header ? Order::kMsbFirst : Order::kDwords;
  }

  /// Whether bit `number` of keep is high in a beat that begins the last `left` bytes.
  [[nodiscard]] bool keeps(std::uint32_t number, std::size_t left) const {
    return number * (lanes / keep.bits) < left;
  }

  Pin data, header, keep, first, last;
  std::uint32_t lanes;
  Order header_order, payload_order;
};

class TlpMonitor final : public Transactor {
 public:
  explicit TlpMonitor(const BusSetting& setting)
      : Transactor(setting.place()),
        pins_(setting.pins),
        sink_(setting.place(), setting.pins, "", {"data", "hdr", "keep", "first", "last"}),
        exchange_(setting.exchange),
        link_(setting.exchange) {}

  void drive(sim::Cycle /*cycle*/) override {
    room_ = link_.has_room();
    sink_.drive(room_ && !exchange_.stalls(dma::kTxHeader));
  }

  std::uint32_t sample(sim::Cycle cycle) override {
    const bool transfers = sink_.sample(cycle);
    expect_event(room_ && sink_.refused() ? cycle + 1 : sim::kNever);
    if (transfers) gather(cycle);
    return transfers ? 1 : 0;
  }

  [[nodiscard]] bool holds_up() const override { return !room_; }
  [[nodiscard]] bool pending() const override { return !bytes_.empty() || sink_.refused(); }
  void finish(sim::Cycle cycle) const override {
    if (!bytes_.empty()) fail(sink_.place(), cycle, "last", "the end of the TLP", "nothing more");
  }

 private:
  void gather(sim::Cycle cycle) {
    const std::size_t before = bytes_.size();
    if (pins_.first && pins_.first.high() != (before == 0)) {
      fail(sink_.place(), cycle, "first", before == 0 ? "1, as a TLP starts" : "0, within a TLP",
           before == 0 ? "0" : "1");
    }
    if (before == 0) begin(cycle);
    bytes_.insert(bytes_.end(), pins_.data.data, pins_.data.data + pins_.lanes);
    const std::size_t inline_header = pins_.header ? 0 : tlp_.header_bytes();
    const std::size_t total = inline_header + tlp_.payload_bytes();
    check_beat(total - before, total, cycle);
    if (bytes_.size() < total) return;

    if (!pins_.header) read_header(bytes_.data(), inline_header);
    std::fill(tlp_.header.begin() + tlp_.header_bytes(), tlp_.header.end(), 0);
    tlp_.payload.assign(bytes_.data() + inline_header, bytes_.data() + total);
    reorder(tlp_.payload, pins_.payload_order);
    bytes_.clear();
    link_.send(std::exchange(tlp_, WireTlp()), began_, cycle);
    sink_.end_transaction();
  }

  /// The first dword tells how long the TLP is.
  void begin(sim::Cycle cycle) {
    began_ = cycle;
    pins_.header ? read_header(pins_.header.data, pins_.header.bits / 8)
                 : read_header(pins_.data.data, 4);
  }

  void read_header(const std::uint8_t* lanes, std::size_t bytes) {
    std::copy_n(lanes, bytes, tlp_.header.begin());
    reorder({tlp_.header.data(), bytes}, pins_.header_order);
  }

  void check_beat(std::size_t left, std::size_t total, sim::Cycle cycle) const {
    const auto wrong = [&](std::string signal, bool wanted) {
      fail(sink_.place(), cycle, std::move(signal),
           fmt::format("{:d}, as the header calls for {} bytes of data and {} came before", wanted,
                       total, total - left),
           wanted ? "0" : "1");
    };
    const bool last = left <= pins_.lanes;
    if (pins_.last && pins_.last.high() != last) wrong("last", last);
    if (!pins_.data && total != 0) {
      fail(sink_.place(), cycle, "hdr", "a TLP without data, as there is no port for it",
           "a write");
    }
    for (std::uint32_t bit = 0; bit < pins_.keep.bits && total != 0; ++bit) {
      const bool wanted = pins_.keeps(bit, left);
      if (pins_.keep.slice(bit, 1).high() != wanted) wrong(fmt::format("keep[{}]", bit), wanted);
    }
  }

  TlpPins pins_;
  Sink sink_;
  Exchange& exchange_;
  Link link_;
  WireTlp tlp_;
  std::vector<std::uint8_t> bytes_;  // whole beats of the data port
  sim::Cycle began_ = 0;
  bool room_ = true;
};

class TlpDriver final : public Transactor {
 public:
  explicit TlpDriver(const BusSetting& setting)
      : Transactor(setting.place()),
        pins_(setting.pins),
        source_(setting.pins, ""),
        exchange_(setting.exchange),
        link_(setting.exchange) {
    if (setting.pins.binding().use == BusBinding::Use::kDoorbells) doorbells_.emplace(setting);
  }

  void drive(sim::Cycle cycle) override {
    expect_event(sim::kNever);
    if (!open_) {
      if (std::optional<WireTlp> tlp = next(cycle)) start(std::move(*tlp));
    }
    if (open_ && !source_.offered) {
      expect_event(cycle + 1);
      if (!(doorbells_ ? doorbells_->stalls(1) : exchange_.stalls(dma::kRxPayload))) show_beat();
    }
    source_.drive();
  }

  std::uint32_t sample(sim::Cycle cycle) override {
    const bool transfers = source_.sample();
    note_waiting(source_.offered, cycle);
    if (transfers && (sent_ += pins_.lanes) >= bytes_.size()) {
      open_ = false;
      if (doorbells_) doorbells_->taken();
      end_transaction();
    }
    return transfers ? 1 : 0;
  }

  [[nodiscard]] bool pending() const override { return open_; }
  void finish(sim::Cycle cycle) const override {
    if (open_) fail(place(), cycle, "ready", "1", "0 until the end");
  }

 private:
  std::optional<WireTlp> next(sim::Cycle cycle) {
    if (!doorbells_) return link_.receive(cycle);
    const std::optional<DoorbellWrites::Write> write = doorbells_->offer(cycle);
    if (!write) return {};
    WireTlp tlp =
        WireTlp::request(true, write->address, static_cast<std::uint32_t>(write->bytes.size()), 0);
    std::ranges::copy(write->bytes, &tlp.payload[write->address % 4]);
    return tlp;
  }

  void start(WireTlp tlp) {
    tlp.header.resize(pins_.header ? pins_.header.bits / 8 : tlp.header_bytes());
    reorder(tlp.header, pins_.header_order);
    reorder(tlp.payload, pins_.payload_order);
    bytes_ = std::move(tlp.payload);
    if (pins_.header) {
      std::ranges::copy(tlp.header, pins_.header.data);
    } else {
      bytes_.insert(bytes_.begin(), tlp.header.begin(), tlp.header.end());
    }
    sent_ = 0;
    open_ = true;
  }

  void show_beat() {
    const std::size_t left = bytes_.size() - sent_;
    std::memset(pins_.data.data, kJunkLane, pins_.lanes);
    std::copy_n(bytes_.data() + sent_, std::min<std::size_t>(left, pins_.lanes), pins_.data.data);
    for (std::uint32_t bit = 0; bit < pins_.keep.bits; ++bit) {
      pins_.keep.slice(bit, 1).drive(pins_.keeps(bit, left));
    }
    set_if_there(pins_.first, sent_ == 0 ? 1 : 0);
    pins_.last.drive(left <= pins_.lanes);
    source_.offered = true;
  }

  TlpPins pins_;
  Source source_;
  Exchange& exchange_;
  Link link_;
  std::optional<DoorbellWrites> doorbells_;
  std::vector<std::uint8_t> bytes_;
  std::size_t sent_ = 0;
  bool open_ = false;
};

}  // namespace

std::unique_ptr<Transactor> make_tlp_monitor(const BusSetting& setting) {
  return std::make_unique<TlpMonitor>(setting);
}

std::unique_ptr<Transactor> make_tlp_driver(const BusSetting& setting) {
  return std::make_unique<TlpDriver>(setting);
}

}  // namespace rnicsim::rtl
