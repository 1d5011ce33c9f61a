#include "rtl-bridge/buses/axi_slave.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "rtl-bridge/buses/axi_burst.h"
#include "rtl-bridge/buses/handshake.h"

namespace rnicsim::rtl {
namespace {

constexpr std::size_t kMostBursts = 32;       // open at once, each way
constexpr std::size_t kMostEarlyBeats = 512;  // of write data ahead of its address
constexpr std::uint64_t kSlaveError = 2;

struct Open {
  Open(const Burst& of, sim::Cycle cycle)
      : burst(of),
        access(std::make_shared<Access>(
            Access{of.whole().address, std::vector<std::uint8_t>(of.whole().bytes),
                   std::vector<std::uint8_t>(of.whole().bytes), 0, cycle})) {}

  Burst burst;
  std::shared_ptr<Access> access;
  std::uint32_t beats = 0;  ///< transferred so far
};

struct WriteBeat {
  std::vector<std::uint8_t> bytes;
  std::vector<std::uint8_t> strobes;
  bool last = false;
  sim::Cycle cycle = 0;
};

class AxiSlave final : public Transactor {
 public:
  AxiSlave(const BusSetting& setting, std::unique_ptr<Memory> memory)
      : Transactor(setting.place()),
        exchange_(setting.exchange),
        memory_(std::move(memory)),
        in_order_(setting.pins.binding().in_order),
        ar_(setting.place(".ar"), setting.pins, "ar", {"id", "addr", "len", "size", "burst"}),
        aw_(setting.place(".aw"), setting.pins, "aw", {"id", "addr", "len", "size", "burst"}),
        w_(setting.place(".w"), setting.pins, "w", {"data", "strb", "last"}),
        r_(setting.pins, "r"),
        b_(setting.pins, "b"),
        read_burst_(setting.pins, "ar"),
        write_burst_(setting.pins, "aw"),
        wdata_(setting.pins["wdata"]),
        wstrb_(setting.pins["wstrb"]),
        wlast_(setting.pins["wlast"]),
        rid_(setting.pins["rid"]),
        rdata_(setting.pins["rdata"]),
        rresp_(setting.pins["rresp"]),
        rlast_(setting.pins["rlast"]),
        bid_(setting.pins["bid"]) {}

  void drive(sim::Cycle cycle) override {
    expect_event(memory_->collect(cycle) ? cycle + 1 : sim::kNever);
    const Memory::Paces paces = memory_->paces();
    room_ = memory_->has_room();
    const auto takes = [&](std::uint32_t channel, bool space) {
      return room_ && space && !exchange_.stalls(paces.requests, channel);
    };
    ar_.drive(takes(0, reads_.size() < kMostBursts));
    aw_.drive(takes(1, writes_.size() + responses_.size() < kMostBursts));
    w_.drive(takes(2, beats_.size() < kMostEarlyBeats));

    const auto next = [&](const Source& channel, const std::deque<Open>& open, std::uint32_t salt) {
      const std::size_t chosen = channel.offered ? open.size() : choose(open, cycle);
      if (chosen == open.size()) return chosen;
      expect_event(cycle + 1);
      return exchange_.stalls(paces.answers, salt) ? open.size() : chosen;
    };
    if (const std::size_t read = next(r_, reads_, 1); read < reads_.size()) show_read(read);
    if (const std::size_t done = next(b_, responses_, 2); done < responses_.size()) respond(done);
    r_.drive();
    b_.drive();
  }

  std::uint32_t sample(sim::Cycle cycle) override {
    std::uint32_t transfers = (r_.sample() ? 1 : 0) + (b_.sample() ? 1 : 0);
    note_waiting(r_.offered || b_.offered, cycle);
    if (ar_.sample(cycle)) {
      ++transfers;
      memory_->read(reads_.emplace_back(read_burst_.read(ar_.place(), cycle), cycle).access, cycle);
      ar_.end_transaction();
    }
    if (aw_.sample(cycle)) {
      ++transfers;
      writes_.emplace_back(write_burst_.read(aw_.place(), cycle), cycle);
      aw_.end_transaction();
    }
    if (w_.sample(cycle)) {
      ++transfers;
      take_beat(cycle);
    }
    for (; !writes_.empty() && !beats_.empty(); beats_.pop_front()) store(beats_.front(), cycle);
    if (room_ && refuses()) expect_event(cycle + 1);
    return transfers;
  }

  [[nodiscard]] bool holds_up() const override { return !room_; }
  [[nodiscard]] bool pending() const override {
    return waiting() || refuses() || !reads_.empty() || !writes_.empty() || !beats_.empty() ||
           !responses_.empty();
  }

  void finish(sim::Cycle cycle) const override {
    if (!writes_.empty()) fail(w_.place(), cycle, "wvalid", "the rest of a burst", "nothing more");
    if (!beats_.empty()) {
      fail(aw_.place(), cycle, "awvalid", "the address of the data on W", "nothing more");
    }
    if (waiting()) {
      fail(place(), cycle, r_.offered ? "rready" : "bready", "1",
           fmt::format("0 for the last {} cycles", cycle - waiting_since()));
    }
    memory_->finish(cycle);
  }

 private:
  [[nodiscard]] bool refuses() const { return ar_.refused() || aw_.refused() || w_.refused(); }

  /// Any burst that is answered and is the oldest of its ID; past the end if there is none.
  [[nodiscard]] std::size_t choose(const std::deque<Open>& open, sim::Cycle cycle) const {
    const std::size_t count = in_order_ ? std::min<std::size_t>(open.size(), 1) : open.size();
    const std::uint64_t start = count > 1 ? sim::mix(cycle / 4) % count : 0;
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t at = (start + i) % count;
      if (open[at].access->awaited != 0) continue;
      std::size_t oldest = 0;
      while (open[oldest].burst.id != open[at].burst.id) ++oldest;
      if (oldest == at) return at;
    }
    return open.size();
  }

  void show_read(std::size_t which) {
    Open& read = reads_[which];
    const Burst::Span beat = read.burst.beat(read.beats++);
    const std::uint32_t lanes = rdata_.bits / 8;
    const std::uint64_t at = beat.address - read.access->address;
    const std::uint8_t* good = &read.access->good[at];
    std::memset(rdata_.data, kJunkLane, lanes);
    std::memcpy(rdata_.data + beat.address % lanes, &read.access->bytes[at], beat.bytes);
    set_if_there(rresp_, std::count(good, good + beat.bytes, 0) != 0 ? kSlaveError : 0);
    set_if_there(rid_, read.burst.id);
    const bool last = read.beats == read.burst.beats;
    set_if_there(rlast_, last ? 1 : 0);
    r_.offered = true;
    if (last) reads_.erase(reads_.begin() + static_cast<std::ptrdiff_t>(which));
  }

  void respond(std::size_t which) {
    set_if_there(bid_, responses_[which].burst.id);
    b_.offered = true;
    responses_.erase(responses_.begin() + static_cast<std::ptrdiff_t>(which));
  }

  void take_beat(sim::Cycle cycle) {
    const std::uint32_t lanes = wdata_.bits / 8;
    WriteBeat beat{std::vector<std::uint8_t>(wdata_.data, wdata_.data + lanes),
                   std::vector<std::uint8_t>(lanes), value_or(wlast_, 0) != 0, cycle};
    for (std::uint32_t lane = 0; wstrb_ && lane < lanes; ++lane) {
      beat.strobes[lane] = wstrb_.slice(lane, 1).high() ? 1 : 0;
    }
    beats_.push_back(std::move(beat));
  }

  void store(const WriteBeat& beat, sim::Cycle cycle) {
    Open& write = writes_.front();
    const Burst::Span span = write.burst.beat(write.beats++);
    const std::uint64_t low = span.address % beat.bytes.size();
    for (std::uint64_t lane = 0; lane < beat.bytes.size(); ++lane) {
      const bool addressed = lane - low < span.bytes;
      if (wstrb_ ? beat.strobes[lane] == 0 : !addressed) continue;
      if (!addressed) {
        fail(w_.place(), beat.cycle, "wstrb",
             fmt::format("only lanes {} to {}, for the beat at {:#x}", low, low + span.bytes - 1,
                         span.address),
             fmt::format("lane {}", lane));
      }
      const std::uint64_t at = span.address - write.access->address + lane - low;
      write.access->bytes[at] = beat.bytes[lane];
      write.access->good[at] = 1;
    }
    const bool last = write.beats == write.burst.beats;
    if (wlast_ && beat.last != last) {
      fail(w_.place(), beat.cycle, "wlast",
           fmt::format("{:d} on beat {} of {}", last, write.beats, write.burst.beats),
           last ? "0" : "1");
    }
    if (!last) return;
    memory_->write(write.access, cycle);
    responses_.push_back(std::move(write));
    writes_.pop_front();
    w_.end_transaction();
  }

  Exchange& exchange_;
  std::unique_ptr<Memory> memory_;
  bool in_order_;
  Sink ar_, aw_, w_;
  Source r_, b_;
  BurstPins read_burst_, write_burst_;
  Pin wdata_, wstrb_, wlast_, rid_, rdata_, rresp_, rlast_, bid_;
  std::deque<Open> reads_, writes_, responses_;
  std::deque<WriteBeat> beats_;
  bool room_ = true;
};

}  // namespace

std::unique_ptr<Transactor> make_axi_slave(const BusSetting& setting,
                                           std::unique_ptr<Memory> memory) {
  return std::make_unique<AxiSlave>(setting, std::move(memory));
}

}  // namespace rnicsim::rtl
