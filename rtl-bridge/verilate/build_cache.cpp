#include "rtl-bridge/verilate/build_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "model/sim/error.h"

namespace rnicsim::rtl {
namespace {

namespace fs = std::filesystem;

/// An empty folder that one process has to itself. What a killed process left there is swept away
/// by the next. Children inherit the lock, so an orphaned compiler cannot write into a new build.
class Workshop {
 public:
  explicit Workshop(const std::string& product)
      : folder_(product + ".work"),
        lock_(open((product + ".lock").c_str(), O_RDWR | O_CREAT, 0666)) {
    if (lock_ >= 0 && flock(lock_, LOCK_EX) == 0) return;
    const std::error_code error(errno, std::generic_category());
    if (lock_ >= 0) close(lock_);
    throw fs::filesystem_error("lock", error);
  }
  ~Workshop() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
    close(lock_);
  }
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;

  [[nodiscard]] const fs::path& cleared() const {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
    return folder_;
  }

 private:
  fs::path folder_;
  int lock_;
};

fs::path from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

BuildCache::BuildCache(const fs::path& folder) : folder_(fs::absolute(folder)) {}

BuildCache BuildCache::of_user() {
  if (const fs::path own = from_environment("RNICSIM_CACHE"); !own.empty()) return BuildCache(own);
  if (const fs::path shared = from_environment("XDG_CACHE_HOME"); !shared.empty()) {
    return BuildCache(shared / "rnicsim");
  }
  if (const fs::path home = from_environment("HOME"); !home.empty()) {
    return BuildCache(home / ".cache" / "rnicsim");
  }
  throw sim::InputError("there is nowhere to keep Verilated RTL: set RNICSIM_CACHE to a folder");
}

fs::path BuildCache::prebuilt(const std::string& name) {
  std::error_code unreadable;
  const fs::path program = fs::read_symlink("/proc/self/exe", unreadable);
  for (const fs::path& folder :
       {program.parent_path() / "verilated", fs::path(RNICSIM_PREBUILT_DIR)}) {
    if (fs::exists(folder / name, unreadable)) return folder / name;
  }
  return {};
}

fs::path BuildCache::get(const std::string& name, const Recipe& make) const try {
  fs::path product = folder_ / name;
  if (fs::exists(product)) return product;
  fs::create_directories(folder_);
  const Workshop workshop(product.string());
  if (fs::exists(product)) return product;  // made while this process waited
  const fs::path& work = workshop.cleared();
  make(work);
  fs::rename(work / name, product);
  return product;
} catch (const fs::filesystem_error& error) {
  throw sim::InputError("cannot use the RTL cache '" + folder_.string() +
                        "': " + error.code().message() + " (RNICSIM_CACHE sets another folder)");
}

}  // namespace rnicsim::rtl
