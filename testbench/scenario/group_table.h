// The keys of a [[flow]] of many hosts.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "testbench/workloads/flow_spec.h"
#include "traces/text/document.h"

namespace rnicsim::testbench {

/// Those that no flow between two hosts has.
std::vector<std::string> group_keys();
/// Whether the table's `test` is one of many hosts.
bool is_group(const Table& table);
void refuse_group_keys(const Table& table);

/// The flow of such a table without its entry `left_out`, in a system of `hosts`. `plain_flow`
/// reads the keys that all flows have.
FlowSpec assemble_group(const Table& table, const Entry* left_out, std::uint32_t hosts,
                        const std::function<FlowSpec(const Table&)>& plain_flow);

}  // namespace rnicsim::testbench
