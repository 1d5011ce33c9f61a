// A test suite for each design, and a test case for each seed.
#include <fmt/core.h>

#include "rtl-bridge/bench/code_coverage.h"
#include "testbench/app/cosim_report.h"
#include "traces/text/words.h"

namespace rnicsim::app {
namespace {

/// RTL may print any bytes, so all but printable ASCII is written as in C.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const unsigned char letter : text) {
    if (letter == '\n' || (letter >= ' ' && letter <= '~')) {
      safe += static_cast<char>(letter);
    } else {
      safe += fmt::format("\\x{:02x}", letter);
    }
  }
  return escaped_for_markup(safe);
}

struct Suite {
  std::string name;
  std::string cases;
  unsigned tests = 0;
  unsigned failures = 0;
  double seconds = 0;

  /// It passed if `message` is empty.
  void add(const std::string& test, double time, const std::string& message,
           const std::string& details) {
    ++tests;
    seconds += time;
    cases += fmt::format(R"(    <testcase classname="cosim.{}" name="{}" time="{:.3f}")", name,
                         test, time);
    if (message.empty()) {
      cases += "/>\n";
      return;
    }
    ++failures;
    cases += fmt::format(">\n      <failure message=\"{}\">{}</failure>\n    </testcase>\n",
                         escaped(message), escaped(details));
  }
};

Suite suite_of(const CosimResult& result) {
  Suite suite{escaped(result.regression.design.top())};
  for (const rtl::SeedResult& seed : result.regression.seeds) {
    suite.add(fmt::format("seed {}", seed.seed), static_cast<double>(seed.cpu_ns) / 1e9,
              seed.failure ? seed.failure->message : "",
              seed.failure ? failure_text(result, seed) : "");
  }
  if (result.holes_fail && suite.failures == 0) {
    std::string holes;
    for (const std::string& hole : rtl::covered_bins(result.regression.bins).holes)
      holes += hole + "\n";
    suite.add("functional coverage", 0, result.error(), holes);
  }
  return suite;
}

}  // namespace

std::string to_junit(const std::vector<CosimResult>& results) {
  std::string suites;
  unsigned tests = 0;
  unsigned failures = 0;
  for (const CosimResult& result : results) {
    const Suite suite = suite_of(result);
    tests += suite.tests;
    failures += suite.failures;
    suites += fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" time=\"{:.3f}\">\n"
        "{}  </testsuite>\n",
        suite.name, suite.tests, suite.failures, suite.seconds, suite.cases);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuites name=\"rnicsim cosim\" tests=\"{}\" failures=\"{}\">\n{}</testsuites>\n",
      tests, failures, suites);
}

}  // namespace rnicsim::app
