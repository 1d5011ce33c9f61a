#include "traces/text/words.h"

#include "model/testing/catch.h"

namespace rnicsim {
namespace {

using Parts = std::vector<std::string_view>;

TEST_CASE("split keeps empty parts, and split_words does not") {
  CHECK((split(",a;;b,", ",;") == Parts{"", "a", "", "b", ""}));
  CHECK((split("", ",") == Parts{""}));
  CHECK((split_words(",a;;b,", ",;") == Parts{"a", "b"}));
  CHECK(split_words("", ",").empty());
}

TEST_CASE("replace_all does not search what it has put in") {
  std::string text = "a-a";
  CHECK(replace_all(text, "a", "aa"));
  CHECK_FALSE(replace_all(text, "b", "c"));
  CHECK(text == "aa-aa");
}

}  // namespace
}  // namespace rnicsim
