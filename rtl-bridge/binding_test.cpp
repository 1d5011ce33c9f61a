// RTL of other conventions than the reference's, bound by a file.
#include <fstream>

#include "model/builder/stage_reference.h"
#include "model/protocol/icrc.h"
#include "rtl-bridge/cosim_rig.h"
#include "rtl-bridge/design.h"
#include "rtl-bridge/verilate/sources.h"

namespace rnicsim::testing {
namespace {

using protocol::Opcode;
using protocol::PacketHeaders;
using Counts = std::map<std::string, std::uint64_t>;

const std::string kRtl = RNICSIM_TEST_RTL;
// Verilator takes a dollar sign in a path for an environment variable.
constexpr const char* kPlainName = "rnicsim my rtl ";

std::string replaced(std::string text, const std::string& before, const std::string& after) {
  REQUIRE(text.find(before) != std::string::npos);
  return text.replace(text.find(before), before.size(), after);
}

std::string binding(const std::string& block, const std::string& tables) {
  return "format = 1\nblock = '" + block + "'\ntop = 'assorted'\nsources = ['" + kRtl +
         "/assorted.f']\n" + R"(clock = ["clk", "crc_clk"]
resets = { rst = "high", crc_rst_n = "low" }
parameters.BusBits = 1200
hang_cycles = 500
loop.pong = "ping"
tie.fault = 0
tie.flip = 0
[[setup]]
set = { key = "8'h5A" }
[[setup]]
set = { key = 0 }
until = "unlocked"
)" + tables;
}

/// The wide register as a stream of `lanes`, with tuser as one bit of many.
std::string wide(const std::string& name, const std::string& side, unsigned lanes) {
  const std::string bus = "'" + side + "_bus[";
  return "[" + name + "]\nvalid = '" + side + "_valid'\nready = '" + side +
         "_ready'\ndata = " + bus + std::to_string(8 * lanes - 1) + ":0]'\nkeep = " + bus +
         std::to_string(1026 + lanes) + ":1027]'\nlast = " + bus + "1024]'\nbad = " + bus +
         "1025]'\n";
}

std::string passing(unsigned lanes, const std::string& in = "", const std::string& out = "") {
  return binding("icrc_insert",
                 wide("in", "s", lanes) + in + wide("out", "m", lanes) + "icrc = 'absent'\n" + out);
}

std::string crc_input() {
  return R"([in]
valid = "st_valid"
data = "st_data"
first = "st_sop"
last = "st_eop"
empty = "st_empty"
first_byte = "high"
starts_at = "masked"
)";
}

PacketHeaders write_of(std::uint32_t psn, std::uint32_t length, std::uint32_t qp = 7) {
  return {.opcode = Opcode::RcWriteOnly,
          .destination_qp = qp,
          .psn = protocol::Psn(psn),
          .rkey = 0xABC00000 + psn,
          .payload_length = length};
}

/// Packet n has a payload of n bytes, and each encapsulation has its turn.
Rig writes(Dut dut, std::uint32_t count = 140) {
  Rig rig{.dut = dut};
  sim::Random random(count);
  for (std::uint32_t n = 0; n < count; ++n) {
    PacketHeaders headers = write_of(n, n);
    if (count > 8) headers.encapsulation = static_cast<protocol::Encapsulation>(n % 3);
    headers.has_vlan = count > 8 && n % 2 == 1;
    const ByteVector payload = random_bytes(random, n);
    ByteVector frame = protocol::build_frame(headers, payload);
    if (dut == Dut::kInsert) frame.resize(frame.size() - protocol::kIcrcBytes);
    if (dut == Dut::kBuilder) rig.descriptors.push_back(headers);
    if (dut != Dut::kBuilder || n != 0)
      rig.packets.push_back({dut == Dut::kBuilder ? payload : frame});
  }
  for (Lane& lane : rig.lanes) lane.config.stall = sim::Probability(count > 8 ? 0.3 : 0);
  return rig;
}

Outcome run_bound(Rig rig, const std::string& text) {
  const Scratch folder;
  std::ofstream(rig.binding = folder / "block.toml") << text;
  return run(rig);
}

/// The system gets what the model would have given it.
rtl::BlockTotals require_pass(const Rig& rig, const std::string& text) {
  const Outcome outcome = run_bound(rig, text);
  REQUIRE(outcome.message.empty());
  CHECK(outcome.unfinished.empty());
  CHECK((outcome.packets == run(on_model(rig)).packets));
  return outcome.totals;
}

/// "interface transaction field"
std::string caught(const Rig& rig, const std::string& text) {
  const Outcome outcome = run_bound(rig, text);
  if (!outcome.failure) return "nothing";
  return outcome.failure->place.interface + " " +
         std::to_string(outcome.failure->place.transaction) + " " + outcome.failure->field;
}

/// The wide register inverts one bit of one lane.
std::string flipping(const std::string& text, unsigned lane, unsigned bit) {
  return replaced(text, "tie.flip = 0", "tie.'flip[" + std::to_string(8 * lane + bit) + "]' = 1");
}

void check_refusal(const std::string& text, const std::vector<std::string>& words) {
  CAPTURE(words);
  try {
    run_bound(writes(Dut::kInsert, 1), text);
    FAIL_CHECK("nothing was refused");
  } catch (const sim::InputError& error) {
    const std::string message = error.what();
    CAPTURE(message);
    for (const std::string& word : words) CHECK(message.find(word) != std::string::npos);
  }
}

TEST_CASE("a bound stream may be 8 to 1024 bits wide") {
  Rig rig = writes(Dut::kInsert);
  rig.packets[5].error = true;
  CHECK(require_pass(rig, passing(GENERATE(1U, 5U, 64U, 128U))).compared == 140);
}

TEST_CASE("a bound stream may start at any header") {
  // Lane 9 of the first beat, for IPv4 without a tag.
  const auto [start, field] =
      GENERATE(table<std::string, std::string>({{"ethernet", "eth.source"},
                                                {"ip", "ip.protocol"},
                                                {"udp", "bth.transport_version"},
                                                {"bth", "bth.psn"}}));
  const std::string key = "starts_at = '" + start + "'\n";
  const rtl::BlockTotals totals = require_pass(writes(Dut::kInsert), passing(16, key, key));
  // RoCEv1 has no UDP header, so the model stands in for a third of the frames.
  CHECK(totals.compared == (start == "udp" ? 94 : 140));
  CHECK(caught(writes(Dut::kInsert), flipping(passing(16, key, key), 9, 0)) == "out 0 " + field);
}

TEST_CASE("lane order, a count and a first flag are followed, through a cut-through design") {
  const std::string text = binding("icrc_insert", R"([in]
valid = "low_valid"
ready = "low_ready"
data = "low_data"
keep = "low_keep"
last = "low_last"
[out]
valid = "high_valid"
ready = "high_ready"
data = "high_data"
count = "high_count"
first = "high_first"
last = "high_last"
first_byte = "high"
icrc = "absent"
compare = "latency 0"
)");
  Rig rig = writes(Dut::kInsert);
  for (const unsigned bytes : {64, 63, 61})
    rig.packets.insert(rig.packets.begin(), {ByteVector(bytes, 1)});
  CHECK(require_pass(rig, text).compared == 143);
  CHECK(caught(rig, replaced(text, "\"high\"\nicrc", "\"low\"\nicrc")) != "nothing");
  CHECK(caught(rig, replaced(text, "\"high_first", "\"!high_first")) == "out 0 first");
  CHECK(caught(rig, replaced(text, "count =", "empty =")) == "out 0 length");
}

TEST_CASE("an ICRC may come on a side channel, from the masked input, on a clock of its own") {
  std::string text =
      binding("icrc_insert", crc_input() + "[out]\nvalid = 'crc_valid'\nfields.crc = 'icrc'\n");
  if (const int mhz = GENERATE(0, 100, 700); mhz != 0) {
    text =
        replaced(text, R"(["clk", "crc_clk"])", "'clk'\nclocks.crc_clk = " + std::to_string(mhz));
    text = replaced(replaced(text, "[in]", "[in]\nclock = 'crc_clk'"), "[out]",
                    "[out]\nclock = 'crc_clk'");
  }
  CHECK(require_pass(writes(Dut::kInsert), text).compared == 140);
  CHECK(caught(writes(Dut::kInsert), replaced(text, "'icrc'\n", "'swap(icrc)'\n")) == "out 0 icrc");
  Rig overlong = writes(Dut::kInsert, 2);
  overlong.packets[0].bytes.resize(90);
  CHECK(require_pass(overlong, text).compared == 2);
  CHECK(caught(writes(Dut::kInsert), replaced(text, "masked", "ip")) == "out 0 icrc");
}

TEST_CASE("an ICRC may be reported as zero when good") {
  Rig rig = writes(Dut::kCheck);
  rig.packets[9].bytes.back() ^= 1U;
  rig.packets[11].bytes.resize(rig.packets[11].bytes.size() + 6);
  const std::string text = binding(
      "icrc_check", crc_input() + "[out]\nvalid = 'crc_valid'\nfields.residue = 'nonzero(bad)'\n");
  CHECK(require_pass(rig, text).compared == 140);
  CHECK(caught(rig, replaced(text, "fields.residue", "fields.crc")) == "out 0 bad");
}

TEST_CASE("header fields may have their own handshake, and the model does what limits rule out") {
  const std::string fields =
      R"("S_head[200:73]" = "{ip.source, ip.destination, reth.virtual_address}"
"S_head[72:49]" = "bth.psn"
"S_head[48:33]" = "udp.length - 8"
"S_head[32:1]" = "reth.rkey"
"S_head[0]" = "reth.present"
)";
  const auto on = [&fields](char side) {
    std::string text = fields;
    std::ranges::replace(text, 'S', side);
    return text;
  };
  const std::string text =
      binding("builder",
              "[limits]\nlength_multiple = 4\nmin_length = 4\nroce = 'v2-ipv4'\n"
              "[headers]\nvalid = 's_head_valid'\nready = 's_head_ready'\n[headers.fields]\n" +
                  on('s') + wide("payload", "s", 8) + wide("frames", "m", 8) +
                  "starts_at = 'payload'\n[frames.side.head]\nvalid = 'm_head_valid'\n"
                  "ready = 'm_head_ready'\n[frames.side.head.fields]\n" +
                  on('m'));
  const rtl::BlockTotals totals = require_pass(writes(Dut::kBuilder), text);
  CHECK(totals.compared == 11);  // 12, 24 and so on to 132 bytes
  CHECK(totals.unmapped == Counts{{"frames", 129}, {"headers", 129}, {"payload", 128}});
  CHECK(caught(writes(Dut::kBuilder), replaced(text, "length - 8", "length - 4")) ==
        "frames 0 udp.length");
}

TEST_CASE("a record is compared field by field, and the model supplies the other fields") {
  const std::string text =
      binding("parser", "[limits]\nlength_multiple = 4\nmin_length = 4\n" + wide("frames", "s", 8) +
                            R"toml(starts_at = "payload"
icrc = "absent"
[frames.side.head]
valid = "s_head_valid"
ready = "s_head_ready"
fields."s_head[79:0]" = "{bth.psn, reth.rkey, 4'd3, 1'b1, 0, payload_length}"
[headers]
valid = "m_head_valid"
ready = "m_head_ready"
[headers.fields]
"m_head[79:56]" = "bth.psn"
"m_head[55:24]" = "reth.rkey"
"m_head[23:20]" = "map(bth.opcode, 10 = 3)"
"m_head[19]" = "status == 0"
"m_head[18:17]" = "3 if bth.opcode != 6..11"
"m_head[15:0]" = "payload_length"
)toml" + wide("payload", "m", 8));
  const Rig rig = writes(Dut::kParser);
  CHECK(require_pass(rig, text).compared == 2 * 34);
  CHECK((run_bound(rig, text).items == run(on_model(rig)).items));
  CHECK(caught(rig, replaced(text, "10 = 3", "11 = 3")) == "headers 0 bth.opcode");
  CHECK(caught(rig, replaced(text, "status ==", "status !=")) == "headers 0 status");
  CHECK(caught(rig, replaced(text, "!= 6", "== 6")) == "headers 0 3");
}

TEST_CASE("a stream may have an ICRC, room for one, or an FCS that the golden one has not") {
  const Rig rig = writes(Dut::kInsert, 4);
  const auto with = [](const std::string& in, const std::string& out) {
    return binding("icrc_insert", wide("in", "s", 8) + in + wide("out", "m", 8) + out);
  };
  CHECK(require_pass(rig, with("icrc = 'appended'\n", "")).compared == 4);
  CHECK(require_pass(rig, with("icrc = 'zeros'\n", "icrc = 'zeros'\n")).compared == 4);
  CHECK(caught(rig, with("icrc = 'zeros'\n", "")) == "out 0 icrc");
  CHECK(caught(rig, with("", "")) == "out 0 length");

  const std::string both = "icrc = 'appended'\nfcs = 'appended'\n";
  CHECK(require_pass(rig, with(both, both)).compared == 4);
  CHECK(caught(rig, with("fcs = 'appended'\n", both)) == "out 0 icrc");
}

TEST_CASE("a stream without keep has full beats, and an input may need gaps") {
  const std::string text =
      replaced(replaced(passing(8, "gap = 50\n"), "keep = 's", "#"), "keep = 'm", "#");
  const Rig rig = writes(Dut::kInsert, 2);
  CHECK(require_pass(rig, text).compared == 2);
  // Frames of 70 and 74 bytes are 9 and 10 beats here, and each is passed on as two.
  const std::vector<sim::Cycle> written = run_bound(rig, text).lanes[1].writes;
  CHECK(written.at(2) - written.at(0) == 50 + 10);
}

TEST_CASE("a block may drop what the model reports, or assume a field") {
  Rig rig = writes(Dut::kInsert, 4);
  rig.packets[1].error = true;
  const std::string drops = replaced(passing(128), "'m_valid'", "'m_valid & !m_bus[1025]'");
  CHECK(caught(rig, drops) == "out 1 bth.pad_count");
  const rtl::BlockTotals totals = require_pass(rig, drops + "absent_if = 'bad'\n");
  CHECK(totals.compared == 3);
  CHECK(totals.unmapped == Counts{{"out", 1}});

  const Outcome outcome = run_bound(rig, passing(8, "assume = { ip.hop_limit = 9 }\n"));
  CHECK(outcome.totals.waived == Counts{{"ip.hop_limit", 4}});
  const protocol::ParsedFrame frame = protocol::parse_frame(outcome.packets.at(0).bytes);
  CHECK((frame.ok() && frame.headers.hop_limit == 9));
}

TEST_CASE("a bound block that all traffic goes round does not pass") {
  CHECK(caught(writes(Dut::kInsert, 4), passing(8, "model = true\n")) == " 0 compared");
  CHECK(caught(writes(Dut::kInsert, 4), passing(8) + "[limits]\nroce = 'v1'\n") == " 0 compared");
}

TEST_CASE("a waived field is counted, and goes on with a right ICRC") {
  const Rig rig = writes(Dut::kInsert, 3);
  const std::string waiver = "waive = ['bth.mig_req']\n";
  CHECK(caught(rig, flipping(passing(128), 43, 6)) == "out 0 bth.mig_req");
  CHECK(caught(rig, flipping(passing(128, "", waiver), 43, 7)) == "out 0 bth.solicited");
  // The design leaves the checksum as it was, which its own IP ID makes wrong.
  CHECK(caught(rig, flipping(passing(128, "", "waive = 'ip.id'\n"), 19, 0)) == "out 0 ip.checksum");

  const Outcome outcome = run_bound(rig, flipping(passing(128, "", waiver), 43, 6));
  CHECK(outcome.totals.waived == Counts{{"bth.mig_req", 3}});
  CHECK(protocol::parse_frame(outcome.packets.at(2).bytes).headers.mig_req);
  CHECK(protocol::icrc_matches(outcome.packets.at(2).bytes));
}

TEST_CASE("each comparison allows what it says and no more") {
  const auto compared = [](const std::string& how) {
    return passing(128, "", "compare = '" + how + "'\n");
  };
  CHECK(caught(writes(Dut::kInsert), compared("latency 1..1")) == "nothing");
  CHECK(caught(writes(Dut::kInsert, 2), compared("latency 0")) == "out 0 latency");
  CHECK(caught(writes(Dut::kInsert, 2), compared("latency 2..9")) == "out 0 latency");

  const auto swapped = [&](std::uint32_t second_qp, const std::string& how) {
    Rig rig{.dut = Dut::kInsert};
    for (const PacketHeaders& headers : {write_of(1, 0), write_of(2, 0, second_qp)}) {
      rig.packets.push_back({protocol::build_frame(headers, {})});
      rig.packets.back().bytes.resize(protocol::header_bytes(headers));
    }
    return caught(rig, replaced(compared(how), "fault = 0", "fault = 5"));
  };
  CHECK(swapped(8, "per-qp") == "nothing");
  CHECK(swapped(7, "per-qp") == "out 0 bth.psn");
  CHECK(swapped(8, "in-order") == "out 0 bth.destination_qp");
}

TEST_CASE("a bound block can be compared exactly") {
  // For good frames the checker is one register.
  const std::string text =
      replaced(binding("icrc_check", wide("in", "s", 64) + wide("out", "m", 64)), "hang_cycles",
               "compare = 'exact'\nhang_cycles");
  CHECK(require_pass(writes(Dut::kCheck), text).compared == 140);
  CHECK(caught(writes(Dut::kCheck, 3), replaced(text, "fault = 0", "fault = 2")) == "out 0 valid");
  check_refusal(passing(64, "", "compare = 'exact'"), {"interface out cannot be compared exactly"});
}

TEST_CASE("a bound block fails if it hangs, says nothing, says more, or breaks the handshake") {
  const auto with_fault = [](char fault, std::uint32_t count) {
    return run_bound(writes(Dut::kInsert, count),
                     replaced(passing(128), "fault = 0", std::string("fault = ") + fault))
        .message;
  };
  const auto has = [](const std::string& message, const std::string& words) {
    CAPTURE(message);
    CHECK(message.find(words) != std::string::npos);
  };
  has(with_fault('1', 1), "interface in, transaction 0, field ready");
  has(with_fault('2', 2), "a packet of 74 bytes (2 owed in all)");
  has(with_fault('3', 1), "transaction 1, field valid: expected 0, since no input calls for");
  has(with_fault('4', 40), "not yet accepted");
  has(run_bound(writes(Dut::kInsert, 1), replaced(passing(8), "5A", "5B")).message,
      "field unlocked");
  has(run_bound(writes(Dut::kInsert, 1), replaced(passing(8), "\"ping", "\"~ping")).message,
      "hangs");
}

TEST_CASE("a bad binding is refused with its line, and the ports that exist") {
  const std::string good = passing(8);
  const auto edited = [&good](const char* before, const char* after) {
    return replaced(good, before, after);
  };
  check_refusal(edited("s_valid", "s_vlaid"),
                {"block.toml:18", "no port s_vlaid", "st_data[63:0]", "high_last"});
  check_refusal(edited("1034:1027", "1030:1027"), {"in.keep", "4-bit", "8-bit", "crc[31:0]"});
  check_refusal(edited("'s_ready'", "'m_ready'"), {"must be a 1-bit output"});
  check_refusal(edited("s_bus[1025]", "s_bus[1024]"), {"driven twice"});
  check_refusal(edited("assorted.f", "missing.sv"), {"block.toml:4", "missing.sv"});
  check_refusal(edited("fault = 0", "fault = 8"), {"8 does not fit in 3 bits"});
  check_refusal(edited("[out]", "[output]"), {"[output]", "in, out"});
  check_refusal(edited("last =", "lsat ="), {"in.lsat", "in.last"});
  check_refusal(edited("'icrc_insert'", "'icrc'"), {"icrc_insert, icrc_check"});
  check_refusal(edited("format = 1", "format = 2"), {"newer"});
  check_refusal(edited("'assorted'", "'absent'"), {"%Error", "absent"});
  check_refusal(good + "fields.crc = 'bth.psn'", {"32 bits", "24"});
  check_refusal(good + "fields.crc = 'swap(swap(swap(bth.psn)))'", {"unknown field"});
  std::string terms;
  for (int count = 0; count < 3000; ++count) terms += "1'b0,\n";
  check_refusal(good + "fields.crc = '''{" + terms + "0}'''", {"longer than 16384 bytes"});
  check_refusal(good + "waive = ['bth.migreq']", {"bth.mig_req"});
}

TEST_CASE("an edit of an include or a table is noticed, and a missing table is an error") {
  const Scratch copy(kPlainName);
  std::filesystem::copy(kRtl, copy.path(), std::filesystem::copy_options::recursive);

  const auto outcome = [&copy](const std::string& text) {
    Rig rig = writes(Dut::kInsert, 2);
    std::ofstream(rig.binding = copy / "block.toml") << replaced(text, kRtl + "/", "");
    return run(rig).message;
  };
  const std::string crc =
      binding("icrc_insert", crc_input() + "[out]\nvalid = 'crc_valid'\nfields.crc = 'icrc'\n");
  CHECK(outcome(crc).empty());
  std::ofstream(copy / "crc_nibbles.hex") << "1 2 3\n";
  CHECK(outcome(crc).find("field icrc") != std::string::npos);
  std::ofstream(copy / "include/assorted.svh") << "`define UNLOCK_KEY 8'h5B\n";
  CHECK(outcome(crc).find("field unlocked") != std::string::npos);
  std::filesystem::remove(copy / "crc_nibbles.hex");
  CHECK_THROWS_WITH(outcome(crc), Catch::Contains("crc_nibbles.hex"));
}

TEST_CASE("a draft binds RTL whose ports have the usual names") {
  const Scratch folder(kPlainName);
  for (const rtl::SourceFile& file : rtl::used_by(rtl::reference_sources(), "icrc_insert").files) {
    std::ofstream(folder / file.name) << file.text;
  }
  const std::string text = rtl::draft_binding(
      {.sources = {folder / "*.sv"}, .parameters = {"Width=64"}, .folder = folder.path()});

  Rig rig = writes(Dut::kInsert);
  std::ofstream(rig.binding = folder / "block.toml") << text;
  const Outcome outcome = run(rig);
  CAPTURE(text);
  CHECK(outcome.message.empty());
  CHECK(outcome.totals.compared == 24);  // the draft allows IPv4 without a tag
  CHECK((outcome.packets == run(on_model(rig)).packets));
}

TEST_CASE("a module is built from the files that it uses, packages first") {
  const rtl::Sources sources{"",
                             {{"a.sv", "module a; b u(.c(x)); /* d */ endmodule"},
                              {"b.sv", "module b; import p_pkg::*; endmodule"},
                              {"c.sv", "module c; endmodule"},
                              {"d.sv", "module d; c u(); endmodule"},
                              {"p_pkg.sv", "package p_pkg; q_pkg::t x; endpackage"},
                              {"q_pkg.sv", "package q_pkg; endpackage"}}};
  std::string names;
  for (const rtl::SourceFile& file : rtl::used_by(sources, "a").files) names += file.name + " ";
  CHECK(names == "q_pkg.sv p_pkg.sv b.sv a.sv ");
  CHECK(rtl::top_modules(sources.files) == std::vector<std::string>{"a", "d"});
}

}  // namespace
}  // namespace rnicsim::testing
