#include "model/registers/register_file.h"

#include <map>

#include "model/registers/register_names.h"
#include "model/testing/catch.h"
#include "rnic_registers.h"

namespace rnicsim {
namespace {

using Side = RegisterFile::Side;
constexpr std::uint32_t kOnes = ~0U;

std::map<std::uint32_t, const RegisterInfo*> every_register() {
  std::map<std::uint32_t, const RegisterInfo*> all;
  for (const RegisterInfo& info : register_table()) {
    for (std::uint32_t i = 0; i < info.count; ++i) all[info.offset + i * info.stride] = &info;
  }
  return all;
}

TEST_CASE("every register resets, obeys its access types, and disturbs no other") {
  const Side side = GENERATE(Side::kHost, Side::kFirmware);
  const auto all = every_register();
  for (const auto& [offset, info] : all) {
    CAPTURE(info->name, offset);
    const AccessMasks& masks = side == Side::kHost ? info->host : info->firmware;
    RegisterFile file;
    REQUIRE(file.read(side, offset) == (info->reset & masks.read));
    const auto after = [&file, side, at = offset](std::uint32_t before, std::uint32_t written) {
      file[at] = before;
      file.write(side, at, written);
      return file[at];
    };
    REQUIRE(after(0, 0) == 0);
    REQUIRE(after(kOnes, 0) == ~masks.write);
    REQUIRE(after(0, kOnes) == (masks.write | masks.one_sets | masks.self_clearing));
    REQUIRE(file.take(offset, masks.self_clearing) == (masks.self_clearing != 0));
    REQUIRE(file[offset] == (masks.write | masks.one_sets));
    REQUIRE(after(kOnes, kOnes) == ~masks.one_clears);
    REQUIRE(file.read(side, offset) == (masks.read & ~masks.one_clears));
    int changed = 0;
    for (const auto& [other, other_info] : all) {
      if (other != offset && file[other] != other_info->reset) ++changed;
    }
    REQUIRE(changed == 0);
  }
}

TEST_CASE("offsets without a register read as zero and ignore writes") {
  const auto all = every_register();
  RegisterFile file;
  std::uint32_t read = 0;
  for (std::uint32_t offset = 0; offset <= RNIC_REGISTER_SPACE_BYTES; ++offset) {
    if (all.contains(offset)) continue;
    file.write(Side::kFirmware, offset, kOnes);
    read |= file.read(Side::kFirmware, offset);
  }
  CHECK(read == 0);
  for (const auto& [offset, info] : all) REQUIRE(file[offset] == info->reset);
}

TEST_CASE("a value is described by its register and fields") {
  CHECK(describe_register(0x3008, 0x8000'0040) ==
        "DMA_CONTROL = 0x80000040 (BYTES=0x40 WRITE=0 START=1)");
  CHECK(describe_register(0x2218, 5) == "TABLE_CONTROL[1] = 0x00000005 (ENTRIES=5 LOAD=0)");
  CHECK(describe_register(0x320C, 7) == "DMA_DATA[3] = 0x00000007");
  CHECK(describe_register(0xFFFC, 7) == "0xfffc = 0x00000007");
}

TEST_CASE("the initialisation segment is laid out as mlx5's, in header and table alike") {
  CHECK(RegisterFile::find(0x10)->name == "INIT_QUEUE_HIGH");
  CHECK(RNIC_INIT_QUEUE_LOW == 0x14);
  CHECK(RNIC_INIT_DOORBELL == 0x18);
  RegisterFile file;
  CHECK(RNIC_GET(RNIC_INIT_STATUS_INITIALIZING, file.read(Side::kHost, 0x1FC)) == 1);
  file.write(Side::kHost, 0x14, kOnes);
  CHECK(file.read(Side::kFirmware, 0x14) == 0xFFFF'F056);
  file.write(Side::kHost, 0x18, 1);
  file.write(Side::kHost, 0x18, 4);
  file.write(Side::kFirmware, 0x18, 1);
  CHECK(file.read(Side::kHost, 0x18) == 4);
}

}  // namespace
}  // namespace rnicsim
