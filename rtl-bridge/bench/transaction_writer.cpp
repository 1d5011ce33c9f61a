#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "model/sim/error.h"
#include "rtl-bridge/bench/history.h"
#include "rtl-bridge/bench/transaction_file.h"

namespace rnicsim::rtl {
namespace {

std::string opening(std::string_view module) {
  return fmt::format("# rnicsim transactions\nformat = 1\nmodule = {}\n", module);
}

std::string line_of(const Edge& edge, const Transaction& transaction, const std::string& marks) {
  const Interface& interface = edge.interfaces[transaction.interface];
  std::string line =
      fmt::format("{} {}{}{} :", interface.direction == Interface::Direction::kInput ? "in" : "out",
                  interface.name, marks, transaction.bad ? " tuser=1" : "");
  if (interface.kind == Interface::Kind::kPackets) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    line += ' ';
    for (const unsigned byte : transaction.bytes)
      line += {kDigits[byte >> 4U], kDigits[byte & 15U]};
  } else {
    for (const BitField& field : interface.layout.fields) {
      const std::uint64_t value = field.get(transaction.bytes.data());
      if (value != 0) line += fmt::format(" {}={:#x}", field.name, value);
    }
  }
  return line + "\n";
}

std::string lines_of(const Edge& edge, const std::vector<Transaction>& inputs) {
  std::string text;
  for (const Transaction& input : inputs) {
    const Interface& interface = edge.interfaces[input.interface];
    if (interface.content != Interface::Content::kBytes) {
      text += fmt::format("  # {}\n", describe(interface, input));
    }
    text +=
        "  " + line_of(edge, input, input.first == 0 ? "" : fmt::format(" first={}", input.first));
  }
  return text;
}

}  // namespace

std::string to_text(const TestCase& test, std::string_view module, const Edge& edge) {
  std::string text = opening(module);
  for (const Episode& episode : test.episodes) {
    text += fmt::format("\nepisode seed={}", episode.seed);
    text +=
        episode.reset_at == sim::kNever ? "\n" : fmt::format(" reset_at={}\n", episode.reset_at);
    for (std::size_t index = 0; index < episode.paces.size(); ++index) {
      if (const Pace& pace = episode.paces[index]; pace != Pace()) {
        text += fmt::format("pace {} stall={} hold={} depth={}\n", edge.interfaces[index].name,
                            pace.stall, pace.hold, pace.depth);
      }
    }
    text += lines_of(edge, episode.set_up);
    for (const Action& action : episode.actions) {
      text += action.wait == 0 ? "action\n" : fmt::format("action wait={}\n", action.wait);
      text += lines_of(edge, action.inputs);
    }
  }
  return text + "end\n";
}

TransactionLog::TransactionLog(std::string path, std::string_view module, Edge edge)
    : path_(std::move(path)), edge_(std::move(edge)), file_(path_) {
  write(opening(module));
}

void TransactionLog::add(const std::string& subject, const Transaction& transaction) {
  write(line_of(
      edge_, transaction,
      fmt::format(" at={} first={} last={}", subject, transaction.first, transaction.last)));
}

void TransactionLog::close() {
  write("end\n");
  file_.close();
  if (!file_) throw sim::InputError("cannot write '" + path_ + "': " + std::strerror(errno));
}

void TransactionLog::write(const std::string& text) {
  if (file_ << text) return;
  throw sim::InputError("cannot write '" + path_ + "': " + std::strerror(errno));
}

}  // namespace rnicsim::rtl
