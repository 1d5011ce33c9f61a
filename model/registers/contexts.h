/* The contexts that firmware fills in and the datapath works on. They live in host memory, in
 * exactly these little-endian layouts, and reach the chip through the context caches. An all-zero
 * context is one that is not in use. This header is freestanding C. */
#ifndef RNICSIM_MODEL_REGISTERS_CONTEXTS_H
#define RNICSIM_MODEL_REGISTERS_CONTEXTS_H

#include <stdint.h>

/* NOLINTBEGIN(modernize-*) */

enum rnic_qp_state {
  RNIC_QP_RESET = 0,
  RNIC_QP_INIT = 1,
  RNIC_QP_RTR = 2,
  RNIC_QP_RTS = 3,
  RNIC_QP_SQD = 4, /* no new request is started */
  RNIC_QP_SQE = 5, /* a send failed on a QP that is not RC; it still receives */
  RNIC_QP_ERROR = 6
};

enum rnic_transport {
  RNIC_TRANSPORT_RC = 0,
  RNIC_TRANSPORT_UC = 1,
  RNIC_TRANSPORT_UD = 2,
  RNIC_TRANSPORT_ETHERNET = 3 /* each SEND and each receive is one whole frame, without FCS */
};

/* The same bits as IBV_ACCESS_*. */
enum rnic_access {
  RNIC_ACCESS_LOCAL_WRITE = 1,
  RNIC_ACCESS_REMOTE_WRITE = 2,
  RNIC_ACCESS_REMOTE_READ = 4,
  RNIC_ACCESS_REMOTE_ATOMIC = 8,
  RNIC_ACCESS_BIND = 16
};

enum {
  RNIC_MAX_READS = 16,        /* outstanding READs and atomics of one QP, in each role */
  RNIC_READ_TABLE_BYTES = 640 /* per QP: the responder's record of them */
};

/* Everything in a packet's Ethernet, IP and UDP headers. A QP that is not connected has only the
 * fields that give its priority: traffic_class, has_vlan and vlan_tci. */
struct rnic_path {
  uint8_t destination_gid[16];
  uint8_t source_gid[16];
  uint8_t destination_mac[6];
  uint8_t source_mac[6];
  uint32_t flow_label;
  uint16_t udp_source_port;
  uint16_t vlan_tci;
  uint8_t has_vlan;
  uint8_t encapsulation; /* 0 RoCEv2 over IPv4, 1 over IPv6, 2 RoCEv1 */
  uint8_t traffic_class; /* DSCP and ECN */
  uint8_t hop_limit;
};

/* Written by firmware alone, except that hardware moves `state` to RNIC_QP_SQE and
 * RNIC_QP_ERROR. */
struct rnic_qp_config {
  uint64_t sq_address; /* rings are contiguous in DMA space */
  uint64_t rq_address;
  uint64_t doorbell_record; /* word 0 counts posted receives */
  uint32_t pd;
  uint32_t destination_qp;
  uint32_t send_cq;
  uint32_t receive_cq;
  uint32_t generation; /* differs in each life of a QP number, so nothing stale is ever used */
  uint16_t uar;        /* the only doorbell page that may ring this QP */
  uint16_t pkey;
  uint8_t state;
  uint8_t log_sq_blocks;  /* 64-byte blocks; at most 15 */
  uint8_t log_rq_entries; /* at most 15 */
  uint8_t log_rq_stride;  /* bytes in a receive WQE; 4 to 8 */
  uint8_t log_mtu;        /* bytes; 8 to 12 */
  uint8_t access;
  uint8_t max_reads_out; /* max_rd_atomic */
  uint8_t max_reads_in;  /* max_dest_rd_atomic */
  uint8_t ack_timeout;
  uint8_t retry_count;
  uint8_t rnr_retry;
  uint8_t min_rnr_timer;
  uint8_t transport;
  uint8_t has_srq;
  uint8_t notify_drained; /* in SQD; hardware clears it as it raises the event */
  uint8_t reserved;
  uint32_t srq;
  uint32_t qkey;
};

/* Hardware's. On RTR to RTS, firmware sets the first five PSNs to the first one. WQE positions
 * count 64-byte blocks modulo 2^16. */
struct rnic_requester_state {
  uint32_t oldest_wqe_psn; /* first PSN of the WQE at oldest_wqe */
  uint32_t unacked_psn;
  uint32_t next_wqe_psn; /* first PSN of the WQE at next_wqe */
  uint32_t next_psn;
  uint32_t unsent_psn; /* the first that was never sent; ahead of next_psn while resending */
  uint32_t asked_psn;  /* with `response_owed`: the last that asked for a response */
  uint16_t oldest_wqe; /* the oldest not completed */
  uint16_t next_wqe;   /* the one being sent */
  uint16_t unsent_wqe; /* the first that was never sent to its end */
  uint16_t failed_wqe; /* with `failure`: sending stops here, and it completes in its turn */
  uint16_t rewinds;    /* counts changes to next_* that the send engine did not make */
  uint8_t failure;     /* a CQE syndrome, or 0 */
  uint8_t retries_used;
  uint8_t rnr_retries_used;
  uint8_t reads_in_flight;
  uint8_t blocked;     /* the send queue waits for a response */
  uint8_t recovering;  /* a gap in the responses has already caused a resend */
  uint8_t rnr_waiting; /* the retry timer is running out an RNR NAK's delay */
  uint8_t response_owed;
  uint8_t flushing; /* nothing is sent until the flush has ended, even back in RTS */
  /* The rest is for selective recovery. */
  uint8_t probes_used;
  uint32_t delivered_ahead; /* PSNs from unacked_psn that the responder has executed */
  uint16_t arrived_ahead;   /* PSNs beyond those that it has reported */
  uint16_t lost_ahead;      /* and that wait to be sent again */
  uint16_t oldest_receive;  /* the peer's receives that the WQEs before oldest_wqe take */
  uint16_t next_receive;    /* and those before next_wqe */
};

enum rnic_ack_form {
  RNIC_ACK_STANDARD = 0,
  RNIC_ACK_MARKED = 1,   /* for a requester that uses selective recovery */
  RNIC_ACK_SELECTIVE = 2 /* a SACK, drawn by `owed_psn` */
};

/* Hardware's. On INIT to RTR, firmware sets expected_psn. */
struct rnic_responder_state {
  uint64_t write_address; /* of the WRITE in progress, as are the next two */
  uint32_t write_key;
  uint32_t write_length;
  uint32_t received; /* bytes of the message in progress */
  uint32_t expected_psn;
  uint32_t msn;
  uint32_t rq_consumer;
  uint32_t rq_producer;     /* as last read from the doorbell record */
  uint32_t response_ticket; /* place of the latest response in the transmit queue */
  uint32_t owed_psn;        /* with `ack_owed` */
  uint32_t srq_counter;     /* with `holds_srq_wqe`: which of the SRQ's receives, and where */
  uint16_t srq_index;
  uint16_t reads_pending;    /* entries of the read table that have responses to send */
  uint16_t reads_unanswered; /* those that were never answered to their end */
  uint8_t next_read;         /* the entry that the next READ takes, which is the oldest */
  uint8_t owed_syndrome;
  uint8_t ack_owed;    /* an ACK or NAK is yet to be queued */
  uint8_t in_message;  /* 0, or the operation in progress */
  uint8_t nak_sent;    /* later PSNs are dropped silently until the expected one comes */
  uint8_t has_written; /* a READ must first wait for earlier payload to reach the host */
  uint8_t holds_srq_wqe;
  uint8_t established; /* a request has come */
  uint8_t last_wqe_reported;
  uint8_t ack_form; /* an rnic_ack_form */
};

struct rnic_qp_context {
  struct rnic_qp_config config;
  struct rnic_path path;
  struct rnic_requester_state requester;
  struct rnic_responder_state responder;
  uint64_t congestion[9]; /* the congestion control's; all zero is a flow at line rate */
};

/* A READ or an atomic that the responder accepted, kept so that it can be answered again. */
struct rnic_read_entry {
  uint64_t address; /* of an atomic: the value that it found */
  uint32_t key;
  uint32_t length;
  uint32_t generation; /* of the QP, as the table is not cleared between its lives */
  uint32_t first_psn;
  uint32_t msn;
  uint32_t next_packet;
  uint32_t end; /* of the bytes to send now; a duplicate may ask for less than all */
  uint8_t valid;
  uint8_t atomic;
  uint8_t starting; /* the next packet opens a run of responses */
  uint8_t reserved;
};

struct rnic_read_table {
  struct rnic_read_entry entries[RNIC_MAX_READS];
};

/* A shared receive queue, in the mlx5 layout: each WQE starts with a 16-byte link to the next, and
 * the doorbell record counts the receives posted. */
struct rnic_srq_context {
  uint64_t address;
  uint64_t doorbell_record;
  uint32_t pd;
  uint32_t generation;
  uint32_t consumer; /* hardware's, as are the next two */
  uint32_t producer; /* as last read from the doorbell record */
  uint16_t head;     /* the WQE that the next message takes */
  uint16_t limit;    /* not 0: raise an event, and clear this, when fewer receives are left */
  uint8_t valid;
  uint8_t log_entries; /* at most 15 */
  uint8_t log_stride;  /* 5 to 8 */
  uint8_t reserved[25];
};

/* Firmware makes a key of any kind. All but a plain region start with `valid` clear, and work
 * requests then register or bind them, and invalidate them. */
enum rnic_key_kind {
  RNIC_KEY_REGION = 0,
  RNIC_KEY_FAST_REGION = 1,
  RNIC_KEY_WINDOW_1 = 2, /* any QP of its domain may use it; binding again replaces the binding */
  RNIC_KEY_WINDOW_2 = 3  /* only the QP that bound it; it must be invalidated before the next */
};

/* A memory region or window. A key is its table index in bits 31:8 and `variant` in bits 7:0. */
struct rnic_key_context {
  uint64_t start; /* virtual address */
  uint64_t length;
  /* DMA address, a multiple of 64, of the little-endian 64-bit DMA addresses of the region's
   * pages, from the one that holds `start`. It is read in whole 64-byte lines. */
  uint64_t page_list;
  uint32_t pd;
  uint32_t generation; /* differs in each life of an index; it tags cached translations */
  uint8_t valid;
  uint8_t variant;
  uint8_t access;
  uint8_t log_page_bytes; /* 12 to 30 */
  uint8_t kind;
  uint8_t padding[3];
  /* In a window, `page_list` and `registrations` instead say which life of its region it was bound
   * to, and by which life of `bound_qp`. */
  uint32_t parent;        /* a window's region: every access is checked against that key too */
  uint32_t bound_qp;      /* of a window of type 2 */
  uint32_t registrations; /* of a fast region; with `generation` it tags cached translations */
  uint32_t max_pages;     /* of a fast region */
  uint8_t reserved[8];
};

/* NOLINTEND(modernize-*) */

#endif
