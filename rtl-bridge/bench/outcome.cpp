#include "rtl-bridge/bench/outcome.h"

#include <cstring>
#include <stdexcept>
#include <type_traits>

namespace rnicsim::rtl {
namespace {

/// Writes values or reads them back, so that each struct lists its members once.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view bytes) : reading_(true), unread_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }
  std::string written() { return std::move(written_); }

 private:
  void bytes(void* data, std::size_t size) {
    if (!reading_) {
      written_.append(static_cast<const char*>(data), size);
      return;
    }
    if (size > unread_.size()) throw std::runtime_error("the result of a run is cut short");
    std::memcpy(data, unread_.data(), size);
    unread_.remove_prefix(size);
  }

  template <class T>
  requires std::is_scalar_v<T>
  void transfer(T& value) { bytes(&value, sizeof value); }

  template <class Container>
  void transfer_size(Container& container) {
    std::size_t size = container.size();
    transfer(size);
    container.resize(size);
  }
  void transfer(std::string& text) {
    transfer_size(text);
    bytes(text.data(), text.size());
  }
  template <class T>
  void transfer(std::vector<T>& values) {
    transfer_size(values);
    for (T& value : values) transfer(value);
  }
  void transfer(Counts& counts) {
    std::vector<std::pair<std::string, std::uint64_t>> pairs(counts.begin(), counts.end());
    transfer_size(pairs);
    for (auto& [key, count] : pairs) (*this)(key, count);
    counts = {pairs.begin(), pairs.end()};
  }

  void transfer(WaveSignal& signal) { (*this)(signal.group, signal.path, signal.bits); }
  void transfer(Failure& failure) {
    RtlFailure::Details& details = failure.details;
    (*this)(failure.kind, failure.message, failure.before, failure.episode, failure.actions_begun,
            details.place.block, details.place.interface, details.place.transaction, details.cycle,
            details.field, details.expected, details.actual);
  }
  void transfer(Outcome& outcome) {
    BlockTotals& totals = outcome.totals;
    bool failed = outcome.failure.has_value();
    (*this)(failed, outcome.bad_input, outcome.bins, outcome.points, outcome.signals,
            outcome.cpu_ns, outcome.replay_ns, totals.compared, totals.mismatches, totals.beats,
            totals.cycles, totals.waived, totals.unmapped);
    if (failed) transfer(outcome.failure ? *outcome.failure : outcome.failure.emplace());
  }

  bool reading_ = false;
  std::string_view unread_;
  std::string written_;
};

}  // namespace

std::string serialise(Outcome outcome) {
  Archive archive;
  archive(outcome);
  return archive.written();
}

Outcome deserialise(std::string_view bytes) {
  Outcome outcome;
  Archive archive(bytes);
  archive(outcome);
  return outcome;
}

}  // namespace rnicsim::rtl
