#include "testbench/scenario/scenario.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "model/testing/catch.h"
#include "testbench/scenario/bundled.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFlow = "[[flow]]\ntest = 'write_bw'\n";

template <class Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const sim::InputError& error) {
    return error.what();
  }
  return "accepted";
}

class Folder {
 public:
  Folder() : path_((fs::temp_directory_path() / "rnicsim-XXXXXX").string()) {
    REQUIRE(mkdtemp(path_.data()) != nullptr);
  }
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

  std::string write(const std::string& name, const std::string& text) {
    std::ofstream(path_ + "/" + name, std::ios::binary) << text;
    return path_ + "/" + name;
  }
  Scenario load(const std::string& text, const Overrides& overrides = {}) {
    return load_scenario(write("s.toml", text), overrides);
  }
  /// The message, without the folder's name.
  std::string error(const std::string& text, const Overrides& overrides = {}) {
    std::string message = refusal([&] { load(text, overrides); });
    for (std::size_t at = 0; (at = message.find(path_)) != std::string::npos;) {
      message.erase(at, path_.size() + 1);
    }
    return message;
  }

 private:
  std::string path_;
};

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE("sizes count in powers of 1024, and an ambiguous one is refused") {
  CHECK(parse_size("4096") == 4096);
  CHECK(parse_size("0x1000") == 4096);
  CHECK(parse_size(" 4 kib ") == 4096);
  CHECK(parse_size("64K") == 65536);
  CHECK(parse_size("1.5M") == 1572864);
  CHECK(contains(refusal([] { parse_size("64KB"); }), "1000s or in 1024s"));
  for (const char* text :
       {"", "K", "-1", "4,096", "1.5", "1.2.3", "4us", "99999999999999999999G"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_size(text), sim::InputError);
  }
}

TEST_CASE_METHOD(Folder, "a duration needs a unit, unless the key names it") {
  const std::string flow = kFlow;
  for (const char* start : {"'1us'", "'1000ns'", "'0.001 ms'", "'1\u00b5s'", "'1000000PS'"}) {
    CHECK(load(flow + "start = " + start).flows.at(0).start == 1'000'000);
  }
  CHECK(error(flow + "start = 1000").starts_with("s.toml:3: start: 1000 needs a unit"));
  CHECK(error(flow + "start = '1000'").starts_with("s.toml:3: start: 1000 needs a unit"));
  CHECK(error(flow + "start = '0.5ps'").starts_with("s.toml:3: start: '0.5ps' is not a whole"));
  CHECK(load("settings.host.post_ns = 250\n" + flow).settings.host.post_ns == 250);
  CHECK(load("settings.host.post_ns = '0.25us'\n" + flow).settings.host.post_ns == 250);
}

TEST_CASE_METHOD(Folder, "every flow key reaches its field") {
  const Scenario scenario = load(std::string(kFlow) + R"([[flow]]
      name = "second"
      test = "send_bw"
      client = 1
      size = [3, "2KiB"]
      iterations = 400
      qps = 5
      mtu = "1K"
      inline_size = 24
      tx_depth = 60
      rx_depth = 70
      post_list = 8
      cq_mod = 4
      bidirectional = true
      outstanding_reads = 9
      events = true
      priority = 6
      ack_timeout = 10
      retry_count = 1
      immediates = true
      gather = 2
      unaligned = true
      after = "WRITE_BW")");
  const FlowSpec& flow = scenario.flows.at(1);
  CHECK(flow.name == "second");
  CHECK(flow.test == Test::kSendBw);
  CHECK(flow.sizes == std::vector<std::uint32_t>{3, 2048});
  CHECK(std::vector<std::uint32_t>{flow.client, flow.server, flow.messages_per_qp(), flow.qps,
                                   flow.mtu, flow.inline_bytes(), flow.send_depth(), flow.rx_depth,
                                   flow.post_list, flow.signal_interval(), flow.outstanding_reads,
                                   flow.priority, flow.ack_timeout, flow.retry_count,
                                   flow.gather} ==
        std::vector<std::uint32_t>{1, 0, 400, 5, 1024, 24, 60, 70, 8, 4, 9, 6, 10, 1, 2});
  CHECK((flow.bidirectional && flow.events && flow.immediates && flow.unaligned));
  CHECK(flow.after == "write_bw");
}

TEST_CASE_METHOD(Folder, "spellings of one file read alike") {
  const std::string text =
      GENERATE("[settings]\npcie.lanes = 4\n[[flow]]\ntest = 'read_bw'\n",
               "\xef\xbb\xbf[settings]\r\npcie.lanes = 4\r\n[[flow]]\r\ntest = 'read_bw'\r\n",
               "Format = '1'\n[Settings.PCIe]\nLanes = '4'\n[[Flow]]\nTEST = 'Read_BW'",
               "settings = { pcie = { lanes = 4.0 } }\nflow = [{ test = 'ib_read_bw' }]",
               "[settings]\n'pcie.lanes' = 0x4\n[[flow]]\ntest = ' read_bw '\n");
  const Scenario scenario = load(text);
  CHECK(scenario.settings.nic.pcie.lanes == 4);
  CHECK(scenario.flows.at(0).test == Test::kReadBw);
}

TEST_CASE_METHOD(Folder, "a mistake is named with its line and cause") {
  const std::string flow = kFlow;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[settings]\npcie.lane = 4\n" + flow,
       "s.toml:2: unknown key 'pcie.lane'; the nearest is 'pcie.lanes'"},
      {"[pcie]\nlanes = 4\n" + flow,
       "s.toml:2: unknown key 'pcie.lanes'; the nearest is 'settings.pcie.lanes'"},
      {"sead = 4\n" + flow, "s.toml:1: unknown key 'sead'; the nearest is 'seed'"},
      {flow + "iteration = 4", "s.toml:3: unknown key 'iteration'; the nearest is 'iterations'"},
      {"[settings]\nlink.loss = 2\n" + flow, "s.toml:2: link.loss: '2' is out of range"},
      {"[settings]\nlink.loss = nan\n" + flow, "s.toml:2: link.loss: 'nan' is out of range"},
      {"[settings]\npcie.gen = true\n" + flow, "s.toml:2: pcie.gen: 'true' is not a whole number"},
      {"[settings]\npcie.gen = [3]\n" + flow, "s.toml:2: settings.pcie.gen: must be one value"},
      {"[settings]\npcie.gen = 3\nPCIE.gen = 4\n" + flow,
       "s.toml:3: settings.pcie.gen: given twice"},
      {"seed = 2024-01-01\n" + flow, "s.toml:1: seed: must be a number"},
      {"description = 5\n" + flow, "s.toml:1: description: must be a string"},
      {"format = 2\nnovelty = 1979-05-27", "s.toml:1: format: 2 needs a newer rnicsim"},
      {"format = 0\n" + flow, "s.toml:1: format: must be the number 1"},
      {"profile = 'cx6-200'\n" + flow,
       "s.toml:1: profile: 'cx6-200' is neither a file nor a "
       "bundled profile; the nearest is 'cx6-200g'"},
      {flow + "mtu = 1000\nqps = 2", "s.toml:3: mtu: the MTU is 1000"},
      {flow + "qps = -1", "s.toml:3: qps: '-1' is negative"},
      {flow + "size = []", "s.toml:3: size: the list is empty"},
      {flow + "size = 4KiB", "s.toml:3:9: not valid TOML"},
      {flow + flow + "after = 'write'", "s.toml:5: after: no earlier flow is called 'write'"},
      {flow + flow + "name = 'write_bw'", "s.toml:5: name: an earlier flow is called"},
      {flow + "connection = 'UD'", "s.toml:3: connection: UD is for the send tests only"},
      {flow + "connection = 'XRC'", "s.toml:3: connection: XRC is not supported"},
      {flow + "use_srq = true", "s.toml:3: use_srq: an SRQ is for the send tests only"},
      {"[[flow]]\ntest = 'atomic_bw'\nsize = 16", "s.toml:3: size: the size of an atomic is 8"},
      {"\n[[flow]]\nqps = 2", "s.toml:2: the flow needs a test"},
      {"[flow]\ntest = 'write_bw'", "s.toml:2: flow.test: a flow starts with [[flow]]"},
      {"[[flows]]\ntest = 'write_bw'", "s.toml:1: unknown table [[flows]]"},
      {"format = 1", "s.toml: a scenario needs a [[flow]]"},
      {"# nothing", "s.toml: the file is empty"},
      {std::string(5000, 'a'), "s.toml:1: the line is longer"},
      {std::string("\x7f"
                   "ELF\0\0",
                   6),
       "cannot read 's.toml': it is a binary file"},
      {std::string("\xff\xfe[\0", 4), "cannot read 's.toml': it is UTF-16"},
      {std::string(5U << 20U, '\n'), "cannot read 's.toml': larger than 4 MiB"},
  };
  for (const auto& [text, message] : cases) CHECK(error(text).substr(0, message.size()) == message);
  CHECK(contains(error("seed = 1\rformat = 1\r"), "CR alone"));
  CHECK(contains(error("seed\u00a0= 1"), "no-break space"));
  CHECK(contains(error(flow + "size = 4KiB"), "go in quotes"));
  CHECK(contains(refusal([&] { load_scenario(path()); }), "Is a directory"));
  CHECK(contains(refusal([&] { load_scenario(path() + "/none.toml"); }), "No such file"));
}

TEST_CASE_METHOD(Folder, "the keys for transports and faults reach their fields") {
  const Scenario scenario = load(R"(
      [[flow]]
      name = "Sends"
      test = "send_bw"
      qps = 3
      connection = "ud"
      use_srq = true
      first_psn = 0xFFFFFE
      [[fault]]
      action = "Corrupt before FCS"
      from = 1
      flow = "sends"
      qp = 2
      opcode = "UD SEND Only"
      qp_number = 9
      psn = 5
      nth = 2
      every = 3
      count = 4
      [[flow]]
      test = "atomic_lat"
      atomic_type = "cmp_and_swap"
      client = 1
      server = 1
      [[fault]]
      name = "cut"
      action = "down"
      start = "2us"
      duration = "1ms"
      [[fault]]
      action = "drop"
      operation = "rnr-nak"
      count = "all")");
  const FlowSpec& sends = scenario.flows.at(0);
  CHECK((sends.transport == Transport::kUd && sends.use_srq && sends.first_psn == 0xFFFFFEU));
  CHECK(scenario.flows.at(1).atomic == Atomic::kCompareSwap);

  const FaultSpec& first = scenario.faults.at(0);
  CHECK(first.name == path() + "/s.toml:9");
  CHECK(first.action == FaultAction::kCorruptBeforeFcs);
  CHECK(first.flow == "Sends");
  CHECK(first.opcode == static_cast<protocol::Opcode>(0x64));
  CHECK(std::vector<std::optional<std::uint64_t>>{first.from, first.qp, first.qp_number, first.psn,
                                                  first.nth, first.every, first.count} ==
        std::vector<std::optional<std::uint64_t>>{1, 2, 9, 5, 2, 3, 4});
  const FaultSpec& cut = scenario.faults.at(1);
  CHECK((cut.name == "cut" && cut.start == 2'000'000 && cut.duration == 1'000'000'000U));
  CHECK(scenario.faults.at(2).operation == PacketKind::kRnrNak);
  CHECK(scenario.faults.at(2).count == FaultSpec::kUnlimited);
}

TEST_CASE_METHOD(Folder, "a mistake in a fault is named with its line and cause") {
  const std::string fault = std::string(kFlow) + "[[fault]]\n";
  const std::string drop = fault + "action = 'drop'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {fault + "nth = 2", "s.toml:3: the fault needs an action"},
      {fault + "action = 'dorp'", "s.toml:4: action: unknown action 'dorp'; the nearest is 'drop'"},
      {fault + "action = 'delay'", "s.toml:3: the action 'delay' needs a duration"},
      {fault + "action = 'down'\npsn = 4", "s.toml:5: psn: a link goes down for all packets"},
      {fault + "action = 'down'\nstart = 4", "s.toml:5: start: 4 needs a unit"},
      {drop + "opcod = 4", "s.toml:5: unknown key 'opcod'; the nearest is 'opcode'"},
      {drop + "opcode = 256", "s.toml:5: opcode: '256' is out of range"},
      {drop + "opcode = 'RC WRITE Frist'",
       "s.toml:5: opcode: unknown opcode 'RC WRITE Frist'; the nearest is 'rc_write_first'"},
      {drop + "opcode = 4\noperation = 'ack'", "s.toml:6: operation: give an opcode or an"},
      {drop + "nth = 0\npsn = 1", "s.toml:5: nth: packets are counted from 1"},
      {drop + "psn = 0x1000000", "s.toml:5: psn: a PSN has 24 bits"},
      {drop + "from = 2", "s.toml:5: from: '2' is out of range"},
      {drop + "duration = '1us'", "s.toml:5: duration: only the actions"},
      {drop + "qp = 0", "s.toml:5: qp: a QP's index needs a flow"},
      {drop + "flow = 'write_bw'\nqp = 1", "s.toml:6: qp: the QPs of flow 'write_bw' are 0 to 0"},
      {drop + "flow = 'write'", "s.toml:5: flow: no flow is called 'write'; the nearest is"},
      {std::string(kFlow) + "client = 0\nserver = 0\n[[fault]]\naction = 'drop'\nflow = 'write_bw'",
       "s.toml:7: flow: flow 'write_bw' loops back"},
      {"[fault]\naction = 'drop'", "s.toml:2: fault.action: a fault starts with [[fault]]"},
      {"[[faults]]\nnth = 1", "s.toml:1: unknown table [[faults]]; the nearest is [[fault]]"},
  };
  for (const auto& [text, message] : cases) CHECK(error(text).substr(0, message.size()) == message);
}

TEST_CASE_METHOD(Folder, "a conflict names the keys and where they were set") {
  const std::string message = error("[settings]\nnic.qp_cache.entries = 12\n" + std::string(kFlow),
                                    {.assignments = {"nic.qp_cache.ways=8"}});
  CHECK(contains(message, "nic.qp_cache.entries = 12 comes from s.toml:2"));
  CHECK(contains(message, "nic.qp_cache.ways = 8 comes from --set"));
}

TEST_CASE_METHOD(Folder, "base, profile, scenario and flags win in that order") {
  write("card.toml", "base = 'cx6-200g'\n[settings]\npcie.lanes = 8\nhost.cores = 2\n");
  const std::string text =
      "profile = 'card.toml'\nseed = 5\n[settings]\nhost.cores = 3\n" + std::string(kFlow);

  const Settings own = load(text).settings;
  CHECK(own.nic.mac.gbps == 200);
  CHECK(own.nic.pcie.lanes == 8);
  CHECK(own.host.cores == 3);
  CHECK(own.seed == 5);

  const Settings replaced = load(text, {.profile = "cx7-400g"}).settings;
  CHECK(replaced.nic.mac.gbps == 400);
  CHECK(replaced.nic.pcie.lanes == 16);
  CHECK(replaced.host.cores == 3);

  const Settings set =
      load(text, {.assignments = {"host.cores=9", "HOST.cores = 4"}, .seed = 6}).settings;
  CHECK(set.host.cores == 4);
  CHECK(set.seed == 6);
}

TEST_CASE_METHOD(Folder, "a profile has neither flows nor a circle of bases") {
  write("a.toml", "base = 'b.toml'");
  write("b.toml", "base = 'a.toml'");
  write("c.toml", kFlow);
  CHECK(contains(error("profile = 'a.toml'"), "in a circle"));
  CHECK(error("profile = 'c.toml'") == "c.toml:1: a profile cannot have flows");
}

TEST_CASE("every bundled file loads") {
  CHECK(bundled_scenarios().size() >= 4);
  for (const BundledFile& file : bundled_scenarios()) {
    CHECK_FALSE(load_scenario(std::string(file.name)).description.empty());
  }
  CHECK(bundled_profiles().size() >= 6);
  for (const BundledFile& file : bundled_profiles()) {
    const std::string name(file.name);
    CHECK(name.ends_with("-" + std::to_string(profile_settings(name).nic.mac.gbps) + "g"));
  }
}

}  // namespace
}  // namespace rnicsim::testbench
