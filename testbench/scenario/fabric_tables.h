// The tables of a scenario that describe its fabric. See docs/fabric.md. Every function throws
// sim::InputError with the place and the cause.
#pragma once

#include <string>
#include <vector>

#include "testbench/system/settings.h"
#include "testbench/workloads/flow_spec.h"
#include "traces/text/document.h"

namespace rnicsim::testbench {

/// Adds the [[link]], [[route]] and [[hosts]] tables to `settings`, whose validate() judges them as
/// a whole.
void read_fabric(const Document& document, Settings& settings);

/// The names of a link's two ends.
std::vector<std::string> read_ends(const Entry& entry);
/// A host's number, a range as in "0-15", or a list of those.
std::vector<std::uint32_t> read_hosts(const Entry& entry);

/// That the hosts of `flow`, read from `table`, exist and reach each other. `topology` may be null.
void check_ends(const Table& table, const FlowSpec& flow, const Settings& settings,
                const Topology* topology);

}  // namespace rnicsim::testbench
