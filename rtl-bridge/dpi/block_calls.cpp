// The calls on the model of one module.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "rtl-bridge/dpi/models.h"

using namespace rnicsim;
using namespace rnicsim::dpi;
using rtl::Interface;
using scoreboard::BadCall;
using scoreboard::BlockScoreboard;

namespace {

BlockScoreboard& block_of(Model& model) {
  if (!model.block) throw BadCall("the handle is of the whole NIC, not of a module");
  return *model.block;
}

rtl::Transaction transaction_of(Model& model, const char* port, const uint8_t* bytes, int length,
                                int bad) {
  const protocol::Bytes given = bytes_of(bytes, length);
  return {
      block_of(model).interface(text_of(port, "the port")), {given.begin(), given.end()}, bad != 0};
}

const rtl::ItemLayout& layout_of(Model& model, const char* port) {
  const BlockScoreboard& block = block_of(model);
  const Interface& found = block.edge().interfaces[block.interface(text_of(port, "the port"))];
  if (found.kind == Interface::Kind::kPackets) {
    throw BadCall(fmt::format("'{}' carries packets, not records", found.name));
  }
  return found.layout;
}

const rtl::BitField& field_of(Model& model, const char* port, const char* name,
                              protocol::Bytes record) {
  const rtl::ItemLayout& layout = layout_of(model, port);
  if (record.size() != layout.bytes()) {
    throw BadCall(fmt::format("the record has {} bytes, not {}", layout.bytes(), record.size()));
  }
  std::string known;
  for (const rtl::BitField& field : layout.fields) {
    if (field.name == text_of(name, "the field")) return field;
    known += " " + field.name;
  }
  throw BadCall(fmt::format("'{}' has no field '{}'; it has{}", port, name, known));
}

std::string describe(const Interface& port) {
  constexpr std::array kKinds = {"packets", "records", "pulses", "levels"};
  const char* output = port.judged ? "judged" : "output";
  std::string line = fmt::format("{} {} {}", port.name,
                                 port.direction == Interface::Direction::kInput ? "input" : output,
                                 kKinds.at(static_cast<std::size_t>(port.kind)));
  for (const rtl::BitField& field : port.layout.fields) {
    line += fmt::format(" {}:{}:{}", field.name, field.lsb, field.bits);
  }
  return line + "\n";
}

}  // namespace

const char* rnicsim_describe(rnicsim_model* model) {
  return text_from(__func__, [&] {
    std::string text;
    for (const Interface& port : block_of(model_of(model)).edge().interfaces)
      text += describe(port);
    return text;
  });
}

int rnicsim_input(rnicsim_model* model, const char* port, const uint8_t* bytes, int length,
                  int bad) {
  return tell(__func__, model, [&](Model& open) {
    block_of(open).input(transaction_of(open, port, bytes, length, bad));
  });
}

int rnicsim_output(rnicsim_model* model, const char* port, const uint8_t* bytes, int length,
                   int bad) {
  return tell(__func__, model, [&](Model& open) {
    block_of(open).output(transaction_of(open, port, bytes, length, bad));
  });
}

int rnicsim_predict(rnicsim_model* model, const char* port, uint8_t* bytes, int room, int* bad) {
  return static_cast<int>(guarded(__func__, [&]() -> int64_t {
    Model& open = model_of(model);
    BlockScoreboard& block = block_of(open);
    auto& predicted = block.predicted(block.interface(text_of(port, "the port")));
    const std::size_t most = bytes_of(bytes, room).size();
    if (predicted.empty()) return 0;
    const std::size_t length = predicted.front().bytes.size();
    if (length > most) throw BadCall(fmt::format("the output needs room for {} bytes", length));
    std::ranges::copy(predicted.front().bytes, bytes);
    if (bad != nullptr) *bad = predicted.front().bad ? 1 : 0;
    predicted.pop_front();
    open.predicted = true;
    return static_cast<int64_t>(length);
  }));
}

int rnicsim_reset(rnicsim_model* model) {
  return tell(__func__, model, [](Model& open) { block_of(open).reset(); });
}

int rnicsim_record_bytes(rnicsim_model* model, const char* port) {
  return static_cast<int>(
      guarded(__func__, [&] { return layout_of(model_of(model), port).bytes(); }));
}

int rnicsim_set_field(rnicsim_model* model, const char* port, const char* field, uint8_t* record,
                      int length, uint64_t value) {
  return tell(__func__, model, [&](Model& open) {
    const rtl::BitField& found = field_of(open, port, field, bytes_of(record, length));
    if (found.bits < 64 && value >> found.bits != 0) {
      throw BadCall(
          fmt::format("{:#x} does not fit the {} bits of '{}'", value, found.bits, field));
    }
    found.set(record, value);
  });
}

int rnicsim_get_field(rnicsim_model* model, const char* port, const char* field,
                      const uint8_t* record, int length, uint64_t* value) {
  return tell(__func__, model, [&](Model& open) {
    if (value == nullptr) throw BadCall("the place for the value is null");
    *value = field_of(open, port, field, bytes_of(record, length)).get(record);
  });
}
