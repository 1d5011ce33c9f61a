#include <fmt/core.h>

#include <list>

#include "model/protocol/doorbell.h"
#include "model/protocol/wqe.h"
#include "rtl-bridge/predictors/doorbell_edge.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace doorbell {
namespace {

ItemLayout with_words(flat::Widths fields, const char* prefix, std::uint32_t first_byte,
                      std::uint32_t end_byte) {
  for (std::uint32_t at = first_byte; at < end_byte; at += 8) {
    fields.emplace_back(prefix + std::to_string(at / 8), 64);
  }
  return ItemLayout::of(fields);
}

Edge edge(const Geometry& /*geometry*/) {
  using enum Interface::Kind;
  constexpr auto kOutput = Interface::Direction::kOutput;
  // The first eight bytes have the names that they have in a send doorbell.
  flat::Widths write = flat::widths<Write>();
  write.insert(write.end(),
               {{"modifier", 8}, {"index", 16}, {"opcode", 8}, {"queue", 24}, {"size", 8}});
  return {{
      {.name = "settings", .kind = kLevels, .layout = flat::layout<Settings>()},
      {.name = "write", .layout = with_words(write, "data", 8, kPieceBytes)},
      {.name = "released", .kind = kPulses, .layout = flat::layout<Released>()},
      {.name = "send",
       .direction = kOutput,
       .layout = with_words(flat::widths<Send>(), "wqe", 0, kWqeBytes),
       .qp_field = "queue",
       .judged = true},
      {.name = "event", .direction = kOutput, .layout = flat::layout<Event>(), .qp_field = "queue"},
  }};
}

/// Every send doorbell must come out once, in its queue's order. Any push may become a plain
/// doorbell, but a WQE that is passed on must have come whole and in order.
class DoorbellPredictor final : public Predictor {
 public:
  void input(const Transaction& taken, Expected& expected) override {
    if (taken.interface != kWrite) return;
    const WholeWrite write(taken.bytes.data());
    if (write.head.offset < protocol::kUarBlueFlame) {
      decode_event(write, expected);
    } else if (write.head.offset % kWqeBytes == 0 && write.head.length >= 8) {
      begin(write);
    } else {
      extend(write);
    }
  }

  std::optional<Difference> judge(const Transaction& output, Expected& /*expected*/) override {
    const WholeSend send(output.bytes.data());
    const auto rung = std::ranges::find_if(rung_, [&](const Rung& one) {
      return one.send.function == send.head.function && one.send.queue == send.head.queue;
    });
    if (rung == rung_.end()) {
      return Difference{"queue", "one that has been rung", fmt::format("{:#x}", send.head.queue)};
    }
    if (std::optional<Difference> difference = compare(*rung, send)) return difference;
    rung_.erase(rung);
    return {};
  }

  [[nodiscard]] std::string owed() const override {
    if (rung_.empty()) return {};
    return fmt::format("the doorbell of queue {:#x}", rung_.front().send.queue);
  }

 private:
  struct Rung {
    Send send;
    std::uint64_t half = 0;
    std::vector<std::uint8_t> wqe;
    bool open = false;  // further pieces belong to it
  };

  static void decode_event(const WholeWrite& write, Expected& expected) {
    const Write& head = write.head;
    const std::uint32_t word = protocol::load_be32(write.data.data());
    Event event{.function = head.function, .page = head.page};
    event.consumer_index = word & protocol::kMask24;
    if (head.offset == protocol::kUarCqDoorbell && head.length == 8) {
      event.queue = protocol::load_be24(&write.data[5]);
      event.sequence = protocol::decode_cq_arm(word).sequence;
      event.solicited_only = protocol::decode_cq_arm(word).solicited_only ? 1 : 0;
    } else if ((head.offset == protocol::kUarEqArm || head.offset == protocol::kUarEqUpdate) &&
               head.length == 4) {
      event.kind = head.offset == protocol::kUarEqArm ? Event::kEqArm : Event::kEqUpdate;
      event.queue = write.data[0];
    } else {
      return;
    }
    expected.push_back({kEvent, flat::pack(event)});
  }

  static bool in_half(const Rung& rung, const Write& write) {
    return rung.send.function == write.function && rung.send.page == write.page &&
           rung.half == write.offset / kWqeBytes;
  }

  void begin(const WholeWrite& write) {
    const Write& head = write.head;
    const protocol::WqeDoorbell control = protocol::decode_wqe_doorbell(write.data.data());
    for (Rung& other : rung_) other.open = other.open && !in_half(other, head);
    const std::uint64_t blocks = protocol::wqe_blocks(control.ds);
    rung_.push_back({{head.function, head.page, control.qpn, (control.index + blocks) & 0xFFFFU,
                      control.index, blocks},
                     head.offset / kWqeBytes,
                     {},
                     true});
    extend(write);
  }

  void extend(const WholeWrite& write) {
    for (Rung& rung : rung_) {
      if (!rung.open || !in_half(rung, write.head)) continue;
      rung.open =
          write.head.length == kPieceBytes && write.head.offset % kWqeBytes == rung.wqe.size();
      if (rung.open) rung.wqe.insert(rung.wqe.end(), write.data.begin(), write.data.end());
      if (rung.wqe.size() == rung.send.pushed_blocks * kPieceBytes) rung.open = false;
    }
  }

  static std::optional<Difference> compare(const Rung& rung, const WholeSend& actual) {
    const bool whole = rung.wqe.size() == rung.send.pushed_blocks * kPieceBytes;
    Send send = rung.send;
    if (!whole || actual.head.pushed_blocks == 0) send.pushed_blocks = 0;
    const auto wanted = std::bit_cast<flat::Values<Send>>(send);
    const auto got = std::bit_cast<flat::Values<Send>>(actual.head);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i] == got[i]) continue;
      return Difference{Send::kFields.at(i).name, fmt::format("{:#x}", wanted[i]),
                        fmt::format("{:#x}", got[i])};
    }
    for (std::size_t at = 0; at < send.pushed_blocks * kPieceBytes; at += 8) {
      const std::uint64_t written = protocol::load_be64(&rung.wqe[at]);
      const std::uint64_t passed = protocol::load_be64(&actual.data.at(at));
      if (written == passed) continue;
      return Difference{fmt::format("wqe{}", at / 8), fmt::format("{:#x}", written),
                        fmt::format("{:#x}", passed)};
    }
    return {};
  }

  std::list<Rung> rung_;  // oldest first
};

std::unique_ptr<Predictor> predictor(const Geometry& /*geometry*/) {
  return std::make_unique<DoorbellPredictor>();
}

}  // namespace
}  // namespace doorbell

std::vector<ModuleRules> doorbell_rules() {
  return {{.name = "doorbell",
           .block = "doorbell",
           .geometry = {{"PushBuffers", 16}},
           .edge = doorbell::edge,
           .predictor = doorbell::predictor}};
}

}  // namespace rnicsim::rtl
