#include "testbench/driver/command_queue.h"

#include <fmt/format.h>
#include <rnic_registers.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <mutex>

#include "testbench/driver/verbs.h"

namespace rnicsim::testbench {
namespace {

static_assert(std::endian::native == std::endian::little, "commands are copied as they are");

constexpr std::size_t kInline = RNIC_COMMAND_INLINE_BYTES;
constexpr std::uint64_t kStatusPollNs = 10'000;
constexpr unsigned kStatusPolls = 10'000;
constexpr unsigned kTimeoutSteps = 32;

/// A sleep that a stall report can explain. Nothing writes to `idle_byte`.
void pause_between_polls(Platform& platform, const std::uint8_t* idle_byte) {
  const std::uint64_t end = platform.now_ns() + kStatusPollNs;
  while (platform.now_ns() < end) {
    platform.wait_for_any_write(
        {&idle_byte, 1}, end,
        "the firmware to clear INIT_STATUS.INITIALIZING, as rnic_declare_ready() does,");
  }
}

std::errc code_of(std::uint8_t status) {
  switch (status) {
    case RNIC_STATUS_IN_USE:
      return std::errc::device_or_resource_busy;
    case RNIC_STATUS_NOT_PERMITTED:
      return std::errc::operation_not_permitted;
    case RNIC_STATUS_EXHAUSTED:
      return std::errc::not_enough_memory;
    case RNIC_STATUS_UNKNOWN_OPCODE:
    case RNIC_STATUS_UNSUPPORTED:
      return std::errc::operation_not_supported;
    case RNIC_STATUS_CONTEXT_MEMORY_FAULT:
      return std::errc::io_error;
    default:
      return std::errc::invalid_argument;
  }
}

/// The parameter that sizes the table which a command found full.
std::string_view limit_of(const rnic_command_entry& entry, bool vf) {
  rnic_object_in command{};
  std::memcpy(&command, entry.input, sizeof command);
  switch (command.opcode) {
    case RNIC_OP_CREATE_QP:
      return vf ? " (see host.vf_qps)" : " (see host.max_qps)";
    case RNIC_OP_CREATE_CQ:
      return vf ? " (see host.vf_cqs)" : " (see host.max_cqs)";
    case RNIC_OP_CREATE_KEY:
      return vf ? " (see host.vf_mrs)" : " (see host.max_mrs)";
    case RNIC_OP_CREATE_SRQ:
      return vf ? " (see host.vf_srqs)" : "";
    case RNIC_OP_SET_VF:
      return " (the quotas host.vf_* come out of host.max_*)";
    default:
      return "";
  }
}

void check(const char* what, const rnic_command_entry& entry, std::uint8_t token, bool vf) {
  const unsigned delivery = entry.status_own >> 1U;
  if (delivery != RNIC_DELIVERY_OK || entry.token != token) {
    throw DriverError(std::errc::io_error,
                      fmt::format("{}: the command was not delivered (status {})", what, delivery));
  }
  rnic_result result{};
  std::memcpy(&result, entry.output, sizeof result);
  if (result.status == RNIC_STATUS_OK) return;
  const std::string field =
      result.argument == 0 ? "" : fmt::format(" (input byte {})", result.argument);
  const std::string_view limit = result.status == RNIC_STATUS_EXHAUSTED ? limit_of(entry, vf) : "";
  throw DriverError(code_of(result.status),
                    fmt::format("{}: the firmware refused: {}{}{}", what,
                                rnic_status_text(result.status), field, limit));
}

}  // namespace

CommandQueue::CommandQueue(Platform& platform, const PciFunction& function,
                           std::uint64_t timeout_ns)
    : platform_(platform),
      function_(function),
      timeout_ns_(timeout_ns),
      entries_(platform, RNIC_COMMAND_SLOTS * sizeof(rnic_command_entry)),
      input_mailbox_(platform, RNIC_MAILBOX_BYTES),
      output_mailbox_(platform, RNIC_MAILBOX_BYTES) {
  await_firmware();
  function.write(RNIC_INIT_QUEUE_HIGH, static_cast<std::uint32_t>(entries_.address >> 32U));
  function.write(RNIC_INIT_QUEUE_LOW, static_cast<std::uint32_t>(entries_.address));
}

void CommandQueue::await_firmware() {
  for (unsigned polls = 0; polls < kStatusPolls; ++polls) {
    const std::uint32_t status = function_.read(RNIC_INIT_STATUS);
    if ((status & RNIC_INIT_STATUS_INITIALIZING) == 0) return;
    if (status == ~0U && timeout_ns_ != Platform::kForever) {
      throw DriverError(std::errc::no_such_device, "the registers read as all ones");
    }
    pause_between_polls(platform_, entries_.data);
  }
  throw DriverError(std::errc::timed_out,
                    "the firmware did not start within 100 ms: it must clear "
                    "INIT_STATUS.INITIALIZING, as rnic_declare_ready() does");
}

void CommandQueue::await_reply(const char* what) {
  constexpr const char* kAwaited = "the firmware to finish a command";
  const std::uint8_t* owner = entries_.data + offsetof(rnic_command_entry, status_own);
  const std::uint64_t start = platform_.now_ns();
  while ((*owner & RNIC_OWNER_FIRMWARE) != 0 && failure_.empty()) {
    const std::uint64_t waited = platform_.now_ns() - start;
    if (timeout_ns_ == Platform::kForever) {
      platform_.wait_for_write({owner, 1}, kAwaited);
    } else if (waited < timeout_ns_) {
      // In steps, since another thread may find meanwhile that the device has failed.
      const std::uint64_t next = std::min(waited + timeout_ns_ / kTimeoutSteps, timeout_ns_);
      platform_.wait_for_any_write({&owner, 1}, start + next, kAwaited);
    } else {
      abandon(fmt::format("the command '{}' timed out after {} us", what, timeout_ns_ / 1000));
    }
  }
}

void CommandQueue::refuse_if_failed(const char* what) const {
  if (failure_.empty()) return;
  throw DriverError(std::errc::io_error, fmt::format("{}: the device failed: {}", what, failure_));
}

void CommandQueue::execute(const char* what, std::span<const std::uint8_t> input,
                           std::span<std::uint8_t> output) {
  const std::lock_guard<Platform> guard(platform_);
  refuse_if_failed(what);
  rnic_command_entry entry{.type = RNIC_COMMAND_TYPE,
                           .input_length = static_cast<std::uint32_t>(input.size()),
                           .input_mailbox = input_mailbox_.address,
                           .output_mailbox = output_mailbox_.address,
                           .output_length = static_cast<std::uint32_t>(output.size()),
                           .token = ++token_,
                           .status_own = RNIC_OWNER_FIRMWARE};
  const std::size_t head = std::min(input.size(), kInline);
  std::memcpy(entry.input, input.data(), head);
  std::ranges::copy(input.subspan(head), input_mailbox_.data);
  std::memcpy(entries_.data, &entry, sizeof entry);
  function_.write(RNIC_INIT_DOORBELL, 1);

  await_reply(what);
  platform_.spend(CpuWork::kPoll, 1);
  refuse_if_failed(what);
  std::memcpy(&entry, entries_.data, sizeof entry);
  try {
    check(what, entry, token_, function_.is_virtual());
  } catch (const DriverError& error) {
    if (error.code() == std::errc::io_error && timeout_ns_ != Platform::kForever)
      abandon(error.what());
    throw;
  }
  std::memcpy(output.data(), entry.output, kInline);
  std::copy_n(output_mailbox_.data, output.size() - kInline, output.subspan(kInline).begin());
}

}  // namespace rnicsim::testbench
