// rnicsim's golden models through DPI-C: link or load librnicsim.so. See docs/c-api.md.
// The imports are the functions of rnicsim.h. Their arrays have a fixed size, which makes them plain
// C pointers on every simulator; the functions below them take queues.
package rnicsim_pkg;

  // verilator lint_off UNUSEDPARAM
  localparam int ApiVersion = 1;
  localparam int Ok = 0;
  localparam int Mismatch = 1;
  localparam int Error = -1;
  // verilator lint_on UNUSEDPARAM
  localparam int MaxBytes = 16384;

  typedef byte unsigned bytes_t[$];
  typedef byte unsigned buffer_t[MaxBytes];

  import "DPI-C" function int rnicsim_api_version();
  import "DPI-C" function string rnicsim_error();
  import "DPI-C" function string rnicsim_models();
  import "DPI-C" function chandle rnicsim_open(string name, string settings);
  import "DPI-C" function int rnicsim_close(chandle model);
  import "DPI-C" function int rnicsim_waive(chandle model, string field);
  import "DPI-C" function int rnicsim_finish(chandle model);
  import "DPI-C" function longint rnicsim_count(chandle model, string name);
  import "DPI-C" function string rnicsim_mismatch(chandle model, int index, string part);

  import "DPI-C" function string rnicsim_describe(chandle model);
  import "DPI-C" function int rnicsim_input(
    chandle model, string port, buffer_t bytes, int length, int bad);
  import "DPI-C" function int rnicsim_output(
    chandle model, string port, buffer_t bytes, int length, int bad);
  import "DPI-C" function int rnicsim_predict(
    chandle model, string port, output buffer_t bytes, input int room, output int bad);
  import "DPI-C" function int rnicsim_reset(chandle model);
  import "DPI-C" function int rnicsim_record_bytes(chandle model, string port);
  import "DPI-C" function int rnicsim_set_field(
    chandle model, string port, string field, inout buffer_t record, input int length,
    input longint unsigned value);
  import "DPI-C" function int rnicsim_get_field(
    chandle model, string port, string field, buffer_t record, int length,
    output longint unsigned value);

  import "DPI-C" function int rnicsim_nic_add_qp(chandle nic, string attributes);
  import "DPI-C" function int rnicsim_nic_fail_qp(chandle nic, string attributes);
  import "DPI-C" function int rnicsim_nic_remove_qp(chandle nic, string attributes);
  import "DPI-C" function int rnicsim_nic_add_region(chandle nic, string attributes);
  import "DPI-C" function int rnicsim_nic_remove_region(chandle nic, string attributes);
  import "DPI-C" function int rnicsim_nic_post_send(chandle nic, string attributes);
  import "DPI-C" function int rnicsim_nic_post_receive(chandle nic, string attributes);
  import "DPI-C" function int rnicsim_nic_host_write(
    chandle nic, longint unsigned address, buffer_t bytes, int length);
  import "DPI-C" function int rnicsim_nic_frame_in(chandle nic, buffer_t bytes, int length);
  import "DPI-C" function int rnicsim_nic_frame_out(chandle nic, buffer_t bytes, int length);
  import "DPI-C" function int rnicsim_nic_memory_write(
    chandle nic, longint unsigned address, buffer_t bytes, int length);
  import "DPI-C" function int rnicsim_nic_completion(chandle nic, string attributes);
  import "DPI-C" function int rnicsim_nic_cqe(chandle nic, buffer_t bytes, int length);

  buffer_t staged;

  // Copies `bytes` to `staged` and returns their number; too many give one that calls refuse.
  function automatic int stage(bytes_t bytes);
    if (bytes.size() > MaxBytes) return -bytes.size();
    for (int i = 0; i < bytes.size(); i++) staged[i] = bytes[i];
    return bytes.size();
  endfunction

  function automatic bytes_t unstage(int length);
    bytes_t bytes;
    bytes.delete();
    for (int i = 0; i < length; i++) bytes.push_back(staged[i]);
    return bytes;
  endfunction

  function automatic int block_input(chandle model, string port, bytes_t bytes, bit bad = 0);
    int length = stage(bytes);
    return rnicsim_input(model, port, staged, length, int'(bad));
  endfunction

  function automatic int block_output(chandle model, string port, bytes_t bytes, bit bad = 0);
    int length = stage(bytes);
    return rnicsim_output(model, port, staged, length, int'(bad));
  endfunction

  // Returns the length, 0 if nothing is predicted, or Error.
  function automatic int block_predict(chandle model, string port, output bytes_t bytes,
                                       output bit bad);
    int flag;
    int length = rnicsim_predict(model, port, staged, MaxBytes, flag);
    bytes = unstage(length);
    bad = length > 0 && flag != 0;
    return length;
  endfunction

  // An empty `record` starts as zeros.
  function automatic int set_field(chandle model, string port, string field, inout bytes_t record,
                                   input longint unsigned value);
    int length = rnicsim_record_bytes(model, port);
    int result;
    if (length == Error) return Error;
    while (record.size() < length) record.push_back(0);
    length = stage(record);
    result = rnicsim_set_field(model, port, field, staged, length, value);
    if (result == Ok) record = unstage(length);
    return result;
  endfunction

  function automatic int get_field(chandle model, string port, string field, bytes_t record,
                                   output longint unsigned value);
    int length = stage(record);
    return rnicsim_get_field(model, port, field, staged, length, value);
  endfunction

  function automatic int nic_host_write(chandle nic, longint unsigned address, bytes_t bytes);
    int length = stage(bytes);
    return rnicsim_nic_host_write(nic, address, staged, length);
  endfunction

  function automatic int nic_frame_in(chandle nic, bytes_t bytes);
    int length = stage(bytes);
    return rnicsim_nic_frame_in(nic, staged, length);
  endfunction

  function automatic int nic_frame_out(chandle nic, bytes_t bytes);
    int length = stage(bytes);
    return rnicsim_nic_frame_out(nic, staged, length);
  endfunction

  function automatic int nic_memory_write(chandle nic, longint unsigned address, bytes_t bytes);
    int length = stage(bytes);
    return rnicsim_nic_memory_write(nic, address, staged, length);
  endfunction

  function automatic int nic_cqe(chandle nic, bytes_t bytes);
    int length = stage(bytes);
    return rnicsim_nic_cqe(nic, staged, length);
  endfunction

endpackage
