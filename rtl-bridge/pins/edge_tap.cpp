#include "rtl-bridge/pins/edge_tap.h"

#include <algorithm>
#include <memory>

namespace rnicsim::rtl {
namespace {

class Tap {
 public:
  Tap(std::uint32_t index, bool input, TransactionListener listener)
      : index_(index), input_(input), listener_(std::move(listener)) {}

  void written(const std::uint8_t* begin, const std::uint8_t* end, sim::Run run, bool last,
               bool bad) {
    if (!open_) {
      // The slot keeps the memory of an earlier transaction.
      Held& fresh = held_.append();
      fresh.transaction.interface = index_;
      fresh.transaction.bytes.clear();
      fresh.transaction.first = sim::kNever;
      fresh.beats = 0;
    }
    Held& newest = held_.back();
    newest.transaction.bytes.insert(newest.transaction.bytes.end(), begin, end);
    newest.transaction.bad = bad;
    newest.beats += run.beats;
    open_ = !last;
    if (!input_) moved(run);
  }

  /// A run never spans two transactions.
  void moved(sim::Run run) {
    Held& oldest = held_.front();
    oldest.transaction.first = std::min(oldest.transaction.first, run.first);
    oldest.beats -= run.beats;
    if (oldest.beats != 0 || (open_ && held_.size() == 1)) return;
    oldest.transaction.last = run.end() - 1;
    // The listener may write to the stream, which moves the ring.
    std::swap(whole_, oldest.transaction);
    held_.drop();
    listener_(whole_);
  }

 private:
  struct Held {
    Transaction transaction;
    std::uint32_t beats = 0;  ///< written and not yet taken
  };
  /// Unlike pop(), drop() leaves the slot its memory.
  struct Queue : sim::Ring<Held> {
    void drop() {
      Held& slot = front();
      slot = pop();
    }
  };

  std::uint32_t index_;
  bool input_;
  TransactionListener listener_;
  Queue held_;
  Transaction whole_;
  bool open_ = false;
};

}  // namespace

void tap(EdgeStreams& streams, std::uint32_t index, TransactionListener listener) {
  const Interface& interface = streams.edge().interfaces[index];
  const bool input = interface.direction == Interface::Direction::kInput;
  const auto state = std::make_shared<Tap>(index, input, std::move(listener));
  if (input) streams.stream(index).on_take.listen([state](sim::Run run) { state->moved(run); });
  if (interface.kind == Interface::Kind::kPackets) {
    streams.packets(index).on_write.listen([state](const sim::Burst& burst) {
      state->written(burst.packet() + burst.begin, burst.packet() + burst.end, burst.run,
                     burst.last, burst.error);
    });
  } else {
    streams.records(index).on_write.listen([state](sim::Cycle cycle, const Record& record) {
      state->written(record.data(), record.data() + record.size(), {cycle, 1}, true, false);
    });
  }
}

}  // namespace rnicsim::rtl
