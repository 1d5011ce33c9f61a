#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace rnicsim::rtl {

/// A folder of build products, each named after a hash of all that went into it. A product appears
/// whole or not at all, and of several processes that want it only one makes it.
class BuildCache {
 public:
  /// Gets an empty folder to work in, and leaves the product there under the product's name.
  using Recipe = std::function<void(const std::filesystem::path& work)>;

  explicit BuildCache(const std::filesystem::path& folder);

  /// $RNICSIM_CACHE, $XDG_CACHE_HOME/rnicsim or ~/.cache/rnicsim.
  static BuildCache of_user();

  /// The path of `name` if it was built with the program; otherwise empty.
  static std::filesystem::path prebuilt(const std::string& name);

  /// The path of product `name`, made first if it is missing. Throws InputError.
  [[nodiscard]] std::filesystem::path get(const std::string& name, const Recipe& make) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace rnicsim::rtl
