// A report: one HTML file that needs nothing beside it. All text that is given stays text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rnicsim::traces {

struct Series {
  enum class Style : std::uint8_t { kLine, kSteps, kPoints };
  struct Point {
    double x = 0;
    double y = 0;
    double spread = 0;  ///< half the height of its error bar
  };

  std::string name;  ///< empty to leave it out of the legend
  std::vector<Point> points;
  Style style = Style::kLine;
  std::optional<unsigned> colour;  ///< a place in the palette; by default the series' own
};

struct Chart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  bool log_x = false;
  bool log_y = false;
  std::optional<double> level;  ///< a dashed line, such as a target
};

/// Named values, drawn as bars from the top down.
struct Bars {
  struct Bar {
    std::string name;
    double value = 0;
  };

  std::string title;
  std::string unit;
  std::vector<Bar> bars;
};

class Page {
 public:
  /// The first row is the heading.
  using Rows = std::vector<std::vector<std::string>>;

  explicit Page(std::string_view title);

  void heading(std::string_view text);
  void paragraph(std::string_view text);
  /// Side by side, as the window allows. A chart without points is left out.
  void charts(const std::vector<Chart>& charts);
  void bars(const std::vector<Bars>& charts);
  void table(const Rows& rows);
  /// A table that is hidden behind its `summary` until that is clicked.
  void folded_table(std::string_view summary, const Rows& rows);

  [[nodiscard]] std::string html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace rnicsim::traces
