#include "testbench/scenario/firmware_files.h"

#include <filesystem>
#include <set>

#include "testbench/firmware/images.h"

namespace rnicsim::testbench {
namespace {

constexpr std::string_view kKey = "nic.firmware";

}  // namespace

std::string firmware_named_in(const std::string& document, const std::string& name) {
  if (!is_firmware_file(name)) return name;
  return (std::filesystem::path(document).parent_path() / name).string();
}

void place_hosts_firmware(const std::string& document, Settings& settings) {
  for (HostSpec& spec : settings.hosts) {
    for (auto& [key, text] : spec.settings) {
      if (key == kKey) text = firmware_named_in(document, text);
    }
  }
}

void check_firmware(const Settings& settings, std::vector<std::string>& files) {
  std::set<std::string> names{settings.nic.control.firmware};
  for (const HostSpec& spec : settings.hosts) {
    if (!spec.hosts.empty())
      names.insert(settings.of_host(spec.hosts.front()).nic.control.firmware);
  }
  names.erase("");
  for (const std::string& name : names) {
    load_firmware(name);
    if (is_firmware_file(name)) files.push_back(name);
  }
}

}  // namespace rnicsim::testbench
