// The checker's report as text and as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "traces/check.h"
#include "traces/text/words.h"

namespace rnicsim::traces {
namespace {

using Json = nlohmann::ordered_json;

std::string list(const Findings& findings, std::string_view kind, uint64_t shown_per_rule) {
  std::string text;
  std::map<std::string_view, uint64_t> seen;
  for (const Finding& finding : findings.kept) {
    if (++seen[finding.rule] > shown_per_rule) continue;
    if (finding.frame != 0) text += fmt::format("frame {}: ", finding.frame);
    text += fmt::format("{} [{}]: {}\n", kind, finding.rule, finding.message);
  }
  for (const auto& [rule, count] : findings.count_by_rule) {
    if (count <= shown_per_rule) continue;
    text += fmt::format("... and {} more under [{}]\n", count - shown_per_rule, rule);
  }
  return text;
}

Json to_array(const Findings& findings) {
  Json array = Json::array();
  for (const Finding& finding : findings.kept) {
    array.push_back(
        {{"frame", finding.frame}, {"rule", finding.rule}, {"message", finding.message}});
  }
  return array;
}

std::string end_of(const std::string& address, const std::optional<uint32_t>& qp) {
  return fmt::format("{} QP {}", address, qp ? fmt::format("{:#x}", *qp) : "?");
}

std::string describe(const FlowSummary& flow) {
  return fmt::format(
      "{} {} > {}: frames {}-{}, MTU {}\n"
      "  {}, {}, goodput {:.4g} Gb/s; {}, {}, {}, {}, paused {:.3f} us\n",
      flow.transport, end_of(flow.requester, flow.requester_qp),
      end_of(flow.responder, flow.responder_qp), flow.first_frame, flow.last_frame,
      flow.path_mtu ? std::to_string(*flow.path_mtu) : "?", counted(flow.messages, "message"),
      counted(flow.payload_bytes, "byte"), flow.goodput_gbps(),
      counted(flow.retransmissions, "retransmission"), counted(flow.naks, "NAK"),
      counted(flow.rnr_naks, "RNR NAK"), counted(flow.cnps, "CNP"),
      static_cast<double>(flow.pause_nanoseconds) / 1000);
}

std::string list_flows(const CheckReport& report) {
  constexpr size_t kShown = 40;
  std::string text;
  for (size_t i = 0; i < std::min(report.flows.size(), kShown); ++i) {
    text += describe(report.flows[i]);
  }
  if (report.flows.size() > kShown) {
    text += fmt::format("... and {} in the JSON report\n",
                        counted(report.flows.size() - kShown, "more flow"));
  }
  if (report.pause_frames != 0) {
    text += fmt::format("{}, timed as on a link of {:g} Gb/s\n",
                        counted(report.pause_frames, "pause frame"), report.link_gbps);
  }
  return text;
}

Json or_null(const std::optional<uint32_t>& value) { return value ? Json(*value) : Json(); }

Json to_object(const FlowSummary& flow) {
  Json json;
  json["transport"] = flow.transport;
  json["requester"] = flow.requester;
  json["requester_qp"] = or_null(flow.requester_qp);
  json["responder"] = flow.responder;
  json["responder_qp"] = or_null(flow.responder_qp);
  json["path_mtu"] = or_null(flow.path_mtu);
  json["first_frame"] = flow.first_frame;
  json["last_frame"] = flow.last_frame;
  json["duration_ns"] = flow.nanoseconds;
  json["requests"] = flow.requests;
  json["responses"] = flow.responses;
  json["messages"] = flow.messages;
  json["payload_bytes"] = flow.payload_bytes;
  json["goodput_gbps"] = flow.goodput_gbps();
  json["retransmissions"] = flow.retransmissions;
  json["missing_psns"] = flow.missing_psns;
  json["naks"] = flow.naks;
  json["rnr_naks"] = flow.rnr_naks;
  json["ecn_marks"] = flow.ecn_marks;
  json["cnps"] = flow.cnps;
  json["pause_ns"] = flow.pause_nanoseconds;
  return json;
}

}  // namespace

std::string to_text(const CheckReport& report) {
  return list_flows(report) + list(report.violations, "violation", 20) +
         list(report.notes, "note", 3) +
         fmt::format("{}: {}, {} RoCE; ICRC {} good, {} bad, {} unchecked\n{}: {}, {}{}\n",
                     report.file == "-" ? "standard input" : report.file,
                     counted(report.frames, "frame"), report.roce_frames, report.icrc_ok,
                     report.icrc_bad, report.icrc_unchecked, report.ok() ? "OK" : "FAILED",
                     counted(report.violations.total(), "violation"),
                     counted(report.notes.total(), "note"),
                     report.complete ? "" : " (the file is cut off, and was judged up to the cut)");
}

std::string to_json(const CheckReport& report) {
  Json json;
  json["format"] = 1;
  json["ok"] = report.ok();
  json["file"] = report.file;
  json["complete"] = report.complete;
  json["strict"] = report.strict;
  json["frames"] = report.frames;
  json["roce_frames"] = report.roce_frames;
  json["icrc_ok"] = report.icrc_ok;
  json["icrc_bad"] = report.icrc_bad;
  json["icrc_unchecked"] = report.icrc_unchecked;
  json["violations"] = to_array(report.violations);
  json["violations_omitted"] = report.violations.omitted;
  json["notes"] = to_array(report.notes);
  json["notes_omitted"] = report.notes.omitted;
  json["pause_frames"] = report.pause_frames;
  json["link_gbps"] = report.link_gbps;
  Json& flows = json["flows"] = Json::array();
  for (const FlowSummary& flow : report.flows) flows.push_back(to_object(flow));
  // A file name need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rnicsim::traces
