#include "traces/wave/wave_writer.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "model/sim/error.h"
#include "traces/text/words.h"
#include "traces/wave/wave_format.h"

namespace rnicsim::traces {
namespace {

std::string extension_of(const std::string& path) {
  return sim::lower_case(std::filesystem::path(path).extension().string());
}

std::string checked_path(const std::string& path) {
  if (extension_of(path) != ".fst" && extension_of(path) != ".vcd") {
    throw sim::InputError("waveform '" + path + "' must end in .fst or .vcd");
  }
  return path;
}

std::vector<std::string> levels_of(const std::string& scope) {
  const std::vector<std::string_view> levels = split_words(scope, ".");
  return {levels.begin(), levels.end()};
}

void move_scope(WaveFormat& format, const std::vector<std::string>& from,
                const std::vector<std::string>& to) {
  auto [left, entered] = std::ranges::mismatch(from, to);
  for (; left != from.end(); ++left) format.leave();
  for (; entered != to.end(); ++entered) format.enter(*entered);
}

}  // namespace

WaveWriter::WaveWriter(const std::string& path)
    : file_(checked_path(path)),
      format_(extension_of(path) == ".fst" ? open_fst(file_) : open_vcd(file_)) {}

WaveWriter::~WaveWriter() = default;

WaveWriter::Signal WaveWriter::add(const std::string& scope, const std::string& name,
                                   std::uint32_t bits) {
  variables_.push_back({scope, name, bits});
  return static_cast<Signal>(variables_.size() - 1);
}

void WaveWriter::start() {
  started_ = true;
  std::multimap<std::vector<std::string>, Variable*> by_scope;
  for (Variable& variable : variables_) by_scope.emplace(levels_of(variable.scope), &variable);

  std::vector<std::string> current;
  for (const auto& [scope, variable] : by_scope) {
    move_scope(*format_, current, scope);
    current = scope;
    const std::string range =
        variable->bits == 1 ? "" : " [" + std::to_string(variable->bits - 1) + ":0]";
    variable->handle = format_->declare(variable->name + range, variable->bits);
  }
  move_scope(*format_, current, {});
  format_->end_declarations();

  format_->advance(0);
  for (const Variable& variable : variables_) {
    format_->change(variable.handle, std::string(variable.bits, '0'));
  }
}

void WaveWriter::set(sim::Time time, Signal signal, const std::uint8_t* bytes, std::uint32_t lsb) {
  if (!format_) return;
  if (!started_) start();
  Variable& variable = variables_[signal];
  bytes += lsb / 8;
  lsb %= 8;

  // Bits of the first and last byte that belong to a neighbour must not count as a change.
  const std::uint32_t size = sim::ceil_div(lsb + variable.bits, 8U);
  variable.last.resize(size);
  bool changed = false;
  for (std::uint32_t i = 0; i < size; ++i) {
    std::uint32_t byte = bytes[i];
    if (i == 0) byte &= 0xFFU << lsb;
    if (i == size - 1) byte &= 0xFFU >> (8 * size - lsb - variable.bits);
    changed |= variable.last[i] != byte;
    variable.last[i] = static_cast<std::uint8_t>(byte);
  }
  if (!changed) return;

  digits_.resize(variable.bits);
  for (std::uint32_t bit = lsb; bit < lsb + variable.bits; ++bit) {
    digits_[lsb + variable.bits - 1 - bit] =
        static_cast<char>('0' + ((bytes[bit / 8] >> (bit % 8)) & 1));
  }
  if (time != time_) format_->advance(time_ = time);
  format_->change(variable.handle, digits_);
}

void WaveWriter::close() {
  if (!format_) return;
  if (!started_) start();
  const std::unique_ptr<WaveFormat> format = std::move(format_);
  format->close();
  file_.commit();
}

}  // namespace rnicsim::traces
