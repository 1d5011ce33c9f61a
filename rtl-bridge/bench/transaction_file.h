// Transactions as text: the log of a module's edge in a system run, or a saved case. The format is
// in docs/cosim.md.
#pragma once

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "rtl-bridge/bench/test_case.h"

namespace rnicsim::rtl {

struct TransactionFile {
  TestCase saved;                                          ///< has no episodes if the file is a log
  std::map<std::string, std::vector<Transaction>> logged;  ///< by subject: "nic0.builder"
};

/// Throws sim::InputError with the file, the line and the cause.
TransactionFile read_transactions(const std::string& path, std::string_view module,
                                  const Edge& edge);

std::string to_text(const TestCase& test, std::string_view module, const Edge& edge);

class TransactionLog {
 public:
  /// All members throw sim::InputError if the file cannot be written.
  TransactionLog(std::string path, std::string_view module, Edge edge);

  void add(const std::string& subject, const Transaction& transaction);
  void close();

 private:
  void write(const std::string& text);

  std::string path_;
  Edge edge_;
  std::ofstream file_;
};

}  // namespace rnicsim::rtl
