#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "model/protocol/cqe.h"

namespace rnicsim::protocol {

/// Each syndrome of a CQE with its value in `enum ibv_wc_status`.
inline constexpr std::array<std::pair<CqeSyndrome, uint8_t>, 14> kVerbsStatuses = {{
    {CqeSyndrome::None, 0},
    {CqeSyndrome::LocalLength, 1},
    {CqeSyndrome::LocalQpOperation, 2},
    {CqeSyndrome::LocalProtection, 4},
    {CqeSyndrome::Flushed, 5},
    {CqeSyndrome::MemoryWindowBind, 6},
    {CqeSyndrome::BadResponse, 7},
    {CqeSyndrome::LocalAccess, 8},
    {CqeSyndrome::RemoteInvalidRequest, 9},
    {CqeSyndrome::RemoteAccess, 10},
    {CqeSyndrome::RemoteOperation, 11},
    {CqeSyndrome::RetriesExceeded, 12},
    {CqeSyndrome::RnrRetriesExceeded, 13},
    {CqeSyndrome::RemoteAborted, 16},
}};

}  // namespace rnicsim::protocol
