#include <array>
#include <memory>

#include "model/sim/error.h"
#include "testbench/app/simulate.h"
#include "testbench/scenario/flow_table.h"

namespace rnicsim::app {
namespace {

constexpr const char* kFooter = R"(Examples:
  rnicsim perftest write_bw -a -n 100
  rnicsim perftest send_lat -s 64 -I 0 --set pcie.gen=4
  rnicsim perftest read_bw -s 64K -q 8 -m 1024 --set link.loss=1e-4 --json -
  rnicsim perftest send_bw -c UD -q 4 --use-srq
  rnicsim perftest write_bw -s 512 -q 4096 --qp-pattern zipf --messages 20000
  rnicsim perftest atomic_lat -A CMP_AND_SWAP)";

/// One of perftest's flags. Without a `value` it is a switch that sets its key to `implied`.
struct FlowFlag {
  const char* names;
  const char* key;
  const char* value;
  const char* help;
  const char* implied = "true";
};

constexpr auto kFlowFlags = std::to_array<FlowFlag>({
    {"-s,--size", "size", "BYTES", "message size, as 4096 or 4K (65536; 2 for latency)"},
    {"-a,--all", "size", nullptr, "every power of two from 2 bytes to 8 MiB", "all"},
    {"-n,--iters", "iterations", "N", "messages per QP (1000; 5000 for write_bw)"},
    {"-q,--qp", "qps", "N", "queue pairs (1)"},
    {"-m,--mtu", "mtu", "BYTES", "path MTU, 256 to 4096 (4096)"},
    {"-I,--inline_size", "inline_size", "BYTES",
     "largest inline message (0; write_lat 220, send_lat 236)"},
    {"-t,--tx-depth", "tx_depth", "N", "requests outstanding per QP (128; 1 for latency)"},
    {"-r,--rx-depth", "rx_depth", "N", "receives posted per QP (512)"},
    {"-l,--post_list", "post_list", "N", "requests per doorbell (1)"},
    {"-Q,--cq-mod", "cq_mod", "N", "signal one request in N (100; 1 if -s is above 8192)"},
    {"-b,--bidirectional", "bidirectional", nullptr, "both hosts post"},
    {"-o,--outs", "outstanding_reads", "N", "reads in flight per QP (16)"},
    {"-e,--events", "events", nullptr, "sleep on completion events instead of polling"},
    {"-S,--sl", "priority", "N", "Ethernet priority, 0 to 7 (3)"},
    {"-u,--qp-timeout", "ack_timeout", "N", "ACK timeout of 4.096 us * 2^N (14)"},
    {"--retry_count", "retry_count", "N", "resends before a request fails (7)"},
    {"-c,--connection", "connection", "RC|UC|UD", "transport (RC); UC sends and writes, UD sends"},
    {"-A,--atomic_type", "atomic_type", "TYPE", "FETCH_AND_ADD (the default) or CMP_AND_SWAP"},
    {"--use-srq", "use_srq", nullptr, "the QPs of a send test share their receives"},
    {"--function", "function", "N", "run on VF N of each host; needs --set pcie.vfs (0, the PF)"},
    {"--warmup", "warmup", "N%", "further messages that come first and are not measured (0)"},
    {"--qp-pattern", "qp_pattern", "PATTERN",
     "choose each request's QP: round-robin, uniform, zipf[:S] or bursty[:N]"},
    {"--size-mix", "size_mix", "SIZE:WEIGHT,...", "draw each size, as in 64:90,1K..4K:10"},
    {"--messages", "messages", "N", "messages over all QPs, in place of -n"},
    {"--outstanding", "outstanding", "N", "requests in flight over all QPs (256; 1 for rpc)"},
    {"--rate", "rate", "N", "open loop: requests a second, as 500k or 2M"},
    {"--arrivals", "arrivals", "poisson|even", "their spacing (poisson)"},
    {"--mrs", "mrs", "N", "memory regions to spread the requests over (1)"},
    {"--cqs", "cqs", "N", "CQs of each thread (1)"},
    {"--footprint", "footprint", "BYTES", "memory to spread the requests over"},
    {"--response-size", "response_size", "BYTES", "of an rpc (64)"},
    {"--service-time", "service_time", "TIME", "that the server spends on an rpc (0ns)"},
    {"--trace", "trace", "FILE.csv", "replay these work requests"},
});

struct Options {
  Table flow{.place = "perftest"};  ///< perftest's flags, under the keys of a scenario's flow
  Request request;
};

Flag to_flag(const FlowFlag& flag, Table& flow) {
  const auto take = [&flag, &flow](const std::string& text) {
    const std::string names = flag.names;
    const std::string name = names.substr(0, names.find(','));
    if (const Entry* other = flow.find(flag.key)) {
      throw sim::InputError(other->place + " excludes " + name);
    }
    flow.entries.push_back(
        {flag.key, flag.value != nullptr ? text : flag.implied, Entry::Kind::kFlag, name});
  };
  return {flag.names, flag.value != nullptr ? flag.value : "", flag.help, take};
}

int perftest(const Options& options) {
  const testbench::FlowSpec flow = testbench::read_flow(options.flow);
  testbench::Scenario scenario = testbench::load_profile(options.request.overrides);
  scenario.name = "perftest";
  scenario.flows = {flow};
  if (flow.traffic.trace) scenario.files.push_back(flow.traffic.trace->path);
  return simulate(scenario, options.request, ResultTables::Style::kPerftest);
}

}  // namespace

Command perftest_command() {
  const auto options = std::make_shared<Options>();
  Table& flow = options->flow;
  Command command{
      "perftest", "Measure bandwidth or latency, with perftest's flags", kFooter, {}, [options] {
        return perftest(*options);
      }};
  command.add({"TEST", "", "write_bw, read_bw, send_bw, atomic_bw, the _lat of each, or rpc",
               [&flow](const std::string& test) {
                 flow.entries.push_back({"test", test, Entry::Kind::kFlag, "perftest"});
               },
               Flag::Use::kRequired});
  for (const FlowFlag& flag : kFlowFlags) command.add(to_flag(flag, flow));
  command.add(
      {"--loopback", "", "run both ends on one host and its NIC", [&flow](const std::string&) {
         for (const char* role : {"client", "server"}) {
           flow.entries.push_back({role, "0", Entry::Kind::kFlag, "--loopback"});
         }
       }});
  const auto ignore = [](const std::string&) {};
  command.add({"--report_gbits", "", "report bandwidth in Gb/s, as it is anyway", ignore});
  command.add(
      {"-F,--CPU-freq", "", "accepted for scripts written for perftest; no effect", ignore});
  add_simulation_flags(command, options->request);
  return command;
}

}  // namespace rnicsim::app
