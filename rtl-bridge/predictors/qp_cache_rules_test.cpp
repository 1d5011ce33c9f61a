#include "model/testing/catch.h"
#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/predictors/qp_cache_edge.h"

using namespace rnicsim::rtl;
using namespace rnicsim::rtl::cache;

namespace {

/// A cache of 8-byte lines, played by the test.
struct Play {
  Transaction record(Port port, Fields fields, std::uint8_t value) const {
    fields.data = {&value, 1};
    return codec.pack(port, fields);
  }
  void in(Port port, const Fields& fields, std::uint8_t value = 0) {
    predictor->input(record(port, fields, value), expected);
  }
  /// The field that is wrong, if any.
  std::string out(Port port, const Fields& fields, std::uint8_t value = 0) {
    return predictor->judge(record(port, fields, value), expected).value_or(Difference{}).field;
  }

  Codec codec{8};
  std::unique_ptr<Predictor> predictor = find_module("qp_cache")->predictor({{"LineBits", 64}});
  Predictor::Expected expected;
};

}  // namespace

TEST_CASE("a cache may not invent, mix up or withhold an answer") {
  Play play;
  play.in(kRequest, {.tag = 1, .index = 7});
  play.in(kRequest, {.tag = 2, .index = 8});
  CHECK(play.out(kResponse, {.tag = 1}) == "error");
  CHECK(play.out(kMemory, {.tag = 5, .index = 7}).empty());
  CHECK(play.out(kMemory, {.tag = 6, .index = 8}).empty());
  play.in(kFill, {.tag = 5}, 70);
  CHECK(play.out(kResponse, {.error = true, .tag = 2}) == "error");
  play.in(kFill, {.error = true, .tag = 6});
  CHECK(play.out(kResponse, {.error = true, .tag = 2}).empty());
  CHECK(play.out(kResponse, {.tag = 2}, 70) == "tag");
  CHECK(play.out(kResponse, {.tag = 1}, 71) == "data0");
  CHECK_FALSE(play.predictor->owed().empty());
  CHECK(play.out(kResponse, {.tag = 1}, 70).empty());
  CHECK(play.predictor->owed().empty());
}

TEST_CASE("a read may see a later write, but not miss an earlier one") {
  Play play;
  play.in(kRequest, {.write = true, .index = 7}, 1);
  play.in(kRequest, {.write = true, .index = 7}, 2);
  play.in(kRequest, {.index = 7});
  play.in(kRequest, {.write = true, .index = 7}, 3);
  play.in(kRequest, {.kind = Kind::kRelease, .write = true, .index = 7}, 4);
  CHECK(play.out(kResponse, {}, 1) == "data0");
  CHECK(play.out(kResponse, {}, 4) == "data0");  // that release had no hold
  CHECK(play.out(kResponse, {}, GENERATE(2, 3)).empty());
}

TEST_CASE("write-backs have their own line's values, and never go back in time") {
  Play play;
  play.in(kRequest, {.write = true, .index = 7}, 1);
  play.in(kRequest, {.write = true, .index = 7}, 2);
  CHECK(play.out(kMemory, {.write = true, .function = 1, .index = 7}, 2) == "index");
  CHECK(play.out(kMemory, {.write = true, .index = 7}, 2).empty());
  CHECK(play.out(kMemory, {.write = true, .index = 7}, 1) == "data0");
}
