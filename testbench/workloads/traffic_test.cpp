#include <map>

#include "model/testing/catch.h"
#include "testbench/workloads/request_source.h"
#include "testbench/workloads/statistics.h"
#include "testbench/workloads/traffic_layout.h"

namespace rnicsim::testbench {
namespace {

std::vector<WorkRequest> draw(std::uint32_t qps, const TrafficSpec& traffic,
                              std::uint32_t thread = 0, std::uint32_t threads = 1) {
  const FlowSpec spec{.qps = qps, .traffic = traffic};
  RequestSource source(spec, thread, threads, sim::Random(7));
  std::vector<WorkRequest> all;
  for (WorkRequest request; source.next(request);) all.push_back(request);
  return all;
}

template <class Field>
std::map<std::uint32_t, double> shares(const std::vector<WorkRequest>& all, Field field) {
  std::map<std::uint32_t, double> share;
  for (const WorkRequest& request : all)
    share[request.*field] += 1.0 / static_cast<double>(all.size());
  return share;
}

TEST_CASE("QPs are chosen as the pattern says") {
  using enum QpPattern::Kind;
  std::vector<std::uint32_t> order;
  for (const WorkRequest& request : draw(5, {.messages = 10}, 1, 2)) order.push_back(request.qp);
  CHECK(order == std::vector<std::uint32_t>{1, 3, 1, 3});

  for (const auto& [qp, share] :
       shares(draw(4, {.pattern = {{kUniform}}, .messages = 20000}), &WorkRequest::qp)) {
    CHECK(std::abs(share - 0.25) < 0.01);
  }
  // 1 + 1/2 + 1/3 + 1/4 = 25/12
  auto zipf = shares(draw(4, {.pattern = {{kZipf, 1}}, .messages = 20000}), &WorkRequest::qp);
  for (std::uint32_t qp = 0; qp < 4; ++qp) CHECK(std::abs(zipf[qp] - 0.48 / (qp + 1)) < 0.01);

  const auto bursts = draw(100000, {.pattern = {{.kind = kBursty, .burst = 3}}, .messages = 30});
  for (std::size_t i = 1; i < bursts.size(); ++i)
    CHECK((bursts[i].qp == bursts[i - 1].qp) == (i % 3 != 0));
}

TEST_CASE("sizes and arrivals have their distributions") {
  auto sizes = shares(draw(1, {.size_mix = {{64, 64, 8}, {100, 101, 2}}, .messages = 20000}),
                      &WorkRequest::bytes);
  CHECK(sizes.size() == 3);
  CHECK(std::abs(sizes[64] - 0.8) < 0.01);
  CHECK(std::abs(sizes[101] - 0.1) < 0.01);

  CHECK(draw(1, {.messages = 1001, .rate = 3'000'000, .even_arrivals = true})[1000].due_ns ==
        333'333);
  const auto poisson = draw(1, {.messages = 20000, .rate = 1000});
  double long_gaps = 0;
  for (std::size_t i = 1; i < poisson.size(); ++i)
    long_gaps += poisson[i].due_ns - poisson[i - 1].due_ns > 1'000'000 ? 1 : 0;
  CHECK(std::abs(long_gaps / 20000 - 0.3679) < 0.01);  // 1/e
}

TEST_CASE("every place of a traffic layout belongs to one lane") {
  const FlowSpec spec{.test = Test::kSendBw,
                      .sizes = {100},
                      .qps = 5,
                      .traffic = {.outstanding = 3, .footprint = 4096}};
  const TrafficLayout layout(spec, 2);
  REQUIRE(layout.rows() == 6);
  for (std::uint32_t lane = 0; lane < layout.lanes(); ++lane) {
    for (std::uint32_t row = 0; row < layout.rows(); ++row) {
      CHECK(layout.lane_at(layout.offset(lane, row)) == lane);
      CHECK(layout.lane_at(layout.offset(lane, row) + 99) == lane);
    }
  }
  CHECK(layout.lane_at(0) >= layout.lanes());
  CHECK(layout.lane_at(layout.destination_bytes() - 4096) >= layout.lanes());
}

TEST_CASE("a steady window leaves out the warm-up and the tail") {
  MeasuredWindow window(2, true, {});
  window.posted(0);
  for (const std::uint64_t now : {500, 1000, 1000}) CHECK(!window.completed(0, now, 1));
  CHECK(window.completed(0, 1040, 500));
  window.thread_ran_dry(1080);
  CHECK(window.completed(0, 1080, 500));
  CHECK(!window.completed(0, 9000, 500));
  CHECK(window.result().messages == 2);
  CHECK(window.result().gbps == 100);
}

TEST_CASE("a short window counts whole requests") {
  MeasuredWindow window(1, false, {});
  for (const std::uint64_t now : {0, 20, 30}) window.posted(now);
  window.thread_ran_dry(30);
  CHECK(!window.completed(0, 98, 500));
  CHECK(window.completed(20, 99, 500));
  CHECK(window.completed(30, 100, 500));
  CHECK(window.result().gbps == 100);
}

}  // namespace
}  // namespace rnicsim::testbench
