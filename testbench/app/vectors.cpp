// `rnicsim vectors`: a block's stimulus and predicted outputs as files for $readmemh.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>

#include "model/sim/error.h"
#include "model/sim/output_file.h"
#include "rtl-bridge/kits/kit.h"
#include "testbench/app/command.h"
#include "testbench/app/console.h"
#include "testbench/app/outputs.h"
#include "testbench/scenario/scenario.h"

namespace rnicsim::app {
namespace {

using rtl::Interface;
using rtl::Transaction;
using Files = std::map<std::string, std::string>;

constexpr const char* kFooter = R"(Example:
  rnicsim vectors icrc --out vectors --count 200 --set nic.width_bits=64

Each module of the block gets a file for each interface, and MODULE.svh with their sizes.
docs/c-api.md has the format.)";

struct Options {
  std::string block;
  std::string folder = "vectors";
  std::uint64_t count = 100;
  testbench::Overrides overrides;
};

/// Every transaction on a module's edge, in an order in which they can happen.
std::vector<Transaction> play(const rtl::ModuleKit& kit, const NicParams& params,
                              const rtl::Limits& limits, std::uint64_t seed, std::uint64_t count) {
  const rtl::Geometry geometry = kit.geometry(params);
  const auto predictor = kit.rules().predictor(geometry);
  const auto generator = kit.make_generator(params, limits);
  sim::Random random(sim::seed_for(seed, kit.rules().name));
  const auto environment = kit.make_environment(params, sim::Random(random.next()));

  std::vector<Transaction> all;
  const auto feed = [&](const std::vector<Transaction>& given) {
    for (std::deque<Transaction> inputs(given.begin(), given.end()); !inputs.empty();
         inputs.pop_front()) {
      rtl::Predictor::Expected seen{inputs.front()};
      predictor->input(inputs.front(), seen);
      std::vector<rtl::Environment::Reply> replies;
      for (Transaction& transaction : seen) {
        if (environment) environment->see(transaction, replies);
        all.push_back(std::move(transaction));
      }
      for (rtl::Environment::Reply& reply : replies) inputs.push_back(std::move(reply.input));
    }
  };
  feed(generator->set_up(random));
  for (std::uint64_t action = 0; action < count; ++action) feed(generator->next(random).inputs);
  return all;
}

/// The lines of one file.
struct Words {
  std::uint32_t bits = 0;
  std::uint64_t count = 0;
  std::string text;

  void add(const std::vector<std::uint8_t>& lowest_first) {
    for (std::uint32_t digit = (bits + 3) / 4; digit-- > 0;) {
      text += "0123456789abcdef"[(lowest_first[digit / 2] >> (digit % 2 * 4)) & 0xFU];
    }
    text += '\n';
    ++count;
  }

  /// A word for each beat: {tuser, tlast, tkeep, tdata}.
  void add_beats(const Transaction& packet, std::uint32_t lanes) {
    for (std::size_t start = 0; start < packet.bytes.size(); start += lanes) {
      std::vector<std::uint8_t> word((bits + 7) / 8);
      const auto set = [&](std::uint32_t bit) { word[lanes + bit / 8] |= 1U << (bit % 8); };
      for (std::uint32_t lane = 0; lane < lanes && start + lane < packet.bytes.size(); ++lane) {
        word[lane] = packet.bytes[start + lane];
        set(lane);
      }
      const bool last = start + lanes >= packet.bytes.size();
      if (last) set(lanes);
      if (last && packet.bad) set(lanes + 1);
      add(word);
    }
  }
};

std::string camel_case(const std::string& name) {
  std::string camel;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const bool starts = at == 0 || name[at - 1] == '_';
    if (name[at] != '_') camel += starts ? static_cast<char>(std::toupper(name[at])) : name[at];
  }
  return camel;
}

/// False if the module has outputs that no fixed sequence can judge.
bool add_module(const rtl::ModuleKit& kit, const testbench::Settings& settings, std::uint64_t count,
                Files& files) {
  const rtl::Geometry geometry = kit.geometry(settings.nic);
  const std::vector<Interface> ports = kit.rules().edge(geometry).interfaces;
  if (std::ranges::any_of(ports, &Interface::judged)) return false;
  rtl::Limits limits;
  if (geometry.contains("Width")) limits.beat_bytes = geometry.at("Width") / 8;

  std::map<std::string, Words> words{{"order", {.bits = 8}}};
  for (const Interface& port : ports) {
    const bool packets = port.kind == Interface::Kind::kPackets;
    words[port.name].bits = packets ? 9 * limits.beat_bytes + 2 : port.layout.bits();
  }
  for (const Transaction& transaction : play(kit, settings.nic, limits, settings.seed, count)) {
    const Interface& port = ports[transaction.interface];
    words["order"].add({static_cast<std::uint8_t>(transaction.interface)});
    if (port.kind == Interface::Kind::kPackets) {
      words[port.name].add_beats(transaction, limits.beat_bytes);
    } else {
      words[port.name].add(transaction.bytes);
    }
  }

  const std::string module(kit.rules().name);
  const std::string banner =
      fmt::format("// rnicsim vectors, format = 1: {}, seed {}\n", module, settings.seed);
  std::string& header = files[module + ".svh"] = banner;
  const auto declare = [&](const std::string& name, std::uint64_t value) {
    header += fmt::format("localparam int {} = {};\n", camel_case(module + "_" + name), value);
  };
  for (const auto& [name, value] : geometry) declare(name, value);
  for (std::size_t index = 0; index < ports.size(); ++index) {
    declare(ports[index].name + "_index", index);
  }
  for (const auto& [name, lines] : words) {
    declare(name + "_bits", lines.bits);
    declare(name + "_words", lines.count);
    files[fmt::format("{}_{}.hex", module, name)] = banner + lines.text;
  }
  return true;
}

const rtl::BlockKit& kit_of(const std::string& block) {
  std::string known;
  for (const rtl::BlockKit& kit : rtl::all_kits()) {
    if (kit.name == sim::lower_case(block)) return kit;
    known.append(" ").append(kit.name);
  }
  throw sim::InputError(fmt::format("there is no block '{}'; the blocks are{}", block, known));
}

int write_vectors(const Options& options) {
  const testbench::Scenario profile = testbench::load_profile(options.overrides);
  Files files;
  std::string skipped;
  for (const rtl::ModuleKit* module : kit_of(options.block).modules) {
    if (add_module(*module, profile.settings, options.count, files)) continue;
    skipped.append(" ").append(module->rules().name);
  }
  const std::string note = "many outputs are right, so only the C library can judge:" + skipped;
  if (files.empty()) throw sim::InputError(options.block + " has no vectors; " + note);

  std::error_code error;
  std::filesystem::create_directories(options.folder, error);
  if (error) throw sim::InputError(fmt::format("--out {}: {}", options.folder, error.message()));
  Outputs outputs(profile.files);
  for (const auto& [name, text] : files) {
    const std::string path = std::filesystem::path(options.folder) / name;
    sim::OutputFile(outputs.add("--out", path)).write_and_commit(text);
  }
  for (const std::string& path : outputs.keep(true)) print(path + "\n");
  if (!skipped.empty()) print(note + "\n");
  return kExitOk;
}

}  // namespace

Command vectors_command() {
  const auto options = std::make_shared<Options>();
  Command command{"vectors", "Write a block's test vectors for $readmemh", kFooter, {}, [options] {
                    return write_vectors(*options);
                  }};
  command.add(argument("BLOCK", "such as builder, parser or icrc", options->block));
  command.add(path_flag("--out", "DIR", "where to write them (default: vectors)", options->folder));
  command.add(count_flag("--count", "how many cases (default: 100)", {1, 100'000},
                         [options](std::uint64_t count) { options->count = count; }));
  command.add(seed_flag(options->overrides));
  add_settings_flags(command, options->overrides);
  return command;
}

}  // namespace rnicsim::app
