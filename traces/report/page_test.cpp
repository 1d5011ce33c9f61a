#include "traces/report/page.h"

#include "model/testing/catch.h"

namespace rnicsim::traces {
namespace {

TEST_CASE("no text that is given to a page becomes markup") {
  const std::string hostile = "\"'></script><b id=x>\\\n";
  Page page(hostile);
  page.heading(hostile);
  page.paragraph(hostile);
  page.folded_table(hostile, {{hostile}, {hostile}});
  page.charts({{hostile, hostile, hostile, {{hostile, {{1, 2}}}}}, {.title = "nothing to draw"}});
  const std::string html = page.html();
  CHECK(html.find("<b id") == std::string::npos);
  CHECK(html.find("<h2>&#34;&#39;&#62;&#60;/script&#62;&#60;b id=x&#62;") != std::string::npos);
  CHECK(html.find("id=x&#62;\\u005c\\u000a&#34;") != std::string::npos);
  CHECK(html.find("[[1,2,0]]") != std::string::npos);
  CHECK(html.find("nothing to draw") == std::string::npos);
  CHECK(html.find("<script src") == std::string::npos);
}

}  // namespace
}  // namespace rnicsim::traces
