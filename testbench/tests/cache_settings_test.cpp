// What the settings of the caches buy. Every flow checks each byte that it moves.
#include "testbench/tests/common.h"

using namespace rnicsim;
using namespace rnicsim::testbench;

namespace {

Settings small_qp_cache() {
  return Settings().set("host.cores", "8").set("nic.qp_cache.entries", "16");
}
const FlowSpec kManyQps{.sizes = {64}, .iterations = 6, .qps = 128, .tx_depth = 1};

std::uint64_t counted(const Settings& settings, const FlowSpec& spec, const std::string& counter) {
  System system(settings);
  measure(system, spec);
  return system.counter(counter);
}

}  // namespace

TEST_CASE("a blocking QP cache is slower when it misses") {
  CHECK(measure(small_qp_cache().set("nic.qp_cache.blocking", "true"), kManyQps).mpps <
        0.5 * measure(small_qp_cache(), kManyQps).mpps);
}

TEST_CASE("longer lines bring neighbours, and so save reads") {
  const auto reads = [](const Settings& settings, const FlowSpec& spec, const std::string& cache) {
    System system(settings);
    measure(system, spec);
    return system.counter(cache + ".misses") + system.counter(cache + ".prefetches");
  };
  const auto saves = [&](const std::string& cache, const char* per_line, const FlowSpec& spec) {
    CAPTURE(cache);
    CHECK(2 * reads(Settings().set("nic." + cache + ".per_line", per_line), spec, "nic1." + cache) <
          reads(Settings(), spec, "nic1." + cache));
  };
  saves("qp_cache", "8", kManyQps);
  saves("page_cache", "64", {.sizes = {1U << 20U}, .iterations = 2});
  saves("receive_wqe_cache", "8", {.test = Test::kSendBw, .sizes = {64}, .iterations = 400});
}

TEST_CASE("each prefetch setting fetches ahead of the lookups") {
  CHECK(counted(small_qp_cache(), kManyQps, "nic0.qp_cache.misses") >
        counted(small_qp_cache().set("nic.qp_cache.prefetch", "true"), kManyQps,
                "nic0.qp_cache.misses"));
  for (const std::string cache : {"cq_cache", "key_cache", "page_cache"}) {
    CAPTURE(cache);
    const auto prefetches = [&](const char* prefetch) {
      System system(Settings()
                        .set("host.cores", "4")
                        .set("nic." + cache + ".entries", "1")
                        .set("nic.page_cache.per_line", "1")
                        .set("nic." + cache + ".prefetch", prefetch));
      for (const char* name : {"one", "another"}) {
        system.add_flow({.name = name, .test = Test::kReadLat, .sizes = {8192}, .iterations = 6});
      }
      system.run();
      return system.counter("nic0." + cache + ".prefetches");
    };
    CHECK(prefetches("false") == 0);
    CHECK(prefetches("true") > 0);
  }
}
