#include "rtl-bridge/cosim.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <optional>

#include "model/nic/nic_params.h"
#include "rtl-bridge/parser_rules.h"
#include "rtl-bridge/pins/edge_tap.h"
#include "rtl-bridge/rtl_block.h"
#include "rtl-bridge/stage_edge.h"

namespace rnicsim::rtl {
namespace {

/// Why the RTL of a block cannot stand in for it; empty if it can.
std::string objection(const BlockKit& block, const NicParams& params,
                      const std::string& folder) try {
  for (const ModuleKit* module : block.modules) {
    (void)module->geometry(params);
    const std::string file = fmt::format("{}/{}.sv", folder, module->rules().name);
    std::error_code ignored;
    if (!folder.empty() && !std::filesystem::exists(file, ignored)) return "there is no " + file;
  }
  return {};
} catch (const sim::InputError& error) {
  return error.what();
}

NicParams params_for(const CosimOptions& options) {
  if (options.nic != nullptr) return *options.nic;
  NicParams params;
  params.width_bits = options.width_bits;
  return params;
}

/// The neighbours in a NIC need every output.
void check_fits_system(const Design& design) {
  for (std::uint32_t index = 0; index < design.edge().interfaces.size(); ++index) {
    const Interface& interface = design.edge().interfaces[index];
    if (!interface.judged || design.maps(index) || design.built().from_model(index)) continue;
    throw sim::InputError(
        fmt::format("{}: a NIC cannot run without interface {}, which is not bound",
                    design.built().binding.path, interface.name));
  }
}

/// The model cannot stand in for a cache on the requests that its limits rule out.
void check_cache_holds(const Design& design) {
  if (design.kit().rules().name != "qp_cache") return;
  const auto is_hold = [](const std::string& kind) { return sim::lower_case(kind) == "hold"; };
  for (const auto& [key, values] : design.limits().allowed) {
    if (!key.ends_with("kind") || std::ranges::any_of(values, is_hold)) continue;
    throw sim::InputError(
        fmt::format("{}: a NIC holds and releases its contexts, which the limit '{}' rules out, so "
                    "this cache runs on the bench alone",
                    design.built().binding.path, key));
  }
}

}  // namespace

class Cosim::Factory final : public BlockFactory, Site {
 public:
  Factory(const CosimParams& params, const CosimOptions& options)
      : params_(params), options_(options), nic_(params_for(options)) {
    load_designs();
    // Second, so that Ctrl-C during a build leaves no unfinished file.
    if (!options.wave_path.empty()) waveform_.emplace(options.wave_path);
  }

  Made make_builder(const char* name, sim::Clock& clock, const Builder::Ports& ports) override {
    return make_stage<Builder>("builder", name, clock, ports);
  }
  Made make_icrc_insert(const char* name, sim::Clock& clock,
                        const IcrcInsert::Ports& ports) override {
    return make_stage<IcrcInsert>("icrc_insert", name, clock, ports);
  }
  Made make_icrc_check(const char* name, sim::Clock& clock,
                       const IcrcCheck::Ports& ports) override {
    return make_stage<IcrcCheck>("icrc_check", name, clock, ports);
  }
  Made make_parser(const char* name, sim::Clock& clock, const Parser::Ports& ports) override {
    if (designs_.contains("parser")) enforce_parser_rules(full_name(name), ports);
    return make_stage<Parser>("parser", name, clock, ports);
  }

  std::vector<Made> splice(const WiredBlocks& blocks) override {
    std::vector<Made> made;
    nic_name_ = full_name("");
    present_ = &blocks.params;
    for (const BlockKit& block : all_kits()) {
      const auto needed = [this](const ModuleKit* module) {
        return designs_.contains(module->rules().name) || tapped(module->rules().name);
      };
      if (block.splice != nullptr && (std::ranges::any_of(block.modules, needed) ||
                                      (waveform_ && objection(block, blocks.params, "").empty()))) {
        made.push_back(block.splice(blocks, *this));
      }
    }
    return made;
  }

  void finish() {
    if (waveform_) waveform_->close();
    const auto failed = [](const Placed& placed) { return placed.dut.totals().mismatches != 0; };
    if (std::ranges::any_of(placed_, failed)) return;
    for (Placed& placed : placed_) placed.dut.check_nothing_owed();

    // A run may leave a reference block unused, but a user's block is what the run is about.
    for (Placed& placed : placed_) {
      const auto compared = [&placed](const Placed& other) {
        return other.kit == placed.kit && other.dut.totals().compared != 0;
      };
      if (placed.bound && std::ranges::none_of(placed_, compared)) placed.dut.finish();
    }
  }

  [[nodiscard]] std::map<std::string, BlockTotals> totals() const {
    std::map<std::string, BlockTotals> sums;
    for (const Placed& placed : placed_)
      sums[std::string(placed.kit->rules().block)] += placed.dut.totals();
    return sums;
  }

 private:
  struct Placed {
    Placed(const Design& design, const std::string& subject, const DutOptions& options)
        : kit(&design.kit()),
          bound(!design.built().binding.is_reference()),
          dut(design, subject, options) {}

    const ModuleKit* kit;
    bool bound;
    Dut dut;
  };

  /// A binding takes its module from the reference RTL, if that is chosen too.
  void load_designs() {
    for (const std::string& path : options_.blocks) {
      if (!names_binding(path)) continue;
      const Design design = Design::load(path, nic_).front();
      check_fits_system(design);
      check_cache_holds(design);
      if (!designs_.emplace(design.kit().rules().name, design).second) {
        throw sim::InputError(fmt::format("{}: another binding already stands for {}", path,
                                          design.kit().rules().name));
      }
      for (const std::string& text : design.notes()) note(path, text);
    }
    const bool all = std::ranges::all_of(reference_blocks(), [this](const BlockInfo& block) {
      return std::ranges::count(options_.blocks, block.name) != 0;
    });
    for (const BlockKit& block : all_kits()) {
      if (std::ranges::count(options_.blocks, block.name) != 0) load_reference(block, all);
    }
  }

  void load_reference(const BlockKit& block, bool among_all) {
    if (among_all && block.splice != nullptr) {
      if (const std::string why = objection(block, nic_, options_.source_dir); !why.empty()) {
        note(block.name, "it stays a model, since " + why);
        return;
      }
    }
    for (const ModuleKit* module : block.modules) {
      if (designs_.contains(module->rules().name)) continue;
      designs_.emplace(module->rules().name, Design(*module, nic_, {options_.source_dir}));
    }
  }

  void note(std::string_view subject, const std::string& text) const {
    if (!options_.quiet) fmt::print(stderr, "rnicsim: note: {}: {}\n", subject, text);
  }

  /// Hosts may differ in the geometry of a block.
  [[nodiscard]] Design fitted(const Design& design) const {
    if (design.built().packet_stage || design.geometry() == design.kit().geometry(*present_))
      return design;
    const std::string& path = design.built().binding.path;
    return path.empty() ? Design(design.kit(), *present_, {options_.source_dir})
                        : Design::load(path, *present_).front();
  }

  [[nodiscard]] bool tapped(std::string_view module) const {
    return options_.tap && options_.tapped_module == module;
  }

  template <class Model>
  Made make_stage(const char* module, const char* name, sim::Clock& clock,
                  const typename Model::Ports& ports) {
    const bool replaced = designs_.contains(module);
    if (!replaced && !waveform_ && !tapped(module))
      return std::make_unique<Model>(name, clock, ports);
    const ModuleKit& kit = module_kit(module);
    auto edge = std::make_unique<StageEdge>((std::string(name) + "_edge").c_str(), clock, kit,
                                            replaced, ports);
    edge->keep(place_as(full_name(name), kit, clock, edge->streams(), [&](EdgeStreams& streams) {
      return replaced ? kit.make_golden(name, clock, nic_, streams)
                      : std::make_unique<Model>(name, clock, ports);
    }));
    return edge;
  }

  Made place(const ModuleKit& module, sim::Clock& clock, EdgeStreams& streams,
             const MakeGolden& golden) override {
    std::string subject = nic_name_ + std::string(module.rules().name);
    if (const unsigned count = ++instances_[subject]; count > 1)
      subject += fmt::format("_{}", count);
    return place_as(subject, module, clock, streams, golden);
  }

  Made place_as(const std::string& subject, const ModuleKit& module, sim::Clock& clock,
                EdgeStreams& streams, const MakeGolden& golden) {
    const TransactionListener listener = [this, subject](const Transaction& transaction) {
      options_.tap(subject, transaction);
    };
    const bool listens = tapped(module.rules().name);
    if (const auto design = designs_.find(module.rules().name); design != designs_.end()) {
      const DutOptions options{.scoreboard = params_.scoreboard,
                               .shared_waveform = waveform_ ? &*waveform_ : nullptr};
      Dut& dut = placed_.emplace_back(fitted(design->second), subject, options).dut;
      if (listens) dut.on_transaction.listen(listener);
      return dut.place(clock, streams, golden);
    }
    for (std::uint32_t index = 0; listens && index < streams.edge().interfaces.size(); ++index) {
      tap(streams, index, listener);
    }
    if (waveform_) record_model(*waveform_, subject, clock, streams);
    return golden(streams);
  }

  static void record_model(Waveform& waveform, const std::string& subject, const sim::Clock& clock,
                           EdgeStreams& streams) {
    const auto catch_up = [&waveform, &clock] { waveform.record_before(clock.wheel().now()); };
    waveform.add_track(subject, clock, std::make_unique<ModelPins>(streams, catch_up));
  }

  CosimParams params_;
  CosimOptions options_;
  NicParams nic_;
  const NicParams* present_ = &nic_;  // of the NIC that is being made
  std::string nic_name_;              // with a dot at its end
  std::optional<Waveform> waveform_;
  std::map<std::string_view, Design> designs_;  // by golden module
  std::map<std::string, unsigned> instances_;   // a NIC may have several of one module
  std::deque<Placed> placed_;
};

void BlockTotals::operator+=(const BlockTotals& other) {
  compared += other.compared;
  mismatches += other.mismatches;
  beats += other.beats;
  cycles += other.cycles;
  for (const auto& [name, count] : other.waived) waived[name] += count;
  for (const auto& [name, count] : other.unmapped) unmapped[name] += count;
}

Cosim::Cosim(sim::Wheel& /*wheel*/, const CosimParams& params, const CosimOptions& options)
    : factory_(std::make_unique<Factory>(params, options)) {}

Cosim::~Cosim() = default;

BlockFactory& Cosim::factory() { return *factory_; }

void Cosim::finish() { factory_->finish(); }

std::map<std::string, BlockTotals> Cosim::totals() const { return factory_->totals(); }

}  // namespace rnicsim::rtl
