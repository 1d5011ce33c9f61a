#pragma once

#include <string>
#include <vector>

#include "testbench/system/settings.h"

namespace rnicsim::testbench {

/// A value of `nic.firmware` in the file `document`: a path is relative to that file's folder.
std::string firmware_named_in(const std::string& document, const std::string& name);

/// The same for the [[hosts]] tables that `settings` have from `document`.
void place_hosts_firmware(const std::string& document, Settings& settings);

/// Adds the firmware files of all hosts to `files`. Throws sim::InputError if an image is no good.
void check_firmware(const Settings& settings, std::vector<std::string>& files);

}  // namespace rnicsim::testbench
