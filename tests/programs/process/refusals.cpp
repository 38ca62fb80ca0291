// Tours weft again and again, each time with the system refusing one more of its requests for some resource. A tour
// must reach its end with the right results, or stop with a fatal error that names the cause. A call that reports the
// refusal must name the cause too, leak nothing, and work when it is made again.
//
// The program is linked with --wrap for each function that is refused here.
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <map>

#include "support/observe.hpp"
#include "support/scenario.hpp"
#include "weft/diag.hpp"
#include "weft/gc.hpp"
#include "weft/io.hpp"
#include "weft/net.hpp"
#include "weft/os.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weft::test;

enum class resource : std::uint8_t { mapping, thread, descriptor };

/// In memory that a tour shares with its parent.
struct refusal_plan {
  resource scarce;
  int turn;
  int length;  ///< How many in a row, unless the program is told before.
  std::atomic<int> requests{0};
  std::atomic<bool> reported{false};
};

refusal_plan* plan = nullptr;

bool refuses(resource wanted) {
  if (plan == nullptr || wanted != plan->scarce) {
    return false;
  }
  const int turn = plan->requests++;
  const bool refused = turn >= plan->turn && turn < plan->turn + plan->length && !plan->reported;
  if (refused) {
    errno = wanted == resource::descriptor ? EMFILE : wanted == resource::thread ? EAGAIN : ENOMEM;
  }
  return refused;
}

bool names_the_cause(std::string_view message) {
  const auto has = [message](const char* word) { return message.find(word) != std::string_view::npos; };
  switch (plan->scarce) {
    case resource::mapping:
      return has("memory") || has("bad_alloc") || has("max_map_count");
    case resource::thread:
      return has("thread");
    default:
      return has("too many open files");
  }
}

void use_stacks() {
  const weft::chan<int> numbers;
  std::atomic<int> sum = 0;
  weft::task_group group;
  weft::defer release{[&] { numbers.close(); }};
  constexpr int crowd = 70;  // More than a mapping holds.
  for (int i = 0; i < crowd; ++i) {
    group.go({.stack_size = i < 2 ? 1U << 20U : 0U}, [&sum, numbers] { sum += numbers.recv().value_or(0); });
  }
  weft::with_stack(3 << 20, [] { weft::sleep(2ms); });
  for (int i = 0; i < crowd; ++i) {
    numbers.send(i);
  }
  group.wait();
  require(sum == crowd * (crowd - 1) / 2, "each number once");
}

/// Each of them keeps its thread until all have one.
void use_threads() {
  constexpr int crowd = 4;
  std::atomic<int> arrived = 0;
  weft::wait_group group;
  for (int i = 0; i < crowd; ++i) {
    group.go([&] {
      ++arrived;
      require(wait_until([&] { return arrived == crowd; }), "a thread for each");
    });
  }
}

/// The read has to wait, which is when the poller takes its descriptors.
void carry(const weft::io::writer& in, const weft::io::reader& out) {
  weft::wait_group writing;
  writing.go([&] {
    weft::sleep(1ms);
    require(in.write("hello").has_value(), "the write to work");
  });
  std::string text(5, ' ');
  weft::io::read_full(out, text).value();
  require(text == "hello", "what was written");
}

void use_sockets() {
  const auto listener = weft::net::listen("tcp", "127.0.0.1:0").value();
  const auto client = weft::net::dial("tcp", listener.address()).value();
  carry(client, listener.accept().value());
}

void use_files() {
  const auto ends = weft::os::pipe().value();
  carry(ends.writer, ends.reader);
  require(weft::io::read_all(weft::os::open("/dev/null").value()).value().empty(), "an empty file");
}

void use_a_child() {
  std::string output;
  const auto child = weft::os::start({.args = {"cat"}, .in = std::string("hello"), .out = output}).value();
  require(child.wait({}).value().success() && output == "hello", "the child's answer");
  require(::waitpid(-1, nullptr, WNOHANG) == -1, "no child to be left");
}

void use_signals() {
  const weft::chan<int> signals(1);
  const auto subscription = weft::os::notify(signals, {SIGUSR1});
  ::kill(::getpid(), SIGUSR1);
  require(signals.recv() == SIGUSR1, "the signal");
}

void use_the_heap() {
  struct link {
    weft::gc::ptr<link> next;
    std::array<char, 1000> ballast{};
  };
  constexpr int length = 5000;
  std::vector<weft::gc::ptr<link>> roots(1);
  for (int i = 0; i < length; ++i) {
    roots[0] = weft::gc::make<link>(link{roots[0]});
  }
  weft::gc::collect();
  int found = 0;
  for (; roots[0]; roots[0] = roots[0]->next) {
    ++found;
  }
  require(found == length, "the whole list");
}

/// Short of a resource, a report may lack names. It still has to be one.
void use_reports() {
  if (plan->requests > plan->turn + plan->length) {
    return;  // Reading the symbols takes longer than all the rest of a tour.
  }
  require(weft::diag::all_stacks().starts_with("goroutine "), "a dump");
  std::string trace;
  auto tracing = weft::diag::start_trace(trace, {.buffer_bytes = 256U << 10U}).value();  // Each 64 KiB is a mapping.
  weft::sleep(1ms);
  tracing.stop().value();
  require(!trace.empty(), "a trace");
}

/// Those of the poller stay.
long count_transient_descriptors() {
  long count = 0;
  for (int number = 0; number < 256; ++number) {
    std::array<char, 64> target{};
    if (::readlink(("/proc/self/fd/" + std::to_string(number)).c_str(), target.data(), target.size() - 1) > 0) {
      const std::string_view name = target.data();
      count += name.starts_with("anon_inode:[event") || name.starts_with("/proc/") || name.starts_with("/sys/") ? 0 : 1;
    }
  }
  return count;
}

void tour() {
  const long descriptors = count_transient_descriptors();
  for (void (*const stop)() :
       {use_stacks, use_threads, use_sockets, use_files, use_a_child, use_signals, use_the_heap, use_reports}) {
    if (const auto failure = weft::recover([stop] { weft::run(stop); })) {
      std::fprintf(stderr, "%s\n", failure->message().c_str());
      require(names_the_cause(failure->message()), "an error that names the cause");
      plan->reported = true;
      weft::run(stop);
    }
    require(wait_until([&] { return count_transient_descriptors() == descriptors; }), "no descriptor to be leaked");
  }
}

/// The first line that the tour printed.
std::string tour_apart() {
  std::FILE* const errors = std::tmpfile();
  const pid_t child = ::fork();
  if (child == 0) {
    leave_nothing_behind();
    ::dup2(::fileno(errors), STDERR_FILENO);
    ::alarm(60);
    tour();
    std::_Exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  const std::string text = read_file("/proc/self/fd/" + std::to_string(::fileno(errors)));
  std::fclose(errors);
  std::string first_line = text.substr(0, text.find('\n'));
  const bool stopped = WIFEXITED(status) && WEXITSTATUS(status) == 2 && first_line.starts_with("fatal error: ");
  if (status != 0 && !(stopped && names_the_cause(first_line))) {
    std::fprintf(stderr, "refusing %d from request %d gave the wait status %d:\n%s", plan->length, plan->turn, status,
                 text.c_str());
    std::_Exit(1);
  }
  return first_line;
}

template <resource Scarce>
void refuse_each() {
  void* const memory = ::mmap(nullptr, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::map<std::string, int> endings;
  for (const int length : {1, 3}) {
    for (int turn = 0;; ++turn) {
      plan = ::new (memory) refusal_plan{.scarce = Scarce, .turn = turn, .length = length};
      const std::string ending = tour_apart();
      if (plan->requests <= turn) {
        require(turn > 3, "some requests to refuse");
        break;
      }
      ++endings[ending.empty() ? "(no error)" : ending];
    }
  }
  for (const auto& [ending, times] : endings) {
    std::printf("%4d %s\n", times, ending.c_str());
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
/// Every argument of these functions fits a register, so one signature serves them all.
#define REFUSE(name, condition, failure)                                                  \
  extern "C" long __real_##name(long, long, long, long, long, long, long);                \
  extern "C" long __wrap_##name(long a, long b, long c, long d, long e, long f, long g) { \
    return (condition) ? (failure) : __real_##name(a, b, c, d, e, f, g);                  \
  }

// The flag tells weft's own from the hundreds of libbacktrace.
REFUSE(mmap, (d & MAP_NORESERVE) != 0 && refuses(resource::mapping), -1)
REFUSE(pthread_create, refuses(resource::thread), EAGAIN)
REFUSE(socket, refuses(resource::descriptor), -1)
REFUSE(accept4, refuses(resource::descriptor), -1)
REFUSE(pipe2, refuses(resource::descriptor), -1)
REFUSE(openat, refuses(resource::descriptor), -1)
REFUSE(epoll_create1, refuses(resource::descriptor), -1)
REFUSE(eventfd, refuses(resource::descriptor), -1)
REFUSE(fcntl, static_cast<int>(b) == F_DUPFD_CLOEXEC && refuses(resource::descriptor), -1)
REFUSE(syscall,
       ((a == SYS_openat || a == SYS_pidfd_open) && refuses(resource::descriptor)) ||
           (a == SYS_timer_create && refuses(resource::thread)),
       -1)
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"mappings", refuse_each<resource::mapping>},
                       {"threads", refuse_each<resource::thread>},
                       {"descriptors", refuse_each<resource::descriptor>}});
}
