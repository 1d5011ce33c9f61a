// Compiled with Verilator's output into a shared object; not part of the simulator itself.
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "Vtop.h"
#include "module_abi.h"
#include "verilated_syms.h"
#if VM_COVERAGE
#include "verilated_cov.h"
#endif

namespace {

using rnicsim::rtl::FindFile;
using rnicsim::rtl::SignalInfo;
using rnicsim::rtl::SignalKind;

// What $error or an assertion printed just before it stopped the simulation.
thread_local std::string complaint;

struct Context : VerilatedContext {
  Context() { threads(1); }

  FindFile find = nullptr;
  const void* finder = nullptr;
};

struct Module {
  Module() {
#define PORT(member, name, bits, kind) \
  signals.push_back({"", name, &top.member, bits, SignalKind::kind});
#include "ports.inc"
    for (const auto& [path, scope] : *context.scopeNameMap()) {
      if (scope->varsp() != nullptr) add_registers(path, *scope->varsp());
    }
  }
  // Verilator unregisters scopes from whichever context was used last.
  ~Module() { Verilated::threadContextp(&context); }

  void add_registers(const char* path, const VerilatedVarNameMap& variables) {
    const char* below_top = std::strchr(path, '.');
    for (const auto& [name, variable] : variables) {
      if (variable.udims() != 0 || variable.vltype() < VLVT_UINT8 ||
          variable.vltype() > VLVT_WDATA) {
        continue;
      }
      std::uint32_t bits = 1;
      for (int dim = 0; dim < variable.dims(); ++dim) bits *= variable.elements(dim);
      signals.push_back({below_top == nullptr ? "" : below_top + 1, name, variable.datap(), bits,
                         SignalKind::kRegister});
    }
  }

  Context context;
  Vtop top{&context, ""};
  std::vector<SignalInfo> signals;
  std::string failure;
};

void* create(FindFile find, const void* finder) {
  auto* module = new Module;
  module->context.find = find;
  module->context.finder = finder;
  return module;
}

void destroy(void* module) { delete static_cast<Module*>(module); }

const SignalInfo* signals(void* module, std::uint32_t* count) {
  const std::vector<SignalInfo>& table = static_cast<Module*>(module)->signals;
  *count = table.size();
  return table.data();
}

const char* eval(void* handle) {
  Module& module = *static_cast<Module*>(handle);
  try {
    Verilated::threadContextp(&module.context);
    module.top.eval();
    return nullptr;
  } catch (const std::exception& error) {
    module.failure = error.what();
    return module.failure.c_str();
  }
}

const char* write_coverage(void* handle, const char* path) {
#if VM_COVERAGE
  Module& module = *static_cast<Module*>(handle);
  try {
    module.context.coveragep()->write(path);
    return nullptr;
  } catch (const std::exception& error) {
    module.failure = error.what();
    return module.failure.c_str();
  }
#else
  return "it was built without coverage";
#endif
}

}  // namespace

// Standard output may hold JSON.
int rnicsim_print(const char* format, ...) {
  std::string text(4096, '\0');
  va_list arguments;
  va_start(arguments, format);
  const int length = std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  text.resize(std::strlen(text.c_str()));
  if (text.find("%Error") == std::string::npos && text.find("%Fatal") == std::string::npos) {
    std::fputs(text.c_str(), stderr);
  } else {
    complaint = text.substr(text.find('%'), text.find_last_not_of('\n') + 1 - text.find('%'));
  }
  return length;
}

// Verilator's own versions of these end the process.
void vl_fatal(const char* file, int line, const char*, const char* message) {
  throw std::runtime_error(std::string(file) + ":" + std::to_string(line) + ": " + message);
}
void vl_stop(const char* file, int line, const char* scope) {
  if (!complaint.empty()) throw std::runtime_error(std::exchange(complaint, {}));
  vl_fatal(file, line, scope, "$stop or a failed assertion");
}
void vl_finish(const char* file, int line, const char* scope) {
  vl_fatal(file, line, scope, "$finish");
}
// A table that is missing would otherwise read as zeros.
void vl_warn(const char* file, int line, const char*, const char* message) {
  if (std::strstr(message, "file not found") != nullptr) {
    throw std::runtime_error(std::string(message) + ": " + file);
  }
  std::fprintf(stderr, "%%Warning: %s:%d: %s\n", file, line, message);
}

// The linker sends fopen() here, so that tables are found from any working directory.
extern "C" std::FILE* __real_fopen(const char* path, const char* mode);
extern "C" std::FILE* __wrap_fopen(const char* path, const char* mode) {
  const auto* context = static_cast<const Context*>(Verilated::threadContextp());
  return __real_fopen(*mode == 'r' ? context->find(context->finder, path) : path, mode);
}

extern "C" [[gnu::visibility("default")]] const rnicsim::rtl::ModuleApi rnicsim_module_api{
    create, destroy, signals, eval, write_coverage,
#include "warnings.inc"
};
