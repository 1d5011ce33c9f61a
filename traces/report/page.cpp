#include "traces/report/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include "traces/text/words.h"

namespace rnicsim::traces {
namespace {

#include "traces/report/assets.inc"

std::string json_text(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    const bool special = letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < 32;
    json += special ? fmt::format("\\u{:04x}", int{letter}) : std::string(1, letter);
  }
  return json += '"';
}

std::string to_json(const Series& series) {
  constexpr std::array kStyles{"line", "steps", "points"};
  std::string points;
  for (const auto& [x, y, spread] : series.points) {
    if (!std::isfinite(x + y + spread)) continue;
    points += fmt::format("{}[{:.9g},{:.6g},{:.3g}]", points.empty() ? "" : ",", x, y, spread);
  }
  return fmt::format(R"({{"name":{},"style":"{}","colour":{},"points":[{}]}})",
                     json_text(series.name), kStyles.at(static_cast<std::size_t>(series.style)),
                     series.colour ? std::to_string(*series.colour) : "null", points);
}

std::string to_json(const Chart& chart) {
  std::string all;
  for (const Series& series : chart.series) all.append(all.empty() ? "" : ",") += to_json(series);
  return fmt::format(
      R"({{"title":{},"x":{},"y":{},"log_x":{},"log_y":{},"level":{},"series":[{}]}})",
      json_text(chart.title), json_text(chart.x_label), json_text(chart.y_label), chart.log_x,
      chart.log_y, chart.level ? fmt::format("{}", *chart.level) : "null", all);
}

}  // namespace

Page::Page(std::string_view title) : title_(escaped_for_markup(title)) {}

void Page::heading(std::string_view text) {
  body_ += fmt::format("<h2>{}</h2>\n", escaped_for_markup(text));
}

void Page::paragraph(std::string_view text) {
  body_ += fmt::format("<p>{}</p>\n", escaped_for_markup(text));
}

void Page::charts(const std::vector<Chart>& charts) {
  body_ += "<div class=\"charts\">\n";
  for (const Chart& chart : charts) {
    if (std::ranges::all_of(chart.series, [](const Series& one) { return one.points.empty(); })) {
      continue;
    }
    body_ += fmt::format(
        "<div class=\"chart\"><canvas role=\"img\" aria-label=\"{}\" "
        "data-chart=\"{}\"></canvas></div>\n",
        escaped_for_markup(chart.title), escaped_for_markup(to_json(chart)));
  }
  body_ += "</div>\n";
}

void Page::bars(const std::vector<Bars>& charts) {
  body_ += "<div class=\"charts\">\n";
  for (const Bars& chart : charts) {
    std::string all;
    for (const auto& [name, value] : chart.bars) {
      if (!std::isfinite(value)) continue;
      all += fmt::format("{}[{},{:.6g}]", all.empty() ? "" : ",", json_text(name), value);
    }
    if (all.empty()) continue;
    body_ += fmt::format(
        "<div class=\"chart\"><canvas role=\"img\" aria-label=\"{}\" "
        "data-bars=\"{}\"></canvas></div>\n",
        escaped_for_markup(chart.title),
        escaped_for_markup(fmt::format(R"({{"title":{},"unit":{},"bars":[{}]}})",
                                       json_text(chart.title), json_text(chart.unit), all)));
  }
  body_ += "</div>\n";
}

void Page::table(const Rows& rows) {
  body_ += "<div class=\"table\"><table>\n";
  for (const auto& row : rows) {
    const char* tag = &row == &rows.front() ? "th" : "td";
    body_ += "<tr>";
    for (const std::string& cell : row)
      body_ += fmt::format("<{0}>{1}</{0}>", tag, escaped_for_markup(cell));
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

void Page::folded_table(std::string_view summary, const Rows& rows) {
  body_ += fmt::format("<details><summary>{}</summary>\n", escaped_for_markup(summary));
  table(rows);
  body_ += "</details>\n";
}

std::string Page::html() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
{2}<script>{3}</script>
<script>{4}</script>
</body>
</html>
)",
                     title_, kStyle, body_, kLibrary, kScript);
}

}  // namespace rnicsim::traces
