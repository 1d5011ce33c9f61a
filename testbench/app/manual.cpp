// `rnicsim manual`: the man page, made from the commands' definitions.
#include <fmt/core.h>

#include <sstream>

#include "testbench/app/commands.h"
#include "testbench/app/console.h"
#include "testbench/app/version.h"

namespace rnicsim::app {
namespace {

constexpr const char* kOpening = R"(.nh
.ad l
.SH NAME
rnicsim \- cycle-accurate model of a RoCE network adapter
.SH SYNOPSIS
.B rnicsim
.I COMMAND
.RI [ FLAGS ]
.SH DESCRIPTION
.B rnicsim
simulates hosts, RoCE network adapters and switches down to the bytes and the clock cycle.
Any block of the adapter can run as RTL in lock-step with its model.
.SH COMMANDS
)";

constexpr const char* kClosing = R"(.SH EXIT STATUS
.TP
0
Every check held.
.TP
1
A check failed.
.TP
2
Bad usage or input, or an output that cannot be written.
.TP
130
Stopped by Ctrl-C.
.SH ENVIRONMENT
.TP
.B RNICSIM_CACHE
Where Verilated RTL is kept; by default, ~/.cache/rnicsim.
.SH SEE ALSO
The manual is installed in share/doc/rnicsim.
)";

/// One line of text, which roff must not take for a request or an escape.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        line += "\\e";
        break;
      case '-':
        line += "\\-";
        break;
      case '\'':
        line += "\\(aq";
        break;
      case '`':
        line += "\\(ga";
        break;
      default:
        line += letter;
    }
  }
  return line;
}

std::string section(const Command& command) {
  std::string usage = "rnicsim " + command.name;
  std::string flags;
  for (const Flag& flag : command.flags) {
    if (flag.group.empty()) continue;  // hidden
    if (!flag.names.starts_with('-')) {
      usage +=
          fmt::format(fmt::runtime(flag.use == Flag::Use::kRequired ? " {}" : " [{}]"), flag.names);
    }
    flags += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(flag.names), roff(flag.value),
                         roff(flag.help));
  }
  std::string text = fmt::format(".SS {}\n{}.\n{}", roff(usage), roff(command.help), flags);
  if (command.footer.empty()) return text;
  text += ".PP\n.nf\n";
  std::istringstream footer(command.footer);
  for (std::string line; std::getline(footer, line);) text += roff(line) + '\n';
  return text + ".fi\n";
}

int manual() {
  std::string page = fmt::format(".TH RNICSIM 1 \"\" \"rnicsim {}\"\n{}", version(), kOpening);
  for (const Command& command : all_commands()) page += section(command);
  print(page + kClosing);
  return kExitOk;
}

}  // namespace

Command manual_command() {
  return {"manual", "Print the man page", "Example:\n  rnicsim manual | man -l -", {}, manual};
}

}  // namespace rnicsim::app
