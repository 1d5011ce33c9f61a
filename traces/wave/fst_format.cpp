#include "model/sim/error.h"
#include "traces/wave/wave_format.h"

#ifdef RNICSIM_HAVE_FST

#include <fstapi.h>

#include <filesystem>

namespace rnicsim::traces {
namespace {

class Fst final : public WaveFormat {
 public:
  explicit Fst(const sim::OutputFile& file) : file_(file), writer_(create(file), fstWriterClose) {
    constexpr int kPicoseconds = -12;
    fstWriterSetTimescale(writer_.get(), kPicoseconds);
    fstWriterSetPackType(writer_.get(), FST_WR_PT_LZ4);
    fstWriterSetVersion(writer_.get(), "rnicsim");
    fstWriterSetDate(writer_.get(), "");  // so that equal runs give equal files
  }

  void enter(const std::string& scope) override {
    fstWriterSetScope(writer_.get(), FST_ST_VCD_MODULE, scope.c_str(), nullptr);
  }
  std::uint32_t declare(const std::string& name, std::uint32_t bits) override {
    return fstWriterCreateVar(writer_.get(), FST_VT_VCD_WIRE, FST_VD_IMPLICIT, bits, name.c_str(),
                              0);
  }
  void leave() override { fstWriterSetUpscope(writer_.get()); }
  void end_declarations() override {}
  void advance(sim::Time time) override {
    if (held_bytes_ >= kBlockBytes) {
      fstWriterFlushContext(writer_.get());
      held_bytes_ = 0;
    }
    fstWriterEmitTimeChange(writer_.get(), time);
  }
  void change(std::uint32_t handle, const std::string& digits) override {
    fstWriterEmitValueChange(writer_.get(), handle, digits.c_str());
    held_bytes_ += digits.size();
  }

  void close() override {
    writer_.reset();
    // The library reports no write errors, but a file that was cut short does not open.
    auto* reader = fstReaderOpen(file_.working_path().c_str());
    if (reader == nullptr) file_.fail();
    fstReaderClose(reader);
  }

 private:
  // Left alone, the library holds 128 MB of changes before it writes any.
  static constexpr std::size_t kBlockBytes = 4U << 20U;

  // The library's handle is void in some versions and a struct in others.
  using Writer = std::remove_pointer_t<decltype(fstWriterCreate("", 0))>;

  static Writer* create(const sim::OutputFile& file) {
    // The library seeks, and unlinks what it finds at the path.
    if (!std::filesystem::is_regular_file(file.working_path())) {
      throw sim::InputError("cannot write '" + file.path() + "': FST needs a regular file");
    }
    Writer* writer = fstWriterCreate(file.working_path().c_str(), 1);
    if (writer == nullptr) file.fail();
    return writer;
  }

  const sim::OutputFile& file_;
  std::unique_ptr<Writer, void (*)(Writer*)> writer_;
  std::size_t held_bytes_ = 0;
};

}  // namespace

std::unique_ptr<WaveFormat> open_fst(const sim::OutputFile& file) {
  return std::make_unique<Fst>(file);
}

}  // namespace rnicsim::traces

#else

std::unique_ptr<rnicsim::traces::WaveFormat> rnicsim::traces::open_fst(
    const sim::OutputFile& file) {
  throw sim::InputError("cannot write '" + file.path() +
                        "': rnicsim was built without Verilator's FST library; use .vcd");
}

#endif
