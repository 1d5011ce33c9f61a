#include "testbench/app/exec_guests.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "model/sim/error.h"
#include "testbench/app/console.h"
#include "testbench/exec/posix.h"
#include "testbench/system/system.h"
#include "testbench/verbs/service.h"

namespace rnicsim::app {
namespace {

using testbench::System;

/// A name for it that LD_PRELOAD can hold, for as long as this process lives. The width is fixed
/// because the size of the environment moves a program's stack.
std::string plain_name_of(const std::filesystem::path& file) {
  const int folder = exec::checked(open(file.parent_path().c_str(), O_PATH | O_CLOEXEC),
                                   "cannot open the folder of the preloaded library");
  return fmt::format("/proc/{:/>10}/fd/{:/>10}/{}", getpid(), folder, file.filename().string());
}

std::string find_library() {
  std::string path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("librnicsim-preload.so");
  if (!std::filesystem::exists(path)) {
    throw sim::InputError(fmt::format("cannot find '{}', which is built for x86-64 only", path));
  }
  return path.find_first_of(": $") == std::string::npos ? path : plain_name_of(path);
}

std::vector<testbench::Host*> hosts_of(const System& system) {
  std::vector<testbench::Host*> hosts(system.hosts());
  for (unsigned index = 0; index < system.hosts(); ++index) hosts[index] = &system.host(index);
  return hosts;
}

}  // namespace

Programs::Programs(exec::SessionOptions options) : options_(std::move(options)) {
  options_.library = find_library();
  options_.interrupted = [] { return stop_signal() != 0; };
}

Outcome Programs::run(System& system, std::FILE* console,
                      const std::function<void()>& between_slices) {
  options_.print = [console](std::string_view lines, bool is_error) {
    print(lines, is_error ? stderr : console);
  };
  const std::vector<testbench::Host*> hosts = hosts_of(system);
  std::optional<exec::Session> session(
      std::in_place, hosts, verbs::make_service(hosts, system.settings().nic.mac.gbps), options_);
  const auto end_session = [&] {
    if (session) verdict_ = session->finish();
    session.reset();
  };
  system.count_as_progress([&] { return session ? session->progress() : 0; });
  try {
    // After a good end the system runs until it is idle, so that its last checks are made.
    system.run([&] {
      between_slices();
      if (session && session->is_over()) end_session();
      return stop_signal() == 0 && verdict_.error.empty();
    });
  } catch (const sim::CheckFailure&) {
    const bool stuck = session && system.wheel().idle();
    if (stuck) session->report_deadlock();
    end_session();
    if (!stuck) throw;
  }
  end_session();
  system.count_as_progress({});

  if (!verdict_.irreproducible.empty()) {
    complain("warning: this run cannot be reproduced: " + verdict_.irreproducible);
  }
  if (stop_signal() == 0) return {true, verdict_.error, verdict_.status};
  return {false, fmt::format("interrupted at {:.3f} us of simulated time",
                             sim::microseconds(system.wheel().now()))};
}

std::string Programs::extend(const std::string& json) const {
  using Json = nlohmann::ordered_json;
  Json programs = Json::array();
  for (std::size_t i = 0; i < verdict_.programs.size(); ++i) {
    const exec::Ending& ending = verdict_.programs[i];
    const bool exited = ending.ended && ending.signal == 0;
    programs.push_back({{"host", options_.programs[i].host},
                        {"arguments", options_.programs[i].arguments},
                        {"status", exited ? Json(ending.status) : Json(nullptr)},
                        {"signal", ending.signal != 0 ? Json(ending.signal) : Json(nullptr)}});
  }
  Json all = Json::parse(json);
  all["programs"] = programs;
  all["reproducible"] = verdict_.irreproducible.empty();
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rnicsim::app
