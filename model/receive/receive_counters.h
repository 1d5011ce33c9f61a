#pragma once

#include "model/sim/block.h"

namespace rnicsim {

/// Where Linux shows a counter with the same meaning for mlx5 devices, this one has its name.
struct ReceiveCounters {
  sim::Block& block;

  sim::Counter data_packets{block, "data_packets", "good RoCE packets other than ACKs and CNPs"};
  sim::Counter dropped_frames{block, "dropped_frames", "frames that the parser did not find good"};
  sim::Counter dropped_packets{block, "dropped_packets",
                               "packets for no QP that can receive, or not from its peer"};
  sim::Counter rx_icrc_encapsulated{block, "rx_icrc_encapsulated", "packets with a bad ICRC"};
  sim::Counter qkey_violations{block, "qkey_violations", "datagrams with the wrong Q_Key"};
  sim::Counter ethernet_frames{block, "ethernet_frames", "frames for the plain Ethernet queue"};
  sim::Counter payload_bytes{block, "payload_bytes", "bytes placed in host memory"};

  sim::Counter rx_write_requests{block, "rx_write_requests", "WRITE messages received"};
  sim::Counter rx_read_requests{block, "rx_read_requests", "READ requests accepted"};
  sim::Counter rx_atomic_requests{block, "rx_atomic_requests", "atomics executed"};
  sim::Counter rx_send_requests{block, "rx_send_requests", "SEND messages received"};
  sim::Counter acks_coalesced{block, "acks_coalesced", "ACKs merged into a later response"};
  sim::Counter out_of_buffer{block, "out_of_buffer", "packets refused for want of a receive"};
  sim::Counter out_of_sequence{block, "out_of_sequence", "packets ahead of the expected PSN"};
  sim::Counter duplicate_request{block, "duplicate_request", "requests already executed"};
  sim::Counter refused_requests{block, "refused_requests", "requests that drew a fatal NAK"};
  sim::Counter abandoned_packets{block, "abandoned_packets",
                                 "UC packets of a broken or refused message"};
  sim::Counter resp_local_length_error{block, "resp_local_length_error",
                                       "messages longer than their receive"};
  sim::Counter resp_remote_access_errors{block, "resp_remote_access_errors",
                                         "requests with a bad key, range or right"};
  sim::Counter resp_cqe_flush_error{block, "resp_cqe_flush_error", "receives flushed"};
  sim::Counter record_reads{block, "record_reads", "reads of a receive queue's doorbell record"};
  sim::Counter resp_cqe_error{block, "resp_cqe_error", "receives completed with an error"};

  sim::Counter placed_out_of_order{block, "placed_out_of_order",
                                   "packets placed while an earlier one was missing"};
  sim::Counter trimmed_packets{block, "trimmed_packets", "packets that a switch had trimmed"};
  sim::Counter recovery_mismatches{block, "recovery_mismatches",
                                   "requests refused because the peer has another nic.recovery"};
  sim::Counter sacks_received{block, "sacks_received", "selective acknowledgements"};
  sim::Counter trim_naks{block, "trim_naks", "NAKs received for requests that were trimmed"};
  sim::Counter probes{block, "probes", "resends after a silence of nic.selective.probe_ns"};

  sim::Counter stale_responses{block, "stale_responses", "responses to no outstanding PSN"};
  sim::Counter packet_seq_err{block, "packet_seq_err", "PSN sequence NAKs received"};
  sim::Counter rnr_nak_retry_err{block, "rnr_nak_retry_err", "RNR NAKs received"};
  sim::Counter implied_nak_seq_err{block, "implied_nak_seq_err",
                                   "resends because a READ response was missing"};
  sim::Counter local_ack_timeout_err{block, "local_ack_timeout_err", "ACK timeouts"};
  sim::Counter req_remote_invalid_request{block, "req_remote_invalid_request",
                                          "invalid request NAKs received"};
  sim::Counter req_remote_access_errors{block, "req_remote_access_errors",
                                        "remote access NAKs received"};
  sim::Counter req_transport_retries_exceeded{block, "req_transport_retries_exceeded",
                                              "requests whose retries ran out"};
  sim::Counter req_rnr_retries_exceeded{block, "req_rnr_retries_exceeded",
                                        "requests whose RNR retries ran out"};
  sim::Counter req_cqe_flush_error{block, "req_cqe_flush_error", "send requests flushed"};
  sim::Counter req_cqe_error{block, "req_cqe_error", "send requests completed with an error"};
};

}  // namespace rnicsim
