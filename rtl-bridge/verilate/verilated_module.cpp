#include "rtl-bridge/verilate/verilated_module.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <filesystem>

#include "model/sim/error.h"

namespace rnicsim::rtl {

ModuleLibrary::ModuleLibrary(const BuildSpec& spec, std::vector<std::string> tables)
    : description_("module " + spec.top + " of " + spec.sources.origin),
      tables_(std::move(tables)) {
  const std::string path = shared_object_for(spec);
  if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    api_ = static_cast<const ModuleApi*>(dlsym(library, kModuleApiSymbol));
  }
  if (api_ == nullptr) {
    throw sim::InputError(fmt::format("cannot load {}: {} (delete that file to have it rebuilt)",
                                      description_, dlerror()));
  }
}

const char* ModuleLibrary::find_table(const void* library, const char* name) {
  namespace fs = std::filesystem;
  thread_local std::string found;
  for (const fs::path place : static_cast<const ModuleLibrary*>(library)->tables_) {
    found = place.filename() == fs::path(name).filename() ? place : place / name;
    if (std::error_code error; fs::is_regular_file(found, error)) return found.c_str();
  }
  return name;
}

VerilatedModule::VerilatedModule(ModuleLibrary library)
    : library_(std::move(library)),
      eval_(library_.api_->eval),
      instance_(library_.api_->create(ModuleLibrary::find_table, &library_)) {
  std::uint32_t count = 0;
  const SignalInfo* table = library_.api_->signals(instance_, &count);
  signals_ = {table, count};
}

VerilatedModule::~VerilatedModule() { library_.api_->destroy(instance_); }

void VerilatedModule::write_coverage(const std::string& path) const {
  if (const char* reason = library_.api_->write_coverage(instance_, path.c_str())) {
    throw sim::InputError(
        fmt::format("cannot write the coverage of {} to '{}': {}", description(), path, reason));
  }
}

}  // namespace rnicsim::rtl
