// A program for the tests of `rnicsim exec`: what Python cannot do. Its argument names a case.
#include <infiniband/verbs.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace {

using Bytes = std::span<std::uint8_t>;

void require(bool held, const char* what) {
  if (held) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(1);
}

class Stopwatch {
 public:
  void print(const char* name) const { std::printf("%s %ld\n", name, (now() - start_) / 1000); }

 private:
  static long now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  }

  long start_ = now();
};

std::atomic<bool> flag;

template <class Loop>
void wait_for_thread(const char* name, const Loop& loop) {
  flag = false;
  const Stopwatch watch;
  std::thread setter([] {
    usleep(3000);
    flag = true;
  });
  loop();
  watch.print(name);
  setter.join();
}

void spin() {
  wait_for_thread("spin", [] {
    while (!flag) __builtin_ia32_pause();
  });
  wait_for_thread("yield", [] {
    while (!flag) sched_yield();
  });
  flag = false;
  const Stopwatch alarm_watch;
  std::signal(SIGALRM, [](int) { flag = true; });
  ualarm(5000, 0);
  while (!flag) continue;
  alarm_watch.print("alarm");

  // Its registers repeat, but it is not waiting.
  const Stopwatch work_watch;
  static std::atomic<unsigned> count;
  while (count < 20'000'000) count.fetch_add(1);
  work_watch.print("work");
}

void counting_spin() {
  wait_for_thread("spin", [] {
    for (volatile std::uint64_t laps = 0; !flag;) laps = laps + 1;
  });
}

void cycles() {
  const std::uint64_t before = __builtin_ia32_rdtsc();
  usleep(1000);
  unsigned processor = 0;
  const std::uint64_t after = __builtin_ia32_rdtscp(&processor);
  std::printf("kilocycles %lu\n", (after - before) / 1000);
  const Stopwatch watch;
  while (__builtin_ia32_rdtsc() < after + 1'000'000'000) continue;
  watch.print("busy");
}

void cancel() {
  static std::array<int, 2> ends;
  static sem_t never;
  require(pipe(ends.data()) == 0 && sem_init(&never, 0, 0) == 0, "set-up");
  using Body = void* (*)(void*);
  const Body reads = [](void* byte) { return read(ends[0], byte, 1) == 1 ? byte : nullptr; };
  const Body waits = [](void* byte) { return sem_wait(&never) == 0 ? byte : nullptr; };
  const Stopwatch watch;
  for (const Body body : {reads, waits}) {
    pthread_t thread{};
    char byte = 0;
    void* result = nullptr;
    pthread_create(&thread, nullptr, body, &byte);
    usleep(1000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    require(result == PTHREAD_CANCELED, "the thread is cancelled");
  }
  watch.print("cancel");
}

/// A QP that is connected to itself.
class Loop {
 public:
  Loop() {
    ibv_qp_init_attr init{
        .send_cq = cq_, .recv_cq = cq_, .cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_RC};
    qp_ = ibv_create_qp(pd_, &init);
    require(qp_ != nullptr, "create a QP");
    ibv_qp_attr to{.path_mtu = IBV_MTU_1024,
                   .dest_qp_num = qp_->qp_num,
                   .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                   .ah_attr = {.grh = {.hop_limit = 1}, .is_global = 1, .port_num = 1},
                   .port_num = 1,
                   .timeout = 14};
    ibv_query_gid(context_, 1, 0, &to.ah_attr.grh.dgid);
    const auto enter = [&](ibv_qp_state state, int mask) {
      to.qp_state = state;
      require(ibv_modify_qp(qp_, &to, IBV_QP_STATE | mask) == 0, "connect the QP");
    };
    enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    enter(IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                           IBV_QP_MAX_QP_RD_ATOMIC);
  }

  /// Registers both anew.
  void post(Bytes from, Bytes to) {
    ibv_sge source{reinterpret_cast<std::uintptr_t>(from.data()),
                   static_cast<std::uint32_t>(from.size()), key_of(from)};
    ibv_send_wr request{.sg_list = &source,
                        .num_sge = 1,
                        .opcode = IBV_WR_RDMA_WRITE,
                        .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {reinterpret_cast<std::uintptr_t>(to.data()), key_of(to)};
    ibv_send_wr* bad = nullptr;
    require(ibv_post_send(qp_, &request, &bad) == 0, "post");
  }
  void finish() {
    ibv_wc completion{};
    while (ibv_poll_cq(cq_, 1, &completion) == 0) continue;
    require(completion.status == IBV_WC_SUCCESS, "the write succeeds");
  }
  [[nodiscard]] ibv_mr* enrol(const void* data, std::size_t bytes) const {
    return ibv_reg_mr(pd_, const_cast<void*>(data), bytes,
                      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  }
  [[nodiscard]] ibv_cq* cq() const { return cq_; }

 private:
  [[nodiscard]] std::uint32_t key_of(Bytes bytes) const {
    const ibv_mr* region = enrol(bytes.data(), bytes.size());
    require(region != nullptr, "register");
    return region->lkey;
  }

  ibv_context* context_ = ibv_open_device(ibv_get_device_list(nullptr)[0]);
  ibv_pd* pd_ = ibv_alloc_pd(context_);
  ibv_cq* cq_ = ibv_create_cq(context_, 8, nullptr, nullptr, 0);
  ibv_qp* qp_ = nullptr;
};

void copy_between(Loop& loop, Bytes from, Bytes to, std::size_t offset, std::size_t length) {
  for (std::uint8_t& byte : from) byte = static_cast<std::uint8_t>(std::rand());
  std::vector<std::uint8_t> expected(to.begin(), to.end());
  std::copy_n(from.begin() + 1, length, &expected[offset]);
  loop.post(from.subspan(1, length), to.subspan(offset, length));
  loop.finish();
  require(std::ranges::equal(to, expected), "exactly the bytes arrive");
}

void dma() {
  constexpr std::size_t kBytes = 200'000;
  static std::array<std::uint8_t, kBytes> fixed;
  std::array<std::uint8_t, kBytes> stack{};
  std::vector<std::uint8_t> heap(kBytes);
  const std::array<Bytes, 3> places{fixed, stack, heap};
  Loop loop;
  for (const std::size_t length : {1, 63, 4097, 150'001}) {
    for (std::size_t i = 0; i < places.size(); ++i) {
      copy_between(loop, places[i], places[(i + 1) % places.size()], std::rand() % 5000, length);
    }
  }

  // The NIC reads a buffer after the post has returned, and writes it while the program spins.
  stack[0] = 1;
  heap[0] = 0;
  loop.post({stack.data(), 1}, {heap.data(), 1});
  stack[0] = 2;
  require(heap[0] == 0, "nothing arrives at once");
  const std::atomic_ref arrival(heap[0]);
  while (arrival == 0) continue;
  require(arrival == 2, "the source is read late");
  loop.finish();

  // A loop that polls a CQ must notice memory in good time too.
  const Stopwatch watch;
  std::thread writer([&] {
    usleep(2000);
    arrival = 3;
  });
  for (ibv_wc none{}; arrival != 3;) ibv_poll_cq(loop.cq(), 1, &none);
  watch.print("mixed");
  writer.join();

  heap[0] = 0;
  loop.post({stack.data(), 1}, {heap.data(), 1});
  if (fork() == 0) {
    usleep(1000);
    _exit(heap[0]);
  }
  int status = 0;
  wait(&status);
  require(status == 0 && heap[0] == 2, "after a fork, the bytes go to the parent alone");
  require(loop.enrol("constant", 8) == nullptr && errno == EFAULT, "read-only memory is refused");
}

void poll_for_ever() { Loop().finish(); }

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases{
      {"spin", spin},     {"counting-spin", counting_spin}, {"cycles", cycles},
      {"cancel", cancel}, {"poll-for-ever", poll_for_ever}, {"dma", dma}};
  require(argc == 2 && cases.contains(argv[1]), "name a case");
  cases.at(argv[1])();
}
