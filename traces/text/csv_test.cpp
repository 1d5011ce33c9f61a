#include "traces/text/csv.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "model/testing/catch.h"

namespace rnicsim {
namespace {

/// The rows of a file with this text, as "line key=value key=value;", or else the error.
std::string read(const std::string& text) {
  const auto path = std::filesystem::temp_directory_path() / ("csv" + std::to_string(getpid()));
  std::ofstream(path, std::ios::binary) << text;
  std::string rows;
  try {
    CsvReader reader(
        path, [](const std::string& name) { return name == "qp" || name == "time_us"; }, "qp");
    for (Table row; reader.next(row); rows += ";") {
      rows += row.place.substr(path.string().size() + 1);
      for (const Entry& entry : row.entries) rows += " " + entry.key + "=" + entry.text;
    }
  } catch (const sim::InputError& error) {
    rows = std::string(error.what()).substr(path.string().size());
  }
  std::filesystem::remove(path);
  return rows;
}

TEST_CASE("a table reads the same however a spreadsheet saved it") {
  for (const char* text :
       {"qp,time_us\n1024,1.5\n", "\xef\xbb\xbfQP,Time us\r\n1024,1.5", "qp,time_us\r1024,1.5\r",
        "qp;time_us;;\n1024;1,5;;\n;;;\n", "qp\ttime_us\n1 024\t1,5\n", "qp|time_us\n1'024|1.5\n",
        "\"qp\",\"time_us\"\n\"1,024\", \"1.5\"\n", "qp;time_us\n1.024,00;1,5\n",
        "qp,Notes,time_us\n1.024E+03,hello,1.5E+00\n", "qp,time_us\n1024.00,1.5\n# done\n"}) {
    CAPTURE(text);
    CHECK(read(text) == "2 qp=1024 time_us=1.5;");
  }
  CHECK(read("sep=;\nMy trace\n\nqp;time_us\n\n7;\n") == "6 qp=7;");
  CHECK(read(std::string("\xff\xfeq\0p\0\n\0007\0", 10)) == "2 qp=7;");
  CHECK(read("qp,time_us\n\"a\n\"\"b\"\"\",1.024\n3,4\n") ==
        "2 qp=a\n\"b\" time_us=1.024;4 qp=3 time_us=4;");
}

TEST_CASE("what cannot be read safely is named by line") {
  CHECK(read("qp;time_us\n1;2\n1.024;2\n").starts_with(":3: '1.024' may have a decimal mark"));
  CHECK(read("qp,time_us\n1,2,3\n") == ":2: '3' is in column 3, which has no heading");
  CHECK(read("qp,time_us\n1,2\n\"1,2\n") == ":3: a quote is never closed");
  CHECK(read("qp\n#DIV/0!\n") == "2 qp=#DIV/0!;");
  CHECK(read("qp,QP\n") == ":1: qp: the column is there twice");
  CHECK(read("1,2\n").starts_with(":1: there is no heading"));
  CHECK(read("").starts_with(":1: there is no heading"));
}

TEST_CASE("text that is written stays text") {
  CHECK(csv_line({"=1+1", "-2.5", "a,\"b\"", "@x", ""}) == "'=1+1,-2.5,\"a,\"\"b\"\"\",'@x,\n");
}

}  // namespace
}  // namespace rnicsim
