// The calls on the whole-NIC scoreboard. Each reads all its words before it changes anything.
#include "rtl-bridge/dpi/descriptions.h"
#include "rtl-bridge/dpi/models.h"

using namespace rnicsim;
using namespace rnicsim::dpi;
using scoreboard::BadCall;
using scoreboard::NicScoreboard;

namespace {

template <class Body>
int tell_nic(const char* call, rnicsim_model* handle, const Body& body) {
  return tell(call, handle, [&](Model& model) {
    if (!model.nic) throw BadCall("the handle is of a module, not of the whole NIC");
    body(*model.nic);
  });
}

template <class Read>
auto read_all(const char* attributes, const Read& read) {
  Attributes words(text_of(attributes, "the string of attributes"));
  auto result = read(words);
  words.finish();
  return result;
}

}  // namespace

int rnicsim_nic_add_qp(rnicsim_model* nic, const char* attributes) {
  return tell_nic(__func__, nic,
                  [&](NicScoreboard& board) { board.add_qp(read_all(attributes, read_qp)); });
}

int rnicsim_nic_fail_qp(rnicsim_model* nic, const char* attributes) {
  return tell_nic(__func__, nic,
                  [&](NicScoreboard& board) { board.fail_qp(read_all(attributes, read_qpn)); });
}

int rnicsim_nic_remove_qp(rnicsim_model* nic, const char* attributes) {
  return tell_nic(__func__, nic,
                  [&](NicScoreboard& board) { board.remove_qp(read_all(attributes, read_qpn)); });
}

int rnicsim_nic_add_region(rnicsim_model* nic, const char* attributes) {
  return tell_nic(__func__, nic, [&](NicScoreboard& board) {
    board.regions().add(read_all(attributes, read_region));
  });
}

int rnicsim_nic_remove_region(rnicsim_model* nic, const char* attributes) {
  return tell_nic(__func__, nic, [&](NicScoreboard& board) {
    board.regions().remove(
        read_all(attributes, [](Attributes& words) { return words.number<uint32_t>("key"); }));
  });
}

int rnicsim_nic_post_send(rnicsim_model* nic, const char* attributes) {
  return tell_nic(__func__, nic, [&](NicScoreboard& board) {
    uint32_t qpn = 0;
    scoreboard::SendWork work = read_all(attributes, [&](Attributes& words) {
      qpn = read_qpn(words);
      return read_send(words, board.config(qpn).transport);
    });
    board.post_send(qpn, std::move(work));
  });
}

int rnicsim_nic_post_receive(rnicsim_model* nic, const char* attributes) {
  return tell_nic(__func__, nic, [&](NicScoreboard& board) {
    uint32_t qpn = 0;
    uint64_t wr_id = 0;
    auto scatter = read_all(attributes, [&](Attributes& words) {
      qpn = read_qpn(words);
      wr_id = words.number<uint64_t>("wr_id");
      return read_segments(words);
    });
    board.post_receive(qpn, wr_id, std::move(scatter));
  });
}

int rnicsim_nic_host_write(rnicsim_model* nic, uint64_t address, const uint8_t* bytes, int length) {
  return tell_nic(__func__, nic, [&](NicScoreboard& board) {
    board.host_write(address, bytes_of(bytes, length));
  });
}

int rnicsim_nic_frame_in(rnicsim_model* nic, const uint8_t* bytes, int length) {
  return tell_nic(__func__, nic,
                  [&](NicScoreboard& board) { board.frame_in(bytes_of(bytes, length)); });
}

int rnicsim_nic_frame_out(rnicsim_model* nic, const uint8_t* bytes, int length) {
  return tell_nic(__func__, nic,
                  [&](NicScoreboard& board) { board.frame_out(bytes_of(bytes, length)); });
}

int rnicsim_nic_memory_write(rnicsim_model* nic, uint64_t address, const uint8_t* bytes,
                             int length) {
  return tell_nic(__func__, nic, [&](NicScoreboard& board) {
    board.memory_write(address, bytes_of(bytes, length));
  });
}

int rnicsim_nic_completion(rnicsim_model* nic, const char* attributes) {
  return tell_nic(__func__, nic, [&](NicScoreboard& board) {
    board.completion(read_all(attributes, read_completion));
  });
}

int rnicsim_nic_cqe(rnicsim_model* nic, const uint8_t* bytes, int length) {
  return tell_nic(__func__, nic, [&](NicScoreboard& board) {
    if (bytes_of(bytes, length).size() != protocol::kCqeBytes) throw BadCall("a CQE has 64 bytes");
    board.completion(completion_of(protocol::decode_cqe(bytes)));
  });
}
