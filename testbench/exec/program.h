#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "testbench/exec/posix.h"
#include "testbench/exec/session.h"

namespace rnicsim::exec {

/// One of the command line's programs: its first process, and the output of all its processes.
class Program {
 public:
  Program(const ProgramSpec& spec, const SessionOptions& options)
      : spec_(spec), options_(options) {}
  /// Kills what is left of its process group, and waits for it to go.
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  [[nodiscard]] const ProgramSpec& spec() const { return spec_; }
  [[nodiscard]] std::string name() const;
  /// "ib_write_bw on host1".
  [[nodiscard]] std::string title() const;
  /// 0 before start().
  [[nodiscard]] int pid() const { return pid_; }

  /// `setting` goes into its environment, and `pid` is set before the program runs.
  void start(const std::string& setting, std::int32_t& pid);
  [[nodiscard]] std::array<std::uint64_t, 2> output_inodes();
  /// Prints the lines that are complete, or all.
  void print_output(bool all = false);

  /// Once its first process has ended.
  void note_end();
  [[nodiscard]] const Ending& ending() const { return ending_; }

 private:
  struct Stream {
    Descriptor reader;
    Descriptor writer;
    std::string text;
  };

  void print(Stream& stream, bool is_error, bool all);

  const ProgramSpec& spec_;
  const SessionOptions& options_;
  int pid_ = 0;
  std::array<Stream, 2> streams_;
  Ending ending_;
};

}  // namespace rnicsim::exec
