#include "testbench/app/commands.h"

namespace rnicsim::app {

Command perftest_command();
Command run_command();
Command exec_command();
Command sweep_command();
Command list_command();
Command params_command();
Command registers_command();
Command firmware_kit_command();
Command check_command();
Command vectors_command();
Command cosim_command();
Command manual_command();
Command completion_command();

std::vector<Command> all_commands() {
  return {
      perftest_command(),      //
      run_command(),           //
      exec_command(),          //
      sweep_command(),         //
      list_command(),          //
      params_command(),        //
      registers_command(),     //
      firmware_kit_command(),  //
      check_command(),         //
      vectors_command(),       //
      cosim_command(),         //
      manual_command(),        //
      completion_command(),    //
  };
}

}  // namespace rnicsim::app
