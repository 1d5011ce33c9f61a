#include "rtl-bridge/pins/scoreboard.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::rtl {
namespace {

using Mode = Comparison::Mode;

constexpr std::size_t kMostAheadOfModel = 1024;

std::optional<Field> qp_field_of(const Interface& interface) {
  const std::string name = interface.qp_field.empty() ? "bth.destination_qp" : interface.qp_field;
  const std::vector<Field> fields = fields_of(interface);
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? std::optional<Field>() : *found;
}

std::string describe(const Interface& interface, std::size_t bytes) {
  if (interface.kind == Interface::Kind::kLevels) return "a change";
  if (interface.kind != Interface::Kind::kPackets) return "a record";
  return bytes == 0 ? "a packet" : fmt::format("a packet of {} bytes", bytes);
}

Mismatch extra(const Interface& interface, const Seen& seen) {
  return {{"valid", "0, since no input calls for an output",
           "an extra output: " + describe(interface, seen.bytes.size())},
          seen.first};
}

}  // namespace

Scoreboard::Scoreboard(std::string subject, const Edge& edge, std::unique_ptr<Predictor> predictor,
                       bool checks, Tally& tally, Host& host)
    : subject_(std::move(subject)),
      predictor_(std::move(predictor)),
      checks_(checks),
      tally_(tally),
      host_(host),
      outputs_(edge.interfaces.size()) {
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    outputs_[index].interface = &edge.interfaces[index];
  }
}

void Scoreboard::watch(std::uint32_t index, const Wiring& wiring, const Comparison& comparison) {
  Output& output = outputs_[index];
  output.view = &wiring.view;
  output.comparison = comparison;
  if (comparison.mode == Mode::kPerQp) output.key = qp_field_of(*output.interface);
  if (wiring.is_level()) output.level = wiring.zero();
}

void Scoreboard::input(const Transaction& taken, bool by_model) {
  predictor_->input(taken, fresh_);
  expect(taken.last, by_model);
}

void Scoreboard::output(std::uint32_t index, Seen seen) {
  outputs_[index].seen.push_back(std::move(seen));
  unsettled_ = true;
}

void Scoreboard::exact_output(const Transaction& output) {
  if (!outputs_[output.interface].interface->judged) return;
  predictor_->judge(output, fresh_);
  expect(output.last, false);
}

void Scoreboard::model_output(const Transaction& output) {
  // The predictor must not go on waiting for it.
  predictor_->judge(output, fresh_);
  fresh_.push_back(output);
  expect(output.last, false);
}

void Scoreboard::expect(sim::Cycle cycle, bool by_model) {
  for (Transaction& transaction : fresh_) {
    Output& output = outputs_[transaction.interface];
    if (output.view != nullptr && output.comparison.exact()) continue;
    const bool supplied = by_model || output.view == nullptr || output.view->omits(transaction);
    output.expected.push_back({std::move(transaction), {cycle, held_}, supplied});
  }
  fresh_.clear();
  unsettled_ = true;
}

void Scoreboard::settle_all(sim::Cycle cycle) {
  owes_.reset();
  for (Output& output : outputs_) {
    for (supply(output, cycle); !output.seen.empty(); supply(output, cycle)) {
      const std::optional<Objection> objection =
          output.interface->judged && !output.follows_model ? judge(output) : match(output);
      if (!objection) continue;
      if (!objection->final && output.follows_model && output.seen.size() < kMostAheadOfModel)
        break;
      if (!objection->final && host_.reveal_input()) continue;
      if (!objection->final && host_.input_arriving()) break;
      const Difference& difference = objection->mismatch.difference;
      fail(place_of(output), objection->mismatch.cycle, difference.field, difference.expected,
           difference.actual);
    }
  }
}

void Scoreboard::supply(Output& output, sim::Cycle cycle) {
  while (!output.expected.empty()) {
    Expected& oldest = output.expected.front();
    // A change of a level may lie in fields that the design lacks.
    if (!oldest.supplied &&
        (!output.level || output.view->compare(oldest.transaction, *output.level, tally_.waived))) {
      return;
    }
    ++tally_.unmapped[output.interface->name];
    oldest.transaction.first = oldest.transaction.last = cycle;
    host_.pass(std::move(oldest.transaction));
    output.expected.pop_front();
  }
}

std::optional<Scoreboard::Objection> Scoreboard::judge(Output& output) {
  const Seen& seen = output.seen.front();
  Transaction actual{.interface = static_cast<std::uint32_t>(&output - outputs_.data()),
                     .first = seen.first,
                     .last = seen.last};
  output.view->restore(seen, actual);
  if (std::optional<Difference> difference = predictor_->judge(actual, fresh_)) {
    fresh_.clear();
    if (checks_) return Objection{{std::move(*difference), seen.last}};
  }
  expect(seen.last, false);
  accept(output, std::move(actual));
  return {};
}

/// The oldest that is expected of the QP which the design's output names; if none, past the end.
std::size_t Scoreboard::candidate(const Output& output) const {
  if (!output.key) return 0;
  const Field& key = *output.key;
  const auto same_qp = [&](const Expected& expected) {
    Transaction theirs = expected.transaction;
    output.view->restore(output.seen.front(), theirs);
    return !expected.supplied && key.get(theirs) == key.get(expected.transaction);
  };
  return static_cast<std::size_t>(std::ranges::find_if(output.expected, same_qp) -
                                  output.expected.begin());
}

std::optional<Scoreboard::Objection> Scoreboard::match(Output& output) {
  const Seen& seen = output.seen.front();
  if (output.expected.empty()) return Objection{extra(*output.interface, seen)};
  const std::size_t chosen = candidate(output);
  const bool found = chosen < output.expected.size();
  const auto expected = output.expected.begin() + static_cast<std::ptrdiff_t>(found ? chosen : 0);

  if (checks_) {
    if (auto mismatch = output.view->compare(expected->transaction, seen, tally_.waived)) {
      return Objection{*mismatch, found};
    }
    if (auto mismatch = check_latency(output, expected->caused)) return Objection{*mismatch, true};
  } else {
    output.view->restore(seen, expected->transaction);
  }
  Transaction transaction = std::move(expected->transaction);
  output.expected.erase(expected);
  accept(output, std::move(transaction));
  return {};
}

// Time spent behind the output before is not held against the design.
std::optional<Mismatch> Scoreboard::check_latency(const Output& output, Moment caused) const {
  const Comparison& window = output.comparison;
  if (window.mode != Mode::kLatency || output.follows_model) return {};
  const sim::Cycle end = output.seen.front().last;
  const auto cycles_since = [end](sim::Cycle start) { return end - std::min(end, start); };
  const Moment& start = output.previous.cycle > caused.cycle ? output.previous : caused;
  const sim::Cycle whole = cycles_since(caused.cycle);
  const sim::Cycle own = cycles_since(start.cycle + (held_ - start.held));
  if (whole >= window.least && own <= window.most) return {};
  return Mismatch{{"latency", fmt::format("{} to {} cycles", window.least, window.most),
                   fmt::format("{} cycles", whole < window.least ? whole : own)},
                  end};
}

void Scoreboard::accept(Output& output, Transaction transaction) {
  Seen& seen = output.seen.front();
  transaction.first = seen.first;
  transaction.last = seen.last;
  output.previous = {seen.last, held_};
  if (output.level) output.level = std::move(seen);
  output.seen.pop_front();
  ++output.count;
  if (checks_) ++tally_.compared;
  host_.pass(std::move(transaction));
}

Place Scoreboard::place_of(const Output& output) const {
  return {subject_, output.interface->name, output.count};
}

std::optional<RtlFailure::Details> Scoreboard::owed() const {
  const Output* judged = nullptr;
  for (const Output& output : outputs_) {
    if (!output.expected.empty()) {
      const std::size_t bytes = output.expected.front().transaction.bytes.size();
      return RtlFailure::Details{
          place_of(output), 0, "valid",
          fmt::format("{} ({} owed in all)", describe(*output.interface, bytes),
                      output.expected.size())};
    }
    if (output.interface->judged && output.view != nullptr && judged == nullptr) judged = &output;
  }
  std::string words = judged != nullptr ? predictor_->owed() : "";
  if (words.empty()) return {};
  return RtlFailure::Details{place_of(*judged), 0, "valid", std::move(words)};
}

bool Scoreboard::owes() const {
  if (!owes_) owes_ = checks_ && owed();
  return *owes_;
}

void Scoreboard::finish(sim::Cycle cycle) const {
  for (const Output& output : outputs_) {
    if (output.seen.empty()) continue;
    const auto [difference, at] = extra(*output.interface, output.seen.front());
    fail(place_of(output), at, difference.field, difference.expected, difference.actual);
  }
  if (const auto missing = owed(); missing && checks_) {
    fail(missing->place, cycle, missing->field, missing->expected, "the end of the run");
  }
}

}  // namespace rnicsim::rtl
