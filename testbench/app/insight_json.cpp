#include "testbench/app/insight_json.h"

#include <nlohmann/json.hpp>
#include <vector>

namespace rnicsim::app {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const analysis::Breakdown& sums) {
  Json stages = Json::object();
  for (const analysis::StageTime& stage : sums.stages) stages[stage.name] = stage.total;
  return {{"flow", sums.flow},
          {"bytes", sums.bytes},
          {"until", sums.one_way ? "answer" : "completion"},
          {"requests", sums.messages},
          {"mean_us", sim::microseconds(sums.total) / static_cast<double>(sums.messages)},
          {"total_ps", sums.total},
          {"stages_ps", stages}};
}

Json describe(const analysis::Period& period) {
  Json latency = Json::array();
  for (const analysis::Breakdown& sums : period.latency) latency.push_back(describe(sums));
  Json blocks = Json::array();
  for (const analysis::Load& load : period.loads) {
    Json stalls = Json::object();
    for (const auto& [cause, share] : load.stalls) stalls[cause] = share;
    blocks.push_back({{"name", load.name}, {"utilisation", load.utilisation}, {"stalls", stalls}});
  }
  return {{"start_us", sim::microseconds(period.start)},
          {"end_us", sim::microseconds(period.end)},
          {"bottleneck", period.bottleneck.name},
          {"reason", period.bottleneck.reason},
          {"latency", latency},
          {"blocks", blocks}};
}

Json describe(const std::vector<analysis::MissCount>& curve) {
  Json points = Json::array();
  for (const auto& [entries, misses] : curve) points.push_back(Json::array({entries, misses}));
  return points;
}

Json describe(const analysis::CacheStudy& cache) {
  const SramBits bits = sram_bits(cache.params, cache.entry_bytes);
  return {{"name", cache.name},
          {"entries", cache.params.entries},
          {"sram_bits",
           {{"data", bits.data},
            {"tags", bits.tags},
            {"replacement", bits.replacement},
            {"total", bits.total()}}},
          {"lookups", cache.lookups},
          {"misses", cache.curves.misses()},
          {"cold", cache.curves.cold},
          {"capacity", cache.curves.capacity},
          {"conflict", cache.curves.conflict},
          {"rescued", cache.rescued},
          {"truncated", cache.truncated},
          {"lru", describe(cache.curves.lru)},
          {"optimum", describe(cache.curves.optimum)}};
}

}  // namespace

Json insight_json(const analysis::Findings& findings) {
  Json json{{"periods", Json::array()}, {"caches", Json::array()}};
  for (const auto& period : findings.periods) json["periods"].push_back(describe(period));
  for (const auto& cache : findings.caches) json["caches"].push_back(describe(cache));
  return json;
}

}  // namespace rnicsim::app
