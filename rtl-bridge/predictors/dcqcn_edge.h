// The records on the edge of the module `dcqcn`. See docs/blocks/dcqcn.md.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "model/protocol/dcqcn.h"

namespace rnicsim::rtl::dcqcn {

enum Port : std::uint8_t { kRegisters, kRequest, kContext, kResponse, kUpdate };

enum Register : std::uint8_t {
  kLineRate,
  kMinRate,
  kAdditiveStep,
  kHyperStep,
  kGain,
  kInitialAlpha,
  kFastRecoveryStages,
  kIncreaseBytes,
  kIncreasePeriod,
  kAlphaPeriod,
  kCnpInterval,
  kCutInterval,
  kCatchUp,
  kByteTimeLow,
  kByteTimeHigh,
  kRegisterCount
};

struct Write {
  std::uint32_t address = 0;
  std::uint32_t data = 0;
};

struct Request {
  std::uint32_t qp = 0;
  bool fresh = false;  ///< the flow's state is all zero
  protocol::FlowEvent event;
};

struct Response {
  std::uint32_t qp = 0;
  bool acted = false;
  std::uint32_t rate = 0;
  std::uint64_t send_at = 0;
};

using Bytes = std::vector<std::uint8_t>;

Bytes encode(const Write& write);
Bytes encode(const Request& request);
Bytes encode(const Response& response);
Bytes encode(const protocol::DcqcnState& flow);
Write decode_write(const std::uint8_t* record);
Request decode_request(const std::uint8_t* record);
Response decode_response(const std::uint8_t* record);
protocol::DcqcnState decode_flow(const std::uint8_t* record);

/// The module's registers, and its arithmetic under them.
struct Registers {
  struct Outcome {
    Response response;
    std::uint32_t steps = 0;
  };

  /// Periods must fit 32 bits.
  static Registers of(const protocol::DcqcnConfig& config);
  void write(const Write& write);
  Outcome serve(const Request& request, protocol::DcqcnState& flow) const;

  /// After reset: the paper's values, at 100 Gb/s and 322.265625 MHz.
  std::array<std::uint32_t, kRegisterCount> values{
      100'000'000, 1000,   40'000, 200'000, 1U << 23U, 1U << 31U,  5,    10'000'000,
      17'725,      17'725, 16'114, 0,       645,       0x6CD00000, 0x275};
};

/// The state of every flow, as the QP contexts hold it.
struct Flows {
  protocol::DcqcnState& of(const Request& request) {
    if (request.fresh) states[request.qp] = {};
    return states[request.qp];
  }

  std::unordered_map<std::uint32_t, protocol::DcqcnState> states;
};

}  // namespace rnicsim::rtl::dcqcn
