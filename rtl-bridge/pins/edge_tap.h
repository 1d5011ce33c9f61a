#pragma once

#include <functional>

#include "rtl-bridge/kits/edge_streams.h"

namespace rnicsim::rtl {

using TransactionListener = std::function<void(const Transaction&)>;

/// Calls `listener` with each transaction of one interface: an input's once it is taken whole, an
/// output's once it is written whole. A model commits these ahead of their cycles.
void tap(EdgeStreams& streams, std::uint32_t index, TransactionListener listener);

}  // namespace rnicsim::rtl
