// What the readers of [[flow]] and [[fault]] tables share.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "testbench/workloads/flow_spec.h"
#include "traces/text/document.h"

namespace rnicsim::testbench {

/// The keys of a table, and what each does to a Spec.
template <class Spec>
class Keys {
 public:
  using Setter = std::function<void(Spec&, const Entry&)>;

  Keys(std::initializer_list<std::pair<const std::string, Setter>> setters) : setters_(setters) {}

  void add(const std::string& key, Setter setter) { setters_.emplace(key, std::move(setter)); }
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> keys;
    keys.reserve(setters_.size());
    for (const auto& known : setters_) keys.push_back(known.first);
    return keys;
  }

  [[nodiscard]] Spec assemble(const Table& table, const Entry* left_out = nullptr) const {
    Spec spec;
    for (const Entry& entry : table.entries) {
      if (&entry != left_out) setter_for(entry)(spec, entry);
    }
    return spec;
  }

 private:
  [[nodiscard]] const Setter& setter_for(const Entry& entry) const {
    if (const auto found = setters_.find(entry.key); found != setters_.end()) return found->second;
    entry.refuse_key(names());
  }

  std::map<std::string, Setter> setters_;
};

/// The setter of a member, from what `parse` makes of one value.
template <class Spec, class Field, class Parse>
typename Keys<Spec>::Setter field(Field Spec::*member, Parse parse) {
  return [member, parse](Spec& spec, const Entry& entry) {
    spec.*member = entry.read(parse, entry.single());
  };
}

/// `check` judges the table with one entry, or none, left out. If it throws an InputError for the
/// whole table, this blames the last key that has a part in that, other than `subject`.
void check_table(const Table& table, const char* subject,
                 const std::function<void(const Entry*)>& check);

/// The position of `text` in `names`, whatever its letter case; spaces and hyphens stand for
/// underscores. `noun` says what the names are, as in "test".
std::size_t choose(const std::string& text, const std::vector<std::string>& names,
                   const char* noun);
/// The form in which choose() compares.
std::string as_word(const std::string& text);

std::uint32_t to_count(const std::string& text);
std::uint32_t to_bytes(const std::string& text);
std::uint32_t to_host(const std::string& text);
std::uint32_t to_percent(const std::string& text);

/// Null if there is none of that name.
const FlowSpec* find_flow(const std::vector<FlowSpec>& flows, const std::string& name);
/// The flow that `entry` names. `which` describes `flows`, as in "earlier flow".
const FlowSpec& named_flow(const Entry& entry, const std::vector<FlowSpec>& flows,
                           const char* which);

}  // namespace rnicsim::testbench
