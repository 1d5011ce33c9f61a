// One top module of RTL, the reference's or a user's, built and ready to be put on streams.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "rtl-bridge/edge/comparison.h"
#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

struct DesignOptions {
  std::string source_dir;  ///< a folder that stands for the reference RTL; empty for the real one
  bool coverage = false;   ///< count Verilator's line and toggle coverage
  bool quick = false;      ///< compile without optimising, for a build that runs only briefly
};

/// Whether a word on the command line is a binding file rather than the name of a block.
bool names_binding(std::string_view word);

/// Copies share the build.
class Design {
 public:
  /// `name` is a block ("icrc" gives two designs), a module ("icrc_insert") or a binding file.
  /// Runs Verilator if no cached build fits, and checks the ports. Throws InputError.
  static std::vector<Design> load(const std::string& name, const NicParams& params,
                                  const DesignOptions& options = {});
  /// The reference RTL of one module.
  Design(const ModuleKit& kit, const NicParams& params, const DesignOptions& options = {});

  /// The top module's name in the RTL.
  [[nodiscard]] const std::string& top() const;
  [[nodiscard]] const ModuleKit& kit() const;
  [[nodiscard]] const Geometry& geometry() const;
  [[nodiscard]] const Edge& edge() const;
  [[nodiscard]] const Limits& limits() const;
  /// False for an interface that a binding leaves out. What is sent to such an input is dropped, as
  /// if it had never been sent; such an output is supplied by the model.
  [[nodiscard]] bool maps(std::uint32_t interface) const;
  /// For the user to read: what the binding leaves out, and Verilator's warnings.
  [[nodiscard]] const std::vector<std::string>& notes() const;

  /// One for each interface of the edge. Reference RTL starts with all exact.
  [[nodiscard]] const std::vector<Comparison>& comparisons() const { return comparisons_; }
  /// For one interface, or all if `interface` is empty. Throws InputError for an unknown one.
  void compare(const Comparison& how, std::string_view interface = {});

  struct Built;
  [[nodiscard]] const Built& built() const { return *built_; }

 private:
  explicit Design(std::shared_ptr<const Built> built);

  std::shared_ptr<const Built> built_;
  std::vector<Comparison> comparisons_;
};

struct DraftRequest {
  std::vector<std::string> sources;  ///< .v, .sv and .f files
  std::string top;                   ///< empty for the one module that nothing instantiates
  std::string module;                ///< the golden module; empty to guess it from the ports
  std::vector<std::string> include_dirs;
  std::vector<std::string> defines;     ///< NAME or NAME=VALUE
  std::vector<std::string> parameters;  ///< NAME=VALUE
  std::string folder = ".";             ///< where the binding will lie; its paths start from there
};

/// The text of a binding file for the RTL's ports, with a comment wherever the user must decide.
/// Throws InputError.
std::string draft_binding(const DraftRequest& request);

}  // namespace rnicsim::rtl
