#include "testbench/scenario/rtl_fault_table.h"

#include <algorithm>

namespace rnicsim::testbench {

RtlFault read_rtl_fault(const Table& table) {
  const std::vector<std::string> keys{"block", "file", "find", "replace"};
  for (const Entry& entry : table.entries) {
    if (std::ranges::find(keys, entry.key) == keys.end()) entry.refuse_key(keys);
  }
  const auto text = [&table](const std::string& key) {
    const Entry* entry = table.find(key);
    if (entry == nullptr)
      throw sim::InputError(table.place + ": an [[rtl_fault]] needs `" + key + "`");
    return entry->quoted();
  };
  return {table.place, text("block"), text("file"), text("find"), text("replace")};
}

}  // namespace rnicsim::testbench
