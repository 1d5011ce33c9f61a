// Choosing blocks, and all that can go wrong before cycle 0.
#include <cstdlib>
#include <fstream>
#include <future>

#include "rtl-bridge/cosim_rig.h"
#include "rtl-bridge/edge/bit_field.h"
#include "rtl-bridge/verilate/build_cache.h"

namespace rnicsim::testing {
namespace {

using Names = std::vector<std::string>;

template <class Action>
void require_refusal(const Action& action, const Names& words) {
  try {
    action();
  } catch (const sim::InputError& error) {
    const std::string message = error.what();
    CAPTURE(message);
    for (const std::string& word : words) CHECK(message.find(word) != std::string::npos);
    return;
  }
  FAIL("nothing was refused");
}

void run_from(const std::string& folder) {
  Rig rig;
  rig.options.source_dir = folder;
  run(rig);
}

TEST_CASE("blocks are chosen by a list of names") {
  CHECK(rtl::parse_blocks("all").size() == rtl::reference_blocks().size());
  CHECK(rtl::parse_blocks("My Dir/a.toml, ICRC") == Names{"icrc", "My Dir/a.toml"});
  CHECK(rtl::parse_blocks("Parser, builder,parser") == Names{"builder", "parser"});
  require_refusal([] { rtl::parse_blocks("icrc,pasrer"); }, {"'pasrer'", "mean 'parser'"});
  require_refusal([] { rtl::parse_blocks("icrc,"); }, {"missing"});
  require_refusal([] { rtl::parse_blocks(""); }, {"missing"});
}

TEST_CASE("a width that the RTL lacks is refused, but only if RTL is asked for") {
  Rig rig;
  rig.options.width_bits = 1024;
  require_refusal([&] { run(rig); }, {"1024", "512"});
  CHECK_NOTHROW(run(on_model(rig)));
}

TEST_CASE("a folder without RTL is refused") {
  const Scratch empty;
  require_refusal([&] { run_from(empty.path()); }, {empty.path(), "no .sv files"});
  require_refusal([&] { run_from(empty / "missing"); }, {"missing", "No such file"});
}

TEST_CASE("RTL that does not build gets Verilator's message") {
  const EditedRtl rtl("builder.sv", "module builder #(", "module builder # # (");
  require_refusal([&] { run_from(rtl.path()); }, {rtl.path(), "%Error", "builder.sv:3:"});
}

TEST_CASE("ports that do not fit are refused before cycle 0") {
  const EditedRtl narrow("builder.sv", "[Width-1:0]   frames_tdata_o", "[255:0] frames_tdata_o");
  require_refusal([&] { run_from(narrow.path()); }, {"frames_tdata_o", "256-bit", "512-bit"});
  const EditedRtl missing("builder.sv", "output logic               idle_o,", "");
  require_refusal([&] { run_from(missing.path()); }, {"no port idle_o", "frames_tkeep_o"});
}

TEST_CASE("without Verilator a build is refused, and the message says what is off") {
  const EditedRtl rtl("builder.sv", "endmodule", "endmodule // never built");
  const char* path = std::getenv("PATH");
  const std::string saved = path == nullptr ? "" : path;
  setenv("PATH", rtl.path().c_str(), 1);
  CHECK_NOTHROW(require_refusal([&] { run_from(rtl.path()); }, {"--rtl is off", "verilator"}));
  setenv("PATH", saved.c_str(), 1);
}

TEST_CASE("the cache makes a product once, however many want it, and never keeps half of one") {
  const Scratch folder;
  const rtl::BuildCache cache(folder.path());
  std::atomic<int> made = 0;
  const auto make = [&made](const std::filesystem::path& work) {
    if (std::filesystem::is_empty(work)) ++made;
    std::ofstream(work / "product") << "whole";
  };
  const auto fail_half_way = [](const std::filesystem::path& work) {
    std::ofstream(work / "product") << "half";
    throw sim::InputError("interrupted");
  };
  CHECK_THROWS_AS(cache.get("product", fail_half_way), sim::InputError);
  CHECK_FALSE(std::filesystem::exists(folder / "product"));

  // What a killed process leaves behind.
  std::filesystem::create_directories(folder / "product.work/generated");
  std::array<std::future<std::filesystem::path>, 8> users;
  for (auto& user : users) {
    user = std::async(std::launch::async, [&] { return cache.get("product", make); });
  }
  for (auto& user : users) CHECK(std::filesystem::file_size(user.get()) == 5);
  CHECK(made == 1);

  require_refusal([&] { return rtl::BuildCache(folder / "product/below").get("other", make); },
                  {"RTL cache", "RNICSIM_CACHE"});
}

TEST_CASE("a value that is too wide for its field is masked") {
  std::array<std::uint8_t, 12> port{};
  rtl::BitField{"one", 0, 1}.set(port.data(), ~0ULL);
  rtl::BitField{"psn", 2, 24}.set(port.data(), ~0ULL);
  const rtl::BitField address{"address", 28, 64};
  address.set(port.data(), 0x8000'0000'0000'0001);
  CHECK(port == std::array<std::uint8_t, 12>{0xFD, 0xFF, 0xFF, 0x13, 0, 0, 0, 0, 0, 0, 0, 0x08});
  CHECK(address.get(port.data()) == 0x8000'0000'0000'0001);
}

}  // namespace
}  // namespace rnicsim::testing
