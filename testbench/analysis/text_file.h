#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "model/sim/output_file.h"

namespace rnicsim::analysis {

/// A result that is written a piece at a time. Every function throws sim::InputError if it cannot.
class TextFile {
 public:
  explicit TextFile(const std::string& path)
      : output_(path), file_(std::fopen(output_.working_path().c_str(), "wb")) {
    if (!file_) output_.fail();
  }

  void write(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size()) output_.fail();
  }
  void close() {
    if (std::fclose(file_.release()) != 0) output_.fail();
    output_.commit();
  }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  sim::OutputFile output_;
  std::unique_ptr<std::FILE, Closer> file_;
};

}  // namespace rnicsim::analysis
