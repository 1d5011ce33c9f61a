#include "testbench/firmware/gdb_stub.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "testbench/firmware/gdb_target.h"

namespace rnicsim::testbench {
namespace {

// Stop replies, by signal.
constexpr const char* kInterrupted = "T02";
constexpr const char* kTrapped = "T05";
constexpr const char* kAborted = "T06";

enum StopPoint : std::uint32_t { kWriteWatch = 2, kReadWatch = 3, kAccessWatch = 4 };
constexpr std::array kWatchNames{"watch", "rwatch", "awatch"};

constexpr std::size_t kPrintedAtOnce = 1024;

}  // namespace

GdbStub::GdbStub(core::ManagementCore& core, Monitor monitor, std::uint16_t port,
                 std::function<bool()> give_up)
    : core_(core), monitor_(std::move(monitor)), connection_(port, std::move(give_up)) {
  core.hart().add(*this);
  core.on_mistake.listen([this](const std::string& message) {
    if (running_) print(message + "\n");
    halt_next_ = true;
  });
  core.on_stop.listen([this](const std::string& message) { last_halt(message); });
}

void GdbStub::poll() {
  if (!running_) return;
  if (connection_.interrupted()) {
    halt(kInterrupted);
  } else if (halt_next_ && core_.at_rest()) {
    halt(kTrapped);  // no instruction may come for a long time
  }
}

void GdbStub::last_halt(const std::string& message) {
  if (std::exchange(ended_, true)) return;
  if (running_) print(message + "\n");
  halt(kAborted);
}

void GdbStub::finish(const std::string& error) {
  if (!error.empty()) last_halt(error);
  if (running_) connection_.send(error.empty() ? "W00" : "W01");
  connection_.hang_up();
}

void GdbStub::before_instruction() {
  if (!connection_.is_open()) return;
  if (halt_next_ || breakpoints_.contains(core_.hart().pc)) halt(kTrapped);
  // On RISC-V, gdb expects the halt before the access, and steps over that itself.
  if (const std::optional<std::string> hit = watchpoint_hit()) halt(*hit);
}

std::optional<std::string> GdbStub::watchpoint_hit() const {
  if (watchpoints_.empty()) return std::nullopt;
  const std::optional<core::Instruction> next = core_.hart().next_instruction();
  if (!next || !(next->is_load() || next->is_store())) return std::nullopt;
  const std::uint32_t address = core_.hart().x[next->rs1] + next->imm;
  for (const Watchpoint& watch : watchpoints_) {
    if (watch.type == (next->is_load() ? kWriteWatch : kReadWatch)) continue;
    if (address - watch.address < watch.bytes || watch.address - address < next->access_bytes()) {
      return fmt::format("{}{}:{:x};", kTrapped, kWatchNames.at(watch.type - kWriteWatch),
                         std::max(address, watch.address));
    }
  }
  return std::nullopt;
}

void GdbStub::print(const std::string& text) {
  for (std::size_t at = 0; at < text.size(); at += kPrintedAtOnce) {
    connection_.send("O" + to_hex(text.substr(at, kPrintedAtOnce)));
  }
}

void GdbStub::halt(const std::string& reason) {
  if (std::exchange(running_, false)) connection_.send(reason);
  while (const std::optional<std::string> packet = connection_.receive()) {
    const char kind = packet->empty() ? ' ' : packet->front();
    if (std::string_view("cCsS").find(kind) != std::string_view::npos) {
      halt_next_ = kind == 's' || kind == 'S';
      running_ = true;
      return;
    }
    if (kind == 'k' || packet->starts_with("vKill")) {
      if (kind != 'k') connection_.send("OK");
      connection_.hang_up();
      if (!ended_) throw core::FirmwareStopped("gdb killed the firmware");
      return;
    }
    try {
      connection_.send(kind == '?' ? reason : answer(*packet));
    } catch (const std::invalid_argument&) {
      connection_.send("E01");
    }
    if (kind == 'D') connection_.hang_up();
  }
}

std::string GdbStub::answer(std::string_view packet) {
  constexpr std::string_view kMonitor = "qRcmd,";
  if (packet.starts_with("qSupported")) {
    return "PacketSize=4000;qXfer:features:read+;qXfer:exec-file:read+";
  }
  if (packet.starts_with("qAttached")) return "1";  // so that quitting gdb lets the run go on
  if (packet.starts_with('H') || packet.starts_with('D')) return "OK";
  if (packet.starts_with('Z') || packet.starts_with('z')) return change_stop_point(packet);
  if (!packet.starts_with(kMonitor)) return answer_about_target(core_, packet);
  print(monitor_.answer(from_hex(packet.substr(kMonitor.size()))));
  return "OK";
}

std::string GdbStub::change_stop_point(std::string_view packet) {
  const bool inserts = packet.front() == 'Z';
  packet.remove_prefix(1);
  Watchpoint point;
  point.type = take_hex(packet);
  point.address = take_hex(packet);
  point.bytes = take_hex(packet);
  if (point.type > kAccessWatch) return "";
  if (point.type >= kWriteWatch) {
    std::erase(watchpoints_, point);
    if (inserts) watchpoints_.push_back(point);
  } else if (inserts) {
    breakpoints_.insert(point.address);
  } else {
    breakpoints_.erase(point.address);
  }
  return "OK";
}

}  // namespace rnicsim::testbench
