#include "testbench/verbs/service.h"

#include <array>
#include <new>
#include <utility>

#include "testbench/verbs/call.h"

namespace rnicsim::verbs {
namespace {

/// By the operation's second byte, from 1.
constexpr std::array kGroups{serve_device, serve_domain, serve_cq, serve_qp, serve_post, serve_cm};

class Session final : public exec::Handler {
 public:
  Session(exec::Process& process, Kernel& kernel)
      : process_(process), kernel_(kernel), objects_(kernel) {}

  std::int64_t call(std::uint32_t operation, std::span<const std::uint8_t> request,
                    std::span<std::uint8_t> reply) override {
    const std::uint32_t group = (operation >> 8U) - 1;
    if (group >= kGroups.size()) return -ENOSYS;
    std::ranges::fill(reply, 0);
    Call one{static_cast<Op>(operation), request, reply, process_, kernel_, objects_};
    try {
      return kGroups[group](one);
    } catch (const testbench::DriverError& error) {
      return -static_cast<int>(error.code());
    } catch (const std::bad_alloc&) {
      return -ENOMEM;
    }
  }

  void exit() override { objects_.destroy_all(); }

 private:
  exec::Process& process_;
  Kernel& kernel_;
  Objects objects_;
};

class VerbsService final : public exec::Service {
 public:
  VerbsService(std::vector<testbench::Host*> hosts, std::uint32_t link_gbps)
      : cluster_{std::move(hosts), {}, link_gbps} {
    cluster_.kernels.resize(cluster_.hosts.size());
  }

  std::unique_ptr<exec::Handler> attach(exec::Process& process) override {
    std::unique_ptr<Kernel>& kernel = cluster_.kernels.at(process.host_index());
    if (!kernel) kernel = std::make_unique<Kernel>(cluster_, process.host());
    return std::make_unique<Session>(process, *kernel);
  }

 private:
  Cluster cluster_;
};

}  // namespace

std::unique_ptr<exec::Service> make_service(std::vector<testbench::Host*> hosts,
                                            std::uint32_t link_gbps) {
  return std::make_unique<VerbsService>(std::move(hosts), link_gbps);
}

}  // namespace rnicsim::verbs
