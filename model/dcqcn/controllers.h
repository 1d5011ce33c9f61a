// From the settings to the algorithm that they choose. All throw sim::InputError, naming the key.
#pragma once

#include <cstdint>
#include <memory>

#include "model/dcqcn/dcqcn_params.h"
#include "model/protocol/dcqcn.h"

namespace rnicsim {

protocol::DcqcnConfig dcqcn_config(const DcqcnParams& params, std::uint64_t hertz,
                                   std::uint32_t line_gbps);

/// The rnic_cc_wants of the algorithm.
std::uint32_t wants_of(const DcqcnParams& params);

std::unique_ptr<protocol::CongestionController> make_controller(const DcqcnParams& params,
                                                                std::uint64_t hertz,
                                                                std::uint32_t line_gbps);
/// The same with `dcqcn` in place of the dcqcn_config() of `params`.
std::unique_ptr<protocol::CongestionController> make_controller(const DcqcnParams& params,
                                                                const protocol::DcqcnConfig& dcqcn,
                                                                std::uint32_t line_gbps);

}  // namespace rnicsim
