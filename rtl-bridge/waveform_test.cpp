#include <algorithm>
#include <map>
#include <sstream>

#include "rtl-bridge/cosim_rig.h"
#include "rtl-bridge/verilate/sources.h"
#include "rtl-bridge/verilate/subprocess.h"

namespace rnicsim::testing {
namespace {

/// The changes of each signal, as binary digits without leading zeros, by dotted name and time.
using Changes = std::map<sim::Time, std::string>;
using Wave = std::map<std::string, Changes>;

std::map<std::string, std::string> read_names(std::istream& words) {
  std::map<std::string, std::string> names;
  std::vector<std::string> scopes = {""};
  for (std::string word; words >> word && word != "$enddefinitions";) {
    std::string code;
    std::string name;
    if (word == "$scope" && words >> word >> name) scopes.push_back(scopes.back() + name + ".");
    if (word == "$upscope") scopes.pop_back();
    if (word == "$var" && words >> word >> word >> code >> name) names[code] = scopes.back() + name;
    if (word == "$timescale" && words >> word) CHECK(word == "1ps");
  }
  return names;
}

Wave read_vcd(const std::string& text) {
  std::istringstream words(text);
  const std::map<std::string, std::string> names = read_names(words);
  Wave wave;
  sim::Time time = 0;
  for (std::string word; words >> word;) {
    if (word[0] == '$') continue;
    if (word[0] == '#') {
      if (std::stoull(word.substr(1)) < time) FAIL("time goes back");
      time = std::stoull(word.substr(1));
      continue;
    }
    std::string code = word.substr(1);
    std::string digits = word.substr(0, 1);
    if (word[0] == 'b' && words >> code) {
      digits = word.substr(std::min(word.find('1'), word.size() - 1));
    }
    wave[names.at(code)][time] = digits;
  }
  return wave;
}

Wave wave_of(Rig rig) {
  const Scratch folder;
  rig.options.wave_path = folder / "wave.vcd";
  run(rig);
  return read_vcd(rtl::read_text(rig.options.wave_path));
}

/// Two frames of two beats each.
Rig two_sends() {
  const protocol::PacketHeaders first{.psn = protocol::Psn(5), .payload_length = 20};
  const protocol::PacketHeaders second{.psn = protocol::Psn(6), .payload_length = 20};
  return {Dut::kBuilder, {first, second}, {{ByteVector(20, 0xFF)}, {ByteVector(20, 0xFF)}}};
}

TEST_CASE("a waveform has the pins in real picoseconds, from RTL and from a model") {
  const Wave wave = wave_of(GENERATE(true, false) ? two_sends() : on_model(two_sends()));
  // Edge n is at floor(n x 3103.03) ps. Descriptors are offered from cycles 2 and 3 and taken in 2
  // and 4; frame beats leave in 3 to 6, and the last of a frame has 74 - 64 = 10 bytes.
  CHECK(wave.at("dut.clk_i").at(6206) == "1");
  CHECK(wave.at("dut.clk_i").at(7757) == "0");
  CHECK(wave.at("dut.headers_data_i.bth_psn") == Changes{{0, "0"}, {6206, "101"}, {9309, "110"}});
  CHECK(wave.at("dut.headers_valid_i") == Changes{{0, "0"}, {6206, "1"}, {15515, "0"}});
  CHECK(wave.at("dut.headers_ready_o") ==
        Changes{{0, "0"}, {6206, "1"}, {9309, "0"}, {12412, "1"}, {15515, "0"}});
  CHECK(wave.at("dut.frames_tvalid_o") == Changes{{0, "0"}, {9309, "1"}, {21721, "0"}});
  CHECK(wave.at("dut.frames_tkeep_o").at(12412) == std::string(10, '1'));
  CHECK(wave.at("dut.payload_tdata_i").at(6206).ends_with("01" + std::string(160, '1')));
}

TEST_CASE("a waveform has the RTL's registers") {
  const Wave wave = wave_of(two_sends());
  CHECK(wave.at("dut.u_output.u_valid.valid_q") == wave.at("dut.frames_tvalid_o"));
  CHECK(wave.at("dut.state_q").at(9309) == "1");
}

TEST_CASE("a waveform survives a mismatch, and ends with it") {
  const EditedRtl rtl("builder.sv", ".bytes_i (frame_left)", ".bytes_i ('0)");
  Rig rig = two_sends();
  rig.options.source_dir = rtl.path();
  const Wave wave = wave_of(rig);
  CHECK(wave.at("dut.frames_tkeep_o").at(12412) == "0");
  CHECK(wave.at("dut.clk_i").rbegin()->first == 13963);
}

TEST_CASE("GTKWave reads from an FST file what the VCD file says") {
  const Scratch folder;
  Rig rig = two_sends();
  rig.options.wave_path = folder / "wave.fst";
  run(rig);
  const rtl::ProgramOutcome converted = rtl::run_program({"fst2vcd", rig.options.wave_path});
  if (!converted.started) {
    WARN("skipped: GTKWave's fst2vcd is not installed");
    return;
  }
  CHECK(read_vcd(converted.output) == wave_of(rig));
}

TEST_CASE("a waveform of another type, or in no folder, is refused and leaves no file") {
  const Scratch folder;
  Rig rig = two_sends();
  rig.options.wave_path = folder / GENERATE("wave.txt", "wave", "missing/wave.fst");
  CHECK_THROWS_AS(run(rig), sim::InputError);
  CHECK(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace rnicsim::testing
