// Runs real programs on simulated hosts: see docs/exec.md.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "testbench/exec/handler.h"

namespace rnicsim::exec {

/// Searches PATH as a shell does. Throws sim::InputError.
std::string find_program(const std::string& name);

struct ProgramSpec {
  std::string path;
  std::vector<std::string> arguments;  ///< from its name on
  unsigned host = 0;
};

struct SessionOptions {
  std::vector<ProgramSpec> programs;
  std::string library;  ///< the path of the one to preload
  std::uint64_t alarm_scale = 1;
  /// Takes whole lines, with their labels.
  std::function<void(std::string_view lines, bool is_error)> print;
  std::function<bool()> interrupted;
};

struct Ending {
  bool ended = false;  ///< by itself
  int status = 0;
  int signal = 0;  ///< that killed it
};

struct Verdict {
  int status = 0;  ///< for the simulator to exit with
  std::string error;
  std::vector<Ending> programs;
  std::string irreproducible;  ///< why, if so
};

class World;

/// The programs start as the wheel runs, each once the one before has begun to wait. Destroy the
/// session between runs of the wheel, and before the hosts: that kills whatever is left.
class Session {
 public:
  Session(const std::vector<testbench::Host*>& hosts, std::unique_ptr<Service> service,
          SessionOptions options);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// All have ended, one has failed, or all poll for ever. The wheel has then been stopped.
  [[nodiscard]] bool is_over() const;
  /// Changes whenever the programs do something, or have reason to wait.
  std::uint64_t progress();
  /// For when the wheel has become idle before the session is over.
  void report_deadlock();
  /// Prints the last of the output.
  Verdict finish();

 private:
  std::unique_ptr<World> world_;
};

}  // namespace rnicsim::exec
