#include <exception>
#include <new>
#include <string>

#include "model/sim/error.h"
#include "testbench/app/command_line.h"
#include "testbench/app/commands.h"
#include "testbench/app/console.h"

int main(int argc, char** argv) {
  using namespace rnicsim;
  app::ignore_write_signals();
  try {
    return app::run_command_line(app::all_commands(), argc, argv);
  } catch (const sim::InputError& error) {
    app::complain(error.what());
    return app::kExitBadInput;
  } catch (const std::bad_alloc&) {
    app::complain("out of memory");
  } catch (const std::exception& fault) {
    app::complain(fault.what());
  }
  return app::kExitCheckFailed;
}
