#pragma once

#include <memory>
#include <vector>

#include "model/builder/builder.h"
#include "model/icrc/icrc_check.h"
#include "model/icrc/icrc_insert.h"
#include "model/parser/parser.h"

namespace rnicsim {

class ContextCache;
class Dcqcn;
class Mac;
class WqeFetcher;
struct NicParams;
namespace pcie {
class Subsystem;
}

/// The blocks whose neighbours call them directly, once a Nic has wired them.
struct WiredBlocks {
  const NicParams& params;
  sim::Clock& core_clock;
  pcie::Subsystem& pcie;
  ContextCache& qp_cache;
  WqeFetcher& wqe_fetcher;
  Dcqcn& dcqcn;
  Mac& mac;
};

/// Where a Nic gets its replaceable blocks. This one makes the models; a derived factory can put
/// something else, such as RTL, on the same ports. Each is called inside the Nic's constructor.
class BlockFactory {
 public:
  using Made = std::unique_ptr<sim::Block>;

  virtual ~BlockFactory() = default;

  virtual Made make_builder(const char* name, sim::Clock& clock, const Builder::Ports& ports);
  virtual Made make_icrc_insert(const char* name, sim::Clock& clock,
                                const IcrcInsert::Ports& ports);
  virtual Made make_icrc_check(const char* name, sim::Clock& clock, const IcrcCheck::Ports& ports);
  virtual Made make_parser(const char* name, sim::Clock& clock, const Parser::Ports& ports);
  /// Called last. It may put something else behind any of these blocks' interfaces; the Nic keeps
  /// what is returned, and destroys it before the blocks.
  virtual std::vector<Made> splice(const WiredBlocks& /*blocks*/) { return {}; }
};

}  // namespace rnicsim
