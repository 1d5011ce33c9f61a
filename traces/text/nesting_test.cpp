#include "traces/text/nesting.h"

#include "model/testing/catch.h"
#include "traces/text/document.h"

namespace rnicsim {
namespace {

std::string repeated(std::string_view part, unsigned count) {
  std::string text;
  for (; count != 0; --count) text += part;
  return text;
}

TEST_CASE("brackets, braces and the dots of keys all count as nesting") {
  for (const char* level : {"[\n", "{a = ", "a.", "'a' . ", "{\"a\":\n"}) {
    INFO(level);
    CHECK_NOTHROW(check_nesting(repeated(level, 64), "f"));
    CHECK_THROWS_AS(check_nesting(repeated(level, 65), "f"), sim::InputError);
  }
  CHECK_THROWS_WITH(check_nesting(repeated("{a.b.c = [1.5,\n", 17), "f"),
                    "f:16: nested more than 64 deep");
}

TEST_CASE("what is closed, quoted or a comment does not count, and hides nothing after it") {
  for (const char* item :
       {"[1.5],", "{a.b = 1},", "0.5, ", "# [ ' \"\n", R"("[\"[",)", R"("[\\",)", R"('[\',)",
        R"("",)", "\"\"\"[\n\"[\\\"\"\"\"\"\",", "'''[\n'['''',", "'#',"}) {
    INFO(item);
    const std::string list = "a = [" + repeated(item, 101);
    CHECK_NOTHROW(check_nesting(list + repeated("[", 63), "f"));
    CHECK_THROWS_AS(check_nesting(list + repeated("[", 64), "f"), sim::InputError);
  }
}

TEST_CASE("a key may have 256 bytes with its table's name") {
  const std::string table = "[" + repeated("t", 250) + "]\n";
  CHECK(parse_document(table + "fives = 1", "f", {}).top.entries.size() == 1);
  CHECK_THROWS_WITH(parse_document(table + "sixths = 1", "f", {}),
                    "f:2: the key, with its table's name, is longer than 256 bytes");
}

}  // namespace
}  // namespace rnicsim
