// The calls that every model takes.
#include <fmt/core.h>

#include "rtl-bridge/dpi/attributes.h"
#include "rtl-bridge/dpi/models.h"
#include "rtl-bridge/predictors/modules.h"

using namespace rnicsim;
using namespace rnicsim::dpi;
using scoreboard::BadCall;

namespace {

/// Larger than any table or queue of a real block, and small enough to allocate.
constexpr std::uint64_t kLargestParameter = 1U << 24U;

std::string model_names() {
  std::string names = "nic";
  for (const rtl::ModuleRules& rules : rtl::all_modules()) names.append(" ").append(rules.name);
  return names;
}

std::unique_ptr<Model> make_model(std::string_view name, Attributes& settings) {
  auto model = std::make_unique<Model>();
  if (name == "nic") {
    settings.finish();
    model->nic = std::make_unique<scoreboard::NicScoreboard>(model->verdict);
    return model;
  }
  const rtl::ModuleRules* rules = rtl::find_module(name);
  if (rules == nullptr) {
    throw BadCall(fmt::format("there is no model '{}'; there are {}", name, model_names()));
  }
  rtl::Geometry geometry = rules->geometry;
  for (auto& [parameter, value] : geometry) {
    const std::uint64_t usual = value;
    value = settings.optional<std::uint64_t>(parameter, std::max(usual, kLargestParameter))
                .value_or(usual);
    // A parameter that is 0 or 1 by default may be a switch; any other is a size.
    if (value == 0 && usual > 1) Attributes::refuse(parameter, "0", "a size");
  }
  const bool per_qp = settings.choice<bool>("order", {{"all", false}, {"qp", true}}, "all");
  settings.finish();
  model->block =
      std::make_unique<scoreboard::BlockScoreboard>(*rules, geometry, per_qp, model->verdict);
  return model;
}

std::uint64_t count_of(const scoreboard::Verdict& verdict, std::string_view name) {
  if (name == "compared") return verdict.compared();
  if (name == "mismatches") return verdict.failures();
  std::uint64_t waived = 0;
  for (const auto& [field, count] : verdict.waivers()) {
    if (name == "waived." + field) return count;
    waived += count;
  }
  if (name == "waived") return waived;
  throw BadCall(fmt::format("'{}' is not compared, mismatches, waived or waived.FIELD", name));
}

std::string part_of(const scoreboard::Mismatch& mismatch, std::string_view part) {
  if (part == "text") return mismatch.text();
  if (part == "interface") return mismatch.interface;
  if (part == "transaction") return std::to_string(mismatch.transaction);
  if (part == "context") return mismatch.context;
  if (part == "field") return mismatch.field;
  if (part == "expected") return mismatch.expected;
  if (part == "actual") return mismatch.actual;
  throw BadCall(fmt::format("a mismatch has no part '{}'", part));
}

}  // namespace

int rnicsim_api_version() { return RNICSIM_API_VERSION; }

const char* rnicsim_error() { return last_error(); }

const char* rnicsim_models() {
  return text_from(__func__, [] { return model_names(); });
}

rnicsim_model* rnicsim_open(const char* name, const char* settings) {
  rnicsim_model* handle = nullptr;
  guarded(__func__, [&] {
    Attributes words(settings == nullptr ? "" : settings);
    handle = add_model(make_model(text_of(name, "the name"), words));
    return RNICSIM_OK;
  });
  return handle;
}

int rnicsim_close(rnicsim_model* model) {
  return static_cast<int>(guarded(__func__, [&] {
    remove_model(model);
    return RNICSIM_OK;
  }));
}

int rnicsim_waive(rnicsim_model* model, const char* field) {
  return tell(__func__, model,
              [&](Model& open) { open.verdict.waive(text_of(field, "the field")); });
}

int rnicsim_finish(rnicsim_model* model) {
  return static_cast<int>(guarded(__func__, [&] {
    Model& open = model_of(model);
    open.nic ? open.nic->finish() : open.block->finish();
    if (open.verdict.compared() == 0 && open.verdict.failures() == 0 && !open.predicted) {
      open.verdict.begin_owed("end", 0);
      open.verdict.fail("compared", "at least one output", "none");
    }
    return open.verdict.failures() == 0 ? RNICSIM_OK : RNICSIM_MISMATCH;
  }));
}

int64_t rnicsim_count(rnicsim_model* model, const char* name) {
  return guarded(__func__, [&] {
    return static_cast<int64_t>(count_of(model_of(model).verdict, text_of(name, "the name")));
  });
}

const char* rnicsim_mismatch(rnicsim_model* model, int index, const char* part) {
  return text_from(__func__, [&] {
    const std::vector<scoreboard::Mismatch>& kept = model_of(model).verdict.kept();
    if (static_cast<std::size_t>(index) >= kept.size()) {
      throw BadCall(fmt::format("there is no mismatch {}; {} are kept", index, kept.size()));
    }
    return part_of(kept[index], text_of(part, "the part"));
  });
}
