#include "rtl-bridge/bench/code_coverage.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <tuple>

namespace rnicsim::rtl {
namespace {

/// A point's key is a list of "\001NAME\002VALUE".
std::string attribute(const std::string& key, std::string_view name) {
  const std::string mark = fmt::format("\001{}\002", name);
  const std::size_t found = key.find(mark);
  if (found == std::string::npos) return "";
  const std::size_t start = found + mark.size();
  return key.substr(start, key.find('\001', start) - start);
}

/// Verilator writes an odd byte as %C3, or where char is signed as %FFFFFFC3.
std::string unescaped(std::string text) {
  for (std::size_t at = 0; (at = text.find('%', at)) != std::string::npos; ++at) {
    const std::size_t digits = text.compare(at + 1, 6, "FFFFFF") == 0 ? 8 : 2;
    const std::uint64_t code = std::strtoull(text.substr(at + 1, digits).c_str(), nullptr, 16);
    if (code != 0) text.replace(at, 1 + digits, 1, static_cast<char>(code));
  }
  return text;
}

/// File, line, remark and column.
using Spot = std::tuple<std::string, std::uint64_t, std::string, std::string>;

std::map<Spot, std::uint64_t> spots_of(const Counts& points, bool toggles) {
  std::map<Spot, std::uint64_t> spots;
  for (const auto& [key, count] : points) {
    const std::string page = attribute(key, "page");
    if (toggles ? page.starts_with("v_toggle")
                : page.starts_with("v_line") || page.starts_with("v_branch")) {
      const std::filesystem::path file = unescaped(attribute(key, "f"));
      spots[{file.lexically_normal().string(),
             std::strtoull(attribute(key, "l").c_str(), nullptr, 10), attribute(key, "o"),
             attribute(key, "n")}] += count;
    }
  }
  return spots;
}

}  // namespace

Counts read_points(const Dut& dut) {
  std::string path = std::filesystem::temp_directory_path() / "rnicsim-coverage-XXXXXX";
  const int made = mkstemp(path.data());
  if (made < 0) throw sim::InputError("--coverage: cannot make a temporary file such as " + path);
  close(made);
  dut.write_coverage(path);
  std::ifstream file(path);
  std::filesystem::remove(path);

  Counts points;
  for (std::string line; std::getline(file, line);) {
    const std::size_t end = line.rfind("' ");
    if (!line.starts_with("C '") || end == std::string::npos) continue;
    points[line.substr(3, end - 3)] += std::strtoull(&line[end + 2], nullptr, 10);
  }
  return points;
}

Covered covered_bins(const Counts& bins) {
  Covered covered{.total = bins.size()};
  for (const auto& [bin, hits] : bins) {
    if (hits == 0) covered.holes.push_back(bin);
  }
  covered.hit = covered.total - covered.holes.size();
  return covered;
}

Covered covered_lines(const Counts& points) {
  Covered covered;
  for (const auto& [spot, count] : spots_of(points, false)) {
    const auto& [file, line, remark, column] = spot;
    ++covered.total;
    if (count == 0) covered.holes.push_back(fmt::format("{}:{} ({})", file, line, remark));
  }
  covered.hit = covered.total - covered.holes.size();
  return covered;
}

Covered covered_toggles(const Counts& points) {
  Covered covered;
  std::map<Spot, std::uint64_t> still_bits;
  for (const auto& [spot, count] : spots_of(points, true)) {
    const auto& [file, line, bit, column] = spot;
    ++covered.total;
    if (count != 0) {
      ++covered.hit;
    } else {
      ++still_bits[{file, line, bit.substr(0, bit.find('[')), ""}];
    }
  }
  for (const auto& [spot, bits] : still_bits) {
    const auto& [file, line, signal, column] = spot;
    covered.holes.push_back(fmt::format("{}:{} {}{}", file, line, signal,
                                        bits == 1 ? "" : fmt::format(" ({} bits)", bits)));
  }
  return covered;
}

std::string coverage_file(const Counts& points) {
  std::string text = "# SystemC::Coverage-3\n";
  for (const auto& [key, count] : points) text += fmt::format("C '{}' {}\n", key, count);
  return text;
}

}  // namespace rnicsim::rtl
