// The records on the edge of wqe_fetcher. docs/blocks/wqe_fetcher.md describes their fields.
#pragma once

#include <cstdint>
#include <vector>

#include "model/wqe_fetcher/fetch_planner.h"
#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl::fetcher {

enum Port : std::uint32_t { kCommand, kRead, kPush };

const Edge& edge();

Transaction pack(const FetchCommand& command);
Transaction pack(const FetchDecision& decision);
FetchCommand command_in(const std::uint8_t* record);
FetchDecision decision_in(std::uint32_t port, const std::uint8_t* record);

}  // namespace rnicsim::rtl::fetcher
