/* rnicsim's golden models for a bench on any simulator. See docs/c-api.md.
 *
 * The bench owns time: it tells a model what the design took and gave, in the order in which that
 * happened. No call throws, aborts, prints or keeps a pointer. Any thread may call. */
#ifndef RNICSIM_H
#define RNICSIM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Goes up when something is added. What exists never changes within librnicsim.so.1. */
#define RNICSIM_API_VERSION 1

/* What a call returns unless it says otherwise. */
#define RNICSIM_OK 0
#define RNICSIM_MISMATCH 1 /* this call found a fault in the design: see rnicsim_mismatch() */
#define RNICSIM_ERROR (-1) /* the call itself was wrong: see rnicsim_error() */

#define RNICSIM_MAX_BYTES (1 << 30) /* in one call */

/* A handle that is closed, or was never opened, is refused like any other wrong argument. */
typedef struct rnicsim_model rnicsim_model;

/* A string that a call returns is never null, and lasts until the thread's next call. */

int rnicsim_api_version(void);
/* Why this thread's latest call failed; empty if it did not. */
const char* rnicsim_error(void);
/* The names that rnicsim_open() takes, with spaces between them: "nic", and each module. */
const char* rnicsim_models(void);

/* `settings` are KEY=VALUE words, or null. Returns null on failure. */
rnicsim_model* rnicsim_open(const char* name, const char* settings);
int rnicsim_close(rnicsim_model* model);

/* From now on a difference in `field`, as a mismatch names it, is only counted. */
int rnicsim_waive(rnicsim_model* model, const char* field);
/* Ends a test. RNICSIM_MISMATCH if anything failed, is still owed, or nothing was compared. */
int rnicsim_finish(rnicsim_model* model);
/* "compared", "mismatches", "waived" or "waived.FIELD"; RNICSIM_ERROR for another name. */
int64_t rnicsim_count(rnicsim_model* model, const char* name);
/* One `part` of one of the first 1000 mismatches: "interface", "transaction", "context", "field",
 * "expected", "actual", or "text" for all of them in a line. Empty on failure. */
const char* rnicsim_mismatch(rnicsim_model* model, int index, const char* part);

/* ---- One module. A call carries a whole packet, or one record with its lowest bits first. ---- */

/* A line for each interface: its name, direction and kind, and then FIELD:LSB:BITS for each field.
 */
const char* rnicsim_describe(rnicsim_model* model);
/* `bad` is tuser. */
int rnicsim_input(rnicsim_model* model, const char* port, const uint8_t* bytes, int length,
                  int bad);
int rnicsim_output(rnicsim_model* model, const char* port, const uint8_t* bytes, int length,
                   int bad);
/* In place of rnicsim_output(), for a bench that compares by itself: takes the next predicted
 * output and returns its length, or 0 if there is none. `bad` may be null. */
int rnicsim_predict(rnicsim_model* model, const char* port, uint8_t* bytes, int room, int* bad);
/* The design was reset: nothing is in flight. */
int rnicsim_reset(rnicsim_model* model);

/* The length of a record on `port`. */
int rnicsim_record_bytes(rnicsim_model* model, const char* port);
int rnicsim_set_field(rnicsim_model* model, const char* port, const char* field, uint8_t* record,
                      int length, uint64_t value);
int rnicsim_get_field(rnicsim_model* model, const char* port, const char* field,
                      const uint8_t* record, int length, uint64_t* value);

/* ---- The whole NIC. Frames have no FCS, and addresses are those on the bus. ---- */

/* What software did. Each takes KEY=VALUE words. */
int rnicsim_nic_add_qp(rnicsim_model* nic, const char* attributes);
int rnicsim_nic_fail_qp(rnicsim_model* nic, const char* attributes);
int rnicsim_nic_remove_qp(rnicsim_model* nic, const char* attributes);
int rnicsim_nic_add_region(rnicsim_model* nic, const char* attributes);
int rnicsim_nic_remove_region(rnicsim_model* nic, const char* attributes);
int rnicsim_nic_post_send(rnicsim_model* nic, const char* attributes);
int rnicsim_nic_post_receive(rnicsim_model* nic, const char* attributes);
int rnicsim_nic_host_write(rnicsim_model* nic, uint64_t address, const uint8_t* bytes, int length);
/* What the network did. */
int rnicsim_nic_frame_in(rnicsim_model* nic, const uint8_t* bytes, int length);

/* What the design did. */
int rnicsim_nic_frame_out(rnicsim_model* nic, const uint8_t* bytes, int length);
int rnicsim_nic_memory_write(rnicsim_model* nic, uint64_t address, const uint8_t* bytes,
                             int length);
int rnicsim_nic_completion(rnicsim_model* nic, const char* attributes);
/* A completion as the 64 bytes of an mlx5 CQE. Its WQE counter is taken for the wr_id. */
int rnicsim_nic_cqe(rnicsim_model* nic, const uint8_t* bytes, int length);

#ifdef __cplusplus
}
#endif

#endif
