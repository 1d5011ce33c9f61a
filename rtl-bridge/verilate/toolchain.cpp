#include "rtl-bridge/verilate/toolchain.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <sstream>

#include "model/sim/error.h"
#include "model/sim/output_file.h"
#include "model/sim/random.h"
#include "rtl-bridge/verilate/plain_paths.h"
#include "rtl-bridge/verilate/subprocess.h"

namespace rnicsim::rtl {
namespace {

namespace fs = std::filesystem;

// Lint is the business of scripts/lint-rtl: a warning must not stop a user from trying an edit.
// When Verilator 5.006 splits an always block, it counts the wrong branches of a function in it.
Words verilator_flags(const BuildSpec& spec) {
  return Words{"--cc",     "--prefix",    "Vtop",       "--Mdir",      "generated",
               "-O3",      "--x-assign",  "0",          "--x-initial", "0",
               "--assert", "--no-timing", "-Wno-fatal", "--timescale", "1ps/1ps"} +
         Words{"--top-module", spec.top} +
         (spec.coverage ? Words{"--coverage-line", "--coverage-toggle", "-fno-split"} : Words{});
}

// Each shared object holds a private copy of Verilator's runtime.
Words compiler_flags() {
  return {"-std=c++17",       "-fPIC",          "-fvisibility=hidden", "-w",
          "-DVL_USER_FATAL",  "-DVL_USER_STOP", "-DVL_USER_FINISH",    "-DVL_USER_WARN",
          "-DVL_TIME_CONTEXT"};
}

Words design_flags(const BuildSpec& spec) {
  return {spec.quick ? "-O0" : "-O1", spec.coverage ? "-DVM_COVERAGE=1" : "-DVM_COVERAGE=0"};
}

void write_text(const fs::path& path, const std::string& text) {
  sim::OutputFile(path.string()).write_and_commit(text);
}

void write_shim(const fs::path& work) {
  for (const SourceFile& file : shim_files()) write_text(work / file.name, file.text);
}

std::string purpose_of(const BuildSpec& spec) {
  return "build " + spec.top + " from " + spec.sources.origin;
}

/// Returns what the program printed.
std::string run(const Words& command, const fs::path& folder, const std::string& purpose) {
  const ProgramOutcome outcome = run_program(command, folder.string());
  if (!outcome.started) {
    throw sim::InputError(fmt::format("--rtl is off: it needs '{}', which cannot be run: {}",
                                      command[0], outcome.output));
  }
  std::string output = outcome.output.substr(0, outcome.output.find_last_not_of('\n') + 1);
  if (!outcome.ok) throw sim::InputError(fmt::format("cannot {}:\n{}", purpose, output));
  return output;
}

/// Asked once: starting Verilator takes longer than many a run.
std::string version_of(const std::string& tool) {
  static std::mutex guard;
  static std::map<std::string, std::string> versions;
  const std::scoped_lock lock(guard);
  if (!versions.contains(tool))
    versions.emplace(tool, run({tool, "--version"}, ".", "run " + tool));
  return versions.at(tool);
}

std::string as_literal(const std::string& text) { return "\"" + escaped_for_cpp(text) + "\"\n"; }

/// Verilator 5.006 takes the rest of the line for a part of a `timescale, and formatters put other
/// directives there. Writes a copy without it, whose lines keep their names, if `source` needs one.
bool write_readable(const fs::path& source, const fs::path& copy, PlainPaths& paths) {
  std::string text = read_text(source);
  bool changed = false;
  for (std::size_t at = 0; (at = text.find("`timescale", at)) != std::string::npos; ++at) {
    const std::size_t end = text.find_first_of("`\n", at + 1);
    if (end == std::string::npos || text[end] != '`') continue;
    text.replace(at, end - at, end - at, ' ');
    changed = true;
  }
  if (!changed) return false;
  fs::create_directories(copy.parent_path());
  write_text(copy, fmt::format("`line 1 \"{}\" 0\n{}", paths.plain(source.string()), text));
  return true;
}

/// `arguments` with such copies in place of sources, and ahead of the folders that are searched.
Words readable(const Words& arguments, const fs::path& work, PlainPaths& paths) {
  static const std::set<fs::path> kExtensions{".v", ".sv", ".vh", ".svh"};
  Words words;
  for (const std::string& argument : arguments) {
    const bool include = argument.starts_with("-I");
    const fs::path path = argument.substr(include ? 2 : 0);
    const std::string copy = "./" + hash_of({argument}) + path.extension().string();
    std::error_code error;
    if (path.is_absolute() && fs::is_regular_file(path, error)) {
      words.push_back(write_readable(path, work / copy, paths) ? copy : paths.plain(argument));
      continue;
    }
    if (path.is_absolute() && (include || (!words.empty() && words.back() == "-y"))) {
      for (const auto& entry : fs::directory_iterator(path, error)) {
        if (kExtensions.contains(entry.path().extension()) && entry.is_regular_file(error)) {
          write_readable(entry.path(), work / copy / entry.path().filename(), paths);
        }
      }
      if (fs::exists(work / copy)) words.insert(words.end() - (include ? 0 : 1), "-I" + copy);
    }
    words.push_back(paths.plain(argument));
  }
  return words;
}

/// One translation unit: parsing Verilator's headers is much of the work.
std::string all_sources(const fs::path& generated) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(generated)) {
    if (entry.path().extension() == ".cpp") names.insert(entry.path().filename().string());
  }
  std::string all = "#include \"module_shim.cpp\"\n";
  for (const std::string& name : names) all += fmt::format("#include \"{}\"\n", name);
  return all;
}

}  // namespace

// Verilator writes a double underscore in a name as "___05F".
std::string as_written(std::string name) {
  for (std::size_t at = 0; (at = name.find("__05F", at)) != std::string::npos;) {
    name.replace(at++, 5, "_");
  }
  return name.starts_with("__SYM__") ? name.substr(7) : name;
}

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::string hash_of(const Words& words) {
  std::uint64_t hash = 0;
  for (const std::string& word : words) hash = sim::seed_for(hash, word);
  return fmt::format("{:016x}", hash);
}

std::string escaped_for_cpp(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    escaped += fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return escaped;
}

Toolchain::Toolchain(std::string verilator, BuildCache cache, std::string launcher)
    : verilator_(std::move(verilator)),
      compiler_(fs::exists(RNICSIM_COMPILER) ? RNICSIM_COMPILER : "c++"),
      launcher_(std::move(launcher)),
      hash_(hash_of(compiler_flags() + Words{version_of(verilator_), version_of(compiler_)})),
      cache_(std::move(cache)) {}

Words Toolchain::flags_for(const BuildSpec& spec) {
  return verilator_flags(spec) + spec.arguments + compiler_flags() + design_flags(spec);
}

std::string Toolchain::preprocessed(const BuildSpec& spec) const {
  // An error is left for the build to report, without the text around it.
  Words command{verilator_, "-E", "-Wno-fatal"};
  if (std::ranges::none_of(spec.arguments, PlainPaths::is_needed_for)) {
    return run_program(command + spec.arguments).output;
  }
  std::error_code error;
  std::string folder = fs::temp_directory_path(error) / "rnicsim-links-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw sim::InputError(
        fmt::format("cannot {}: cannot make a folder such as {}", purpose_of(spec), folder));
  }
  PlainPaths paths(folder);
  for (const std::string& argument : spec.arguments) command.push_back(paths.plain(argument));
  std::string text = run_program(command, folder).output;
  fs::remove_all(folder, error);
  return text;
}

std::string Toolchain::verilate(const BuildSpec& spec, const fs::path& work) const {
  write_shim(work);
  Words command = Words{verilator_} + verilator_flags(spec) + Words{"./registers.vlt"};
  for (const SourceFile& file : spec.sources.files) {
    write_text(work / file.name, file.text);
    if (!file.name.ends_with(".svh")) command.push_back("./" + file.name);
  }
  PlainPaths paths(work);
  command = command + readable(spec.arguments, work, paths);
  try {
    const std::string warnings = run(command, work, purpose_of(spec));
    paths.restore_in_code(work / "generated");
    return paths.restored(warnings);
  } catch (const sim::InputError& error) {
    throw sim::InputError(paths.restored(error.what()));
  }
}

// From the lines like `VL_INW(&data_i,511,0,16);` of Verilator's header.
std::vector<PortInfo> Toolchain::ports(const fs::path& work) {
  std::vector<PortInfo> ports;
  std::istringstream lines(read_text(work / "generated" / "Vtop.h"));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string macro;
    std::string name;
    int msb = 0;
    int lsb = 0;
    char comma = 0;
    std::getline(words >> std::ws, macro, '&');
    std::getline(words, name, ',');
    const bool output = macro.starts_with("VL_OUT");
    const bool array = macro.ends_with("((");
    if ((output || macro.starts_with("VL_IN")) && !array && words >> msb >> comma >> lsb) {
      ports.push_back({name, static_cast<std::uint32_t>(std::abs(msb - lsb) + 1), output});
    }
  }
  return ports;
}

void Toolchain::build(const BuildSpec& spec, const fs::path& work,
                      const std::string& product) const {
  // Later versions of Verilator end with a report that differs from run to run.
  const std::string said = verilate(spec, work);
  write_text(work / "warnings.inc",
             as_literal(said.find("%Warning") == std::string::npos ? "" : said.substr(0, 32000)));
  write_text(work / "all.cpp", all_sources(work / "generated"));
  std::string table;
  for (const PortInfo& port : ports(work)) {
    table += fmt::format("PORT({}, \"{}\", {}, {})\n", port.name, as_written(port.name), port.bits,
                         port.output ? "kOutput" : "kInput");
  }
  write_text(work / "ports.inc", table);

  const std::string root = run({verilator_, "--getenv", "VERILATOR_ROOT"}, ".", "run Verilator");
  const Words common = (launcher_.empty() ? Words{} : Words{launcher_}) +
                       Words{compiler_, "-I" + root + "/include", "-I" + root + "/include/vltstd"} +
                       compiler_flags();
  const Words compile = common + design_flags(spec);
  run(compile + Words{"-include", spec.quick ? precompiled_header(compile) : "print.h",
                      "-Igenerated", "-c", "all.cpp", "-o", "all.o"},
      work, purpose_of(spec));

  Words link = {
      compiler_, "all.o",
      object(common, "runtime", "#include <verilated.cpp>\n#include <verilated_threads.cpp>\n")};
  if (spec.coverage) link.push_back(object(common, "coverage", "#include <verilated_cov.cpp>\n"));
  // Verilator's runtime needs libatomic when Clang compiles it.
  run(link + Words{"-shared", "-pthread", "-Wl,-Bsymbolic,--wrap=fopen,--as-needed", "-latomic",
                   "-o", product},
      work, purpose_of(spec));
}

std::string Toolchain::object(const Words& compile, const std::string& stem,
                              const std::string& source) const {
  const std::string name = stem + "-" + hash_ + ".o";
  if (const fs::path ready = BuildCache::prebuilt(name); !ready.empty()) return ready;
  return cache_.get(name, [&](const fs::path& work) {
    write_shim(work);
    write_text(work / "runtime.cpp", "#include \"print.h\"\n" + source);
    run(compile + Words{"-O1", "-c", "runtime.cpp", "-o", name}, work,
        "compile Verilator's runtime");
  });
}

std::string Toolchain::precompiled_header(const Words& compile) const {
  const std::string name = "headers-" + hash_of(compile + Words{hash_});
  const fs::path folder = cache_.get(name, [&](const fs::path& work) {
    fs::create_directory(work / name);
    write_shim(work / name);
    write_text(work / name / "all.h",
               "#include \"print.h\"\n#include <verilated.h>\n#include <verilated_syms.h>\n"
               "#include <verilated_dpi.h>\n");
    run(compile + Words{"-x", "c++-header", "all.h", "-o", "all.h.gch"}, work / name,
        "compile Verilator's headers");
  });
  return folder / "all.h";
}

}  // namespace rnicsim::rtl
