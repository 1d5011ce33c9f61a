#include "testbench/app/cosim_system.h"

#include <fmt/format.h>

#include <algorithm>

#include <filesystem>
#include <functional>

#include "rtl-bridge/bench/history.h"
#include "rtl-bridge/bench/planted_fault.h"
#include "rtl-bridge/bench/transaction_file.h"
#include "testbench/app/console.h"

#include "testbench/app/cosim_report.h"
#include "testbench/app/cosim_target.h"
#include "testbench/scenario/populate.h"
#include "traces/text/units.h"

namespace rnicsim::app {
namespace {

namespace fs = std::filesystem;
using sim::InputError;

/// An input that the failure broke off, or its partner, may end this much later.
constexpr sim::Cycle kCyclesAfter = 2000;
constexpr sim::Time kTimeAfter = 50 * sim::kMicrosecond;
constexpr std::size_t kMostBytesKept = 16U << 20U;

std::vector<std::string> parse_rtl(const std::string& list) {
  try {
    return rtl::parse_blocks(list);
  } catch (const InputError& error) {
    const std::string cause = error.what();
    throw InputError(cause.starts_with("--rtl") ? cause : "--rtl: " + cause);
  }
}

const rtl::ModuleKit& kit_named(const std::string& module) {
  std::vector<std::string_view> names;
  for (const rtl::BlockKit& block : rtl::all_kits()) {
    for (const rtl::ModuleKit* kit : block.modules) {
      if (kit->rules().name == module) return *kit;
      names.push_back(kit->rules().name);
    }
  }
  throw InputError(fmt::format("--record: '{}' is not one of {}", module, fmt::join(names, ", ")));
}

/// The flags that give a bench the scenario's NIC.
testbench::Overrides nic_overrides(const testbench::Scenario& scenario) {
  testbench::Settings chosen = scenario.settings;
  testbench::Settings profile = testbench::profile_settings(scenario.profile);
  sim::ParamSet chosen_params;
  sim::ParamSet profile_params;
  chosen.nic.declare(chosen_params);
  profile.nic.declare(profile_params);
  testbench::Overrides overrides;
  if (scenario.profile != testbench::kDefaultProfile) overrides.profile = scenario.profile;
  for (const sim::Param& param : chosen_params.all()) {
    if (param.text() == profile_params.find(param.key).text()) continue;
    overrides.assignments.push_back(param.key + "=" + param.text());
  }
  return overrides;
}

}  // namespace

/// The second look at one mismatch.
class SystemRtl::Inquiry {
 public:
  Inquiry(const SystemRtl& run, Mismatch mismatch, std::string block, CosimTarget target)
      : run_(run),
        mismatch_(std::move(mismatch)),
        block_(std::move(block)),
        target_(std::move(target)),
        history_(target_.design.edge()) {}

  std::string report() {
    run_again();
    std::string text = "  Before it:\n";
    for (const std::string& line : history_.lines()) text += fmt::format("    {}\n", line);
    if (history_.lines().empty()) text += "    no transaction\n";
    const std::string alone = !inputs_.empty() && bytes_ <= kMostBytesKept ? try_alone() : "";
    return text +
           (alone.empty() ? "  For a waveform, run this again with --wave FILE.fst\n" : alone);
  }

 private:
  void run_again() {
    // RTL that is exact has done what the model does, and the model can finish what it broke off.
    const bool exact = std::ranges::all_of(target_.design.comparisons(), &rtl::Comparison::exact);
    testbench::SystemOptions options = run_.options_;
    std::erase_if(options.rtl_blocks, [&](const std::string& name) {
      return exact && (name == block_ || !rtl::names_binding(name));
    });
    options.tapped_module = target_.design.kit().rules().name;
    options.tap = [this](const std::string& subject, const rtl::Transaction& transaction) {
      if (subject != mismatch_.subject || transaction.first > mismatch_.cycle + kCyclesAfter)
        return;
      if (transaction.last < mismatch_.cycle) history_.add(transaction);
      const rtl::Interface& interface = target_.design.edge().interfaces[transaction.interface];
      if (interface.direction != rtl::Interface::Direction::kInput) return;
      bytes_ += sizeof transaction + transaction.bytes.size();
      if (bytes_ <= kMostBytesKept) inputs_.push_back(transaction);
    };
    testbench::System system(run_.scenario_.settings, options);
    populate(system, run_.scenario_);
    try {
      system.run(
          [&] { return stop_signal() == 0 && system.wheel().now() < mismatch_.time + kTimeAfter; });
    } catch (const sim::CheckFailure&) {
      // The same failure once more.
    }
  }

  /// Empty if the block passes without the rest of the system.
  std::string try_alone() {
    const rtl::Design& design = target_.design;
    CosimRequest replay{.overrides = nic_overrides(run_.scenario_),
                        .design = {.source_dir = run_.options_.rtl_dir}};
    const fs::path folder = replay.regression.failure_folder;
    fs::create_directories(folder);
    const std::string path = folder / (mismatch_.subject + ".txn");
    rtl::TransactionLog log(path, design.kit().rules().name, design.edge());
    for (const rtl::Transaction& transaction : inputs_) log.add(mismatch_.subject, transaction);
    log.close();

    replay.regression.stimulus_path = path;
    replay.regression.stop_at_failure = true;
    replay.regression.children.interrupted = [] { return stop_signal() != 0; };
    CosimResult result{rtl::run_regression(design, run_.scenario_.settings.nic, replay.regression)};
    if (!result.regression.diagnosis) return "";
    result.reproduce = reproduce_command(replay, target_, result.regression);
    return fmt::format("  Given the same inputs, which are in {}, the block fails alone too.\n{}",
                       path, diagnosis_text(result));
  }

  const SystemRtl& run_;
  Mismatch mismatch_;
  std::string block_;  // a binding, or the reference module
  CosimTarget target_;
  rtl::History history_;
  std::vector<rtl::Transaction> inputs_;
  std::size_t bytes_ = 0;
};

SystemRtl::SystemRtl(const testbench::Scenario& scenario, const Request& request)
    : scenario_(scenario), request_(request), options_{.rtl_dir = request.rtl_dir} {
  if (request.rtl) options_.rtl_blocks = parse_rtl(*request.rtl);
  for (const testbench::RtlFault& fault : scenario.rtl_faults) {
    try {
      for (std::string& block : rtl::parse_blocks(fault.block)) {
        if (std::ranges::count(options_.rtl_blocks, block) != 0) continue;
        options_.rtl_blocks.push_back(std::move(block));
      }
      options_.rtl_dir = rtl::plant_fault(options_.rtl_dir, fault.file, fault.find, fault.replace);
    } catch (const InputError& error) {
      throw InputError(fault.place + ": " + error.what());
    }
  }
}

SystemRtl::~SystemRtl() = default;

testbench::SystemOptions SystemRtl::options(Outputs& outputs) {
  testbench::SystemOptions options = options_;
  options.pcap_path = outputs.add("--pcap", request_.pcap);
  options.wave_path = outputs.add("--wave", request_.wave);
  if (request_.record.empty()) return options;

  const std::size_t equals = request_.record.find('=');
  if (equals == std::string::npos || equals + 1 == request_.record.size()) {
    throw InputError("--record: '" + request_.record +
                     "' is not MODULE=FILE, as in parser=parser.txn");
  }
  options.tapped_module = plain(request_.record.substr(0, equals));
  const rtl::ModuleKit& kit = kit_named(options.tapped_module);
  log_ = std::make_unique<rtl::TransactionLog>(
      outputs.add("--record", request_.record.substr(equals + 1)), kit.rules().name,
      kit.rules().edge(kit.geometry(scenario_.settings.nic)));
  options.tap = [this](const std::string& subject, const rtl::Transaction& transaction) {
    log_->add(subject, transaction);
  };
  return options;
}

void SystemRtl::finish() {
  if (log_) log_->close();
}

void SystemRtl::note(const sim::CheckFailure& failure, const testbench::System& system) {
  if (const auto* mismatch = dynamic_cast<const rtl::RtlFailure*>(&failure)) {
    mismatch_ = {mismatch->details().place.block, mismatch->details().cycle, system.wheel().now()};
  }
}

std::string SystemRtl::diagnose() const {
  if (!mismatch_ || !request_.diagnosis || !scenario_.settings.cosim.scoreboard) return "";
  try {
    std::string module = mismatch_->subject.substr(mismatch_->subject.rfind('.') + 1);
    // A NIC's second mac_tx is mac_tx_2.
    if (std::isdigit(static_cast<unsigned char>(module.back())) != 0)
      module.erase(module.rfind('_'));
    // A binding takes its module from the reference RTL.
    std::vector<std::string> names = options_.rtl_blocks;
    std::erase_if(names, std::not_fn(rtl::names_binding));
    names.push_back(module);
    for (const std::string& name : names) {
      CosimTarget target = load_targets(name, scenario_.settings.nic, {options_.rtl_dir}).front();
      if (target.design.kit().rules().name == module)
        return Inquiry(*this, *mismatch_, name, std::move(target)).report();
    }
  } catch (const std::runtime_error& error) {
    // The verdict stands without it.
    return fmt::format("  No diagnosis: {}\n", error.what());
  }
  return "";
}

}  // namespace rnicsim::app
