// Judges a DMA engine by what it reads and writes. It is free in how it cuts requests, in its tags,
// and in how channels, reads and writes interleave.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "rtl-bridge/predictors/dma_link_rules.h"

namespace rnicsim::rtl::dma {
namespace {

/// A bus master may read whole beats, of up to this many bytes.
constexpr std::uint64_t kWidestBeat = 128;

Verdict unexpected(const char* field, const char* expected, std::string actual) {
  return Difference{field, expected, std::move(actual)};
}

bool overlaps(const Request& request, std::uint64_t address, std::uint64_t bytes) {
  return address - request.address < request.length || request.address - address < bytes;
}

class DmaPredictor final : public Predictor {
 public:
  explicit DmaPredictor(const Geometry& geometry)
      : reports_reads_(!geometry.contains("without read_status")),
        reports_writes_(!geometry.contains("without write_status")) {}

  void input(const Transaction& taken, Expected& /*expected*/) override {
    const std::uint8_t* record = taken.bytes.data();
    switch (taken.interface) {
      case kSettings:
        return set(flat::unpack<Settings>(record));
      case kRequest:
        return open(flat::unpack<Request>(record));
      case kWriteData:
        unowned_data_.push_back(taken.bytes);
        return match_write_data();
      case kRxHeader:
        return complete(flat::unpack<RxHeader>(record));
      case kRxPayload:
        rx_payloads_.push_back(taken.bytes);
        return match_completions();
      default:
        return link_.take_back(flat::unpack<Returned>(record));
    }
  }

  Verdict judge(const Transaction& output, Expected& /*expected*/) override {
    if (!fault_) {
      if (Verdict verdict = check(output)) fault_ = std::move(verdict);
    }
    return fault_;
  }

  [[nodiscard]] std::string owed() const override {
    if (fault_) {
      return fmt::format("{} as {}, not {}", fault_->field, fault_->expected, fault_->actual);
    }
    if (!tx_payloads_.empty()) return "the header of a payload";
    if (open_.empty()) return {};
    const Transfer& oldest = *open_.front();
    return fmt::format("the {} of {}", oldest.has_status ? "data" : "status", oldest.name());
  }

 private:
  using Shared = std::shared_ptr<Transfer>;
  /// A packet that is still to come. Its bytes begin after `lead` others.
  struct Awaited {
    Shared transfer;
    std::uint64_t offset = 0, bytes = 0, lead = 0, padded = 0;
  };

  Verdict check(const Transaction& output) {
    const std::uint8_t* record = output.bytes.data();
    if (output.bad) return unexpected("tuser", "0", "1");
    switch (output.interface) {
      case kFetch:
        return fetch(flat::unpack<Piece>(record));
      case kPlace:
        return place(flat::unpack<Piece>(record));
      case kSlot:
        return free_slot(flat::unpack<Slot>(record).channel);
      case kTxHeader:
        return send(flat::unpack<TxHeader>(record));
      case kTxPayload:
        tx_payloads_.push_back(output.bytes);
        return match_tx_payloads();
      case kReadData:
        return deliver(output.bytes);
      default:
        return end(flat::unpack<Status>(record), output.interface == kReadStatus);
    }
  }

  template <class Test>
  [[nodiscard]] Shared oldest(Test test) const {
    const auto found = std::ranges::find_if(open_, [&](const Shared& one) { return test(*one); });
    return found == open_.end() ? nullptr : *found;
  }

  void set(const Settings& settings) {
    link_.set(settings);
    if (link_.bus_master()) return;
    for (const Shared& transfer : open_) transfer->may_fail = true;
  }

  void open(const Request& request) {
    if (open_.empty()) link_.tighten();
    open_.push_back(std::make_shared<Transfer>(request));
    open_.back()->may_fail = !link_.bus_master();
    ++slots_[request.channel];
    if (!is_reported(request)) end_unreported(open_.back());
    match_write_data();
  }

  [[nodiscard]] bool is_reported(const Request& request) const {
    if (request.kind != kRead) return reports_writes_;
    return reports_reads_ || (request.length == 0 && reports_writes_);
  }

  /// Only its bytes are due then, and a read has no way to say that it failed.
  void end_unreported(const Shared& transfer) {
    transfer->has_status = true;
    transfer->failed = transfer->request.kind == kRead;
    if (transfer->finished()) open_.pop_back();
  }

  Verdict free_slot(std::uint64_t channel) {
    if (slots_[channel]-- > 0) return {};
    return unexpected("channel", "one that holds a request", std::to_string(channel));
  }

  Verdict fetch(const Piece& piece) {
    const Shared write = oldest([&](const Transfer& one) {
      return one.request.id == piece.id && one.request.kind != kRead &&
             one.asked_bytes < one.request.length &&
             piece.offset + piece.length <= one.request.length;
    });
    if (!write) return unexpected("id", "a write that has such bytes", std::to_string(piece.id));
    write->asked_bytes += piece.length;
    fetches_.push_back({write, piece.offset});
    return {};
  }

  // A packet that nobody fetched is the whole of the oldest write that has no data yet.
  void match_write_data() {
    for (; !unowned_data_.empty(); unowned_data_.pop_front()) {
      if (fetches_.empty()) {
        const Shared write = oldest([](const Transfer& one) {
          return one.request.kind != kRead && one.request.length != 0 && one.asked_bytes == 0;
        });
        if (!write) return;
        write->asked_bytes = write->request.length;
        fetches_.push_back({write});
      }
      fetches_.front().transfer->supply(fetches_.front().offset, unowned_data_.front());
      if (!fault_) fault_ = settle(fetches_.front().transfer);
      fetches_.pop_front();
    }
  }

  Verdict send(const TxHeader& header) {
    const Sent sent(header);
    if (Verdict verdict = link_.send(header, sent)) return verdict;
    const auto what = [&] { return fmt::format("{} bytes at {:#x}", sent.bytes, sent.address); };
    if (sent.kind == kRead) {
      return is_wanted(sent) ? Verdict{} : unexpected("address", "bytes of an open read", what());
    }
    const Shared write = write_for(sent);
    if (!write) return unexpected("address", "new bytes of a channel's oldest write", what());
    const std::uint64_t offset = sent.address - write->request.address;
    write->claim(offset, sent.bytes);
    write->needs_header = false;
    if (sent.padded == 0) return settle(write);
    tx_headers_.push_back({write, offset, sent.bytes, sent.lead, sent.padded});
    return match_tx_payloads();
  }

  [[nodiscard]] bool is_wanted(const Sent& sent) const {
    const auto covers = [&](const Request& read) {
      return read.kind == kRead && read.function == sent.function && read.length != 0 &&
             sent.address / kWidestBeat >= read.address / kWidestBeat &&
             (sent.address + sent.bytes - 1) / kWidestBeat <=
                 (read.address + read.length - 1) / kWidestBeat;
    };
    return oldest([&](const Transfer& one) { return covers(one.request); }) != nullptr;
  }

  [[nodiscard]] Shared write_for(const Sent& sent) const {
    std::array<bool, 256> blocked{};
    return oldest([&](const Transfer& one) {
      const Request& request = one.request;
      if (request.kind != sent.kind || blocked.at(request.channel)) return false;
      if (sent.kind == kAnswer) {
        return request.address == sent.address && request.length == sent.bytes && one.needs_header;
      }
      blocked.at(request.channel) = !one.all_claimed() && !one.failed;
      return request.function == sent.function &&
             one.can_claim(sent.address - request.address, sent.bytes);
    });
  }

  Verdict match_tx_payloads() {
    for (; !tx_headers_.empty() && !tx_payloads_.empty(); tx_payloads_.pop_front()) {
      const Awaited write = tx_headers_.front();
      const Bytes& payload = tx_payloads_.front();
      tx_headers_.pop_front();
      if (payload.size() != write.padded) {
        return Difference{"length", std::to_string(write.padded), std::to_string(payload.size())};
      }
      write.transfer->deliver(write.offset, std::span(payload).subspan(write.lead, write.bytes));
      if (Verdict verdict = settle(write.transfer)) return verdict;
    }
    return {};
  }

  void complete(const RxHeader& header) {
    const std::optional<LinkRules::Completed> completed = link_.complete(header);
    if (header.status == 0) {
      completions_.push_back(completed.value_or(LinkRules::Completed{}));
      match_completions();
    } else if (completed) {
      for_reads_of(*completed, [](Transfer& read) { read.may_fail = true; });
    }
  }

  template <class Action>
  void for_reads_of(const LinkRules::Completed& completed, Action action) {
    for (auto next = open_.begin(); next != open_.end();) {
      const Shared one = *next++;
      if (one->request.kind == kRead && one->request.function == completed.function &&
          overlaps(one->request, completed.address, completed.bytes)) {
        action(*one);
        if (!fault_) fault_ = settle(one);
      }
    }
  }

  void match_completions() {
    for (; !completions_.empty() && !rx_payloads_.empty(); rx_payloads_.pop_front()) {
      const LinkRules::Completed completed = completions_.front();
      completions_.pop_front();
      if (completed.lead + completed.bytes > rx_payloads_.front().size()) continue;
      const auto bytes = std::span(rx_payloads_.front()).subspan(completed.lead, completed.bytes);
      for_reads_of(completed, [&](Transfer& read) {
        const std::uint64_t early = read.request.address - completed.address;
        if (early < bytes.size()) {
          read.supply(0, bytes.subspan(early));
        } else {
          read.supply(completed.address - read.request.address, bytes);
        }
      });
    }
  }

  Verdict place(const Piece& piece) {
    const Shared read = oldest([&](const Transfer& one) {
      return one.request.id == piece.id && one.request.kind == kRead && !one.all_claimed();
    });
    if (!read || !read->claim(piece.offset, piece.length)) {
      return unexpected("offset", "new bytes of an open read",
                        fmt::format("{} from {} of {}", piece.length, piece.offset, piece.id));
    }
    if (piece.error == 0) {
      places_.push_back({read, piece.offset, piece.length});
      return {};
    }
    read->waive(piece.length);
    return read->may_fail ? settle(read) : unexpected("error", "0", "1");
  }

  // A packet without a place is the whole of the oldest read that has had no data yet.
  Verdict deliver(const Bytes& bytes) {
    if (places_.empty()) {
      const Shared read = oldest(
          [](const Transfer& one) { return one.request.kind == kRead && !one.all_claimed(); });
      if (!read || !read->claim(0, read->request.length)) {
        return unexpected("data", "none, as no read awaits any", "a packet");
      }
      places_.push_back({read, 0, read->request.length});
    }
    const Awaited place = places_.front();
    places_.pop_front();
    if (bytes.size() != place.bytes) {
      return Difference{"length", std::to_string(place.bytes), std::to_string(bytes.size())};
    }
    place.transfer->deliver(place.offset, bytes);
    return settle(place.transfer);
  }

  Verdict end(const Status& status, bool of_read) {
    const Shared transfer = oldest([&](const Transfer& one) {
      return one.request.id == status.id && !one.has_status &&
             (one.request.kind == kRead || !of_read);
    });
    if (!transfer) return unexpected("id", "that of an open request", std::to_string(status.id));
    if (status.error != 0 && !transfer->may_fail) return unexpected("error", "0", "1");
    transfer->has_status = true;
    transfer->failed = status.error != 0;
    transfer->refused = transfer->failed && !of_read;
    if (Verdict verdict = check_turn(*transfer)) return verdict;
    return settle(transfer);
  }

  // A write may be reported once its place in the order of TLPs is fixed, before they are out.
  [[nodiscard]] Verdict check_turn(const Transfer& ended) const {
    if (ended.request.kind == kRead) return {};
    if (!ended.failed && ended.asked_bytes < ended.request.length) {
      return unexpected("id", "a write whose data has been taken", ended.name());
    }
    const Shared first = oldest([&](const Transfer& one) {
      return &one == &ended || (one.request.channel == ended.request.channel &&
                                one.request.kind != kRead && !one.has_status);
    });
    if (first.get() == &ended) return {};
    return Difference{"id", first->name(), ended.name()};
  }

  /// Compares a request's bytes, and forgets it if nothing more is due.
  Verdict settle(const Shared& transfer) {
    if (Verdict verdict = transfer->compare()) return verdict;
    if (transfer->finished()) open_.remove(transfer);
    return {};
  }

  bool reports_reads_;
  bool reports_writes_;
  LinkRules link_;
  std::list<Shared> open_;  // oldest first
  std::map<std::uint64_t, std::int64_t> slots_;
  // Headers and their packets travel apart, and either may be whole first.
  std::deque<Awaited> fetches_, tx_headers_, places_;
  std::deque<Bytes> unowned_data_, tx_payloads_, rx_payloads_;
  std::deque<LinkRules::Completed> completions_;
  Verdict fault_;  // the first, which stands; an input may be what shows it
};

}  // namespace

std::unique_ptr<Predictor> make_predictor(const Geometry& geometry) {
  return std::make_unique<DmaPredictor>(geometry);
}

}  // namespace rnicsim::rtl::dma
