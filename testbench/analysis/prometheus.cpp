#include "testbench/analysis/prometheus.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <string_view>
#include <vector>

#include "model/sim/block.h"
#include "traces/text/words.h"

namespace rnicsim::analysis {
namespace {

struct Metric {
  std::string name = "rnicsim";
  std::string labels;

  void extend(std::string_view word) {
    name += '_';
    for (const unsigned char letter : word) {
      name += std::isalnum(letter) != 0 ? static_cast<char>(letter) : '_';
    }
  }
  void label(std::string_view key, std::string_view value) {
    labels += fmt::format("{}{}=\"", labels.empty() ? "" : ",", key);
    for (const char letter : value) {
      if (letter == '"' || letter == '\\' || letter == '\n') labels += '\\';
      labels += letter == '\n' ? 'n' : letter;
    }
    labels += '"';
  }
  /// True if `word` is `stem` and a number, which then is the label `key`.
  bool number(std::string_view word, std::string_view stem, std::string_view key) {
    if (!word.starts_with(stem) || word.size() == stem.size() ||
        word.find_first_not_of("0123456789", stem.size()) != std::string_view::npos) {
      return false;
    }
    label(key, word.substr(stem.size()));
    return true;
  }
};

Metric metric_of(const std::string& full_name) {
  const std::vector<std::string_view> parts = split(full_name, ".");
  const std::vector<std::string> words(parts.begin(), parts.end());
  Metric metric;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const bool last = at + 1 == words.size();
    if (at == 0 && metric.number(word, "nic", "host")) {
      metric.extend("nic");
    } else if (at == 0 && metric.number(word, "host", "host")) {
      metric.extend("host");
    } else if (at == 1 && !last && words[0] == "fabric") {
      const bool link = words[2] == "a_to_b" || words[2] == "b_to_a";
      metric.extend(link ? "link" : "switch");
      metric.label(link ? "link" : "switch", word);
    } else if (word == "a_to_b" || word == "b_to_a") {
      metric.label("direction", word);
    } else if (!last && word.starts_with("to_")) {
      metric.extend("port");
      metric.label("to", word.substr(3));
    } else if (metric.number(word, "prio", "priority")) {
      metric.extend("priority");
    } else {
      metric.extend(word);
    }
  }
  return metric;
}

bool is_high_water_mark(const std::string& name) {
  return name.find("peak") != std::string::npos || name.find("_most_") != std::string::npos;
}

}  // namespace

std::string prometheus_text(const sim::Wheel& wheel) {
  std::map<std::string, std::string> families;
  for (const sim::Block* block : wheel.blocks()) {
    for (const sim::Counter* counter : block->counters()) {
      auto [name, labels] = metric_of(block->name() + ("." + counter->name()));
      std::string value = std::to_string(counter->value());
      if (name.ends_with("_ns")) {
        name.replace(name.size() - 2, 2, "seconds");
        value = fmt::format("{:.9f}", static_cast<double>(counter->value()) / 1e9);
      }
      const bool gauge = is_high_water_mark(name);
      if (!gauge) name += "_total";
      std::string& family = families[name];
      if (family.empty()) {
        family = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, counter->meaning(),
                             gauge ? "gauge" : "counter");
      }
      family += fmt::format("{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
    }
  }
  std::string text = "# format = 1\n";
  for (const auto& [name, family] : families) text += family;
  return text;
}

}  // namespace rnicsim::analysis
