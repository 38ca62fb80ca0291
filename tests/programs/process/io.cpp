// I/O where it concerns the whole process: its end, its limits, its standard streams, and calls that it may not make.
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <thread>
#include <vector>

#include "support/deny.hpp"
#include "support/io.hpp"
#include "support/observe.hpp"
#include "support/scenario.hpp"
#include "weft/os.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

/// Far longer than a deadlock takes to be reported.
constexpr auto long_silence = 300ms;

void wait_for_nobody() { static_cast<void>(chan<int>().recv()); }

void deadlock_after_io() {
  run([] {
    const test::link both;
    go([client = both.client] { static_cast<void>(read_once(client)); });
    sleep(2ms);
    both.client.close();
    os::notify(chan<int>(1), {SIGUSR1}).stop();
    os::start({.args = {"true"}}).value().wait();
    const net::listener unattended = net::listen("tcp", "127.0.0.1:0").value();
    wait_for_nobody();
  });
}

/// Acts after a long silence, from a process that weft knows nothing of.
template <std::invocable Act>
void later_from_outside(Act act) {
  if (::fork() == 0) {
    std::this_thread::sleep_for(long_silence);
    act();
    ::_exit(0);
  }
}

void no_false_deadlock() {
  const test::link both;
  const auto wait_for_socket = [&] {
    later_from_outside([number = both.client.native_handle()] { ::send(number, "x", 1, 0); });
    require(read_once(both.server) == "x", "a byte");
  };
  wait_for_socket();
  run(wait_for_socket);
  run([] { require(os::start({.args = {"sleep", "0.3"}}).value().wait().success(), "a child's end"); });
  run([] {
    const os::signal_context ctx = os::notify_context({}, {SIGUSR1});
    later_from_outside([parent = ::getpid()] { ::kill(parent, SIGUSR1); });
    ctx.done().recv();
  });
}

/// Lowers this process's limit, and opens files up to it.
std::vector<os::file> use_all_descriptors() {
  const rlimit few{64, 64};
  require(::setrlimit(RLIMIT_NOFILE, &few) == 0, "a lower limit");
  std::vector<os::file> files;
  while (const result<os::file> opened = os::open("/dev/null")) {
    files.push_back(*opened);
  }
  return files;
}

void out_of_descriptors() {
  run([] {
    const net::listener listener = net::listen("tcp", "127.0.0.1:0").value();
    const net::conn client = net::dial("tcp", listener.address()).value();
    require(client.write("kept").has_value(), "a write");
    std::vector<os::file> files = use_all_descriptors();
    const std::string accept = listener.accept().error().message();
    const std::string dial = net::dial("tcp", listener.address()).error().message();
    const std::string start = os::start({.args = {"true"}}).error().message();
    files.clear();
    require(accept == "accept tcp " + listener.address() + ": too many open files", "accept to fail");
    require(dial == "dial tcp " + listener.address() + ": too many open files", "dial to fail");
    require(start.starts_with("start true: ") && start.ends_with("too many open files"), "start to fail");
    require(read_once(listener.accept().value()) == "kept", "the connection to have waited");
  });
}

void poller_starts_late() {
  run([] {
    std::vector<os::file> files = use_all_descriptors();
    files.pop_back();
    const error failure = net::listen("tcp", "127.0.0.1:0").error();
    files.clear();
    require(failure == std::errc::too_many_files_open, "no room for the poller");
    const test::link both;
    require(read_once(both.server, 1, context().with_timeout(1ms)) == "<context deadline exceeded>", "a wait");
  });
}

void without_new_calls(unsigned cause) {
  deny(SYS_pidfd_open, cause);
  deny(SYS_pidfd_send_signal, cause);
  deny(SYS_preadv2, ENOSYS);
  deny(SYS_pwritev2, ENOSYS);
  run([] {
    const test::link both;
    const time_point deadline = now() + 200us;
    both.server.set_read_deadline(deadline);
    require(read_once(both.server).ends_with("i/o timeout>") && now() >= deadline, "a timeout");

    const std::string text = pattern(200'000);
    std::string copied;
    require(os::start({.args = {"cat"}, .in = text, .out = copied})->wait().success() && copied == text, "a copy");
    require(os::start(context().with_timeout(1h), {.args = {"false"}})->wait().code == 1, "a code");
    const cancel_context ctx = context().with_cancel();
    const os::process sleeper = os::start(ctx, {.args = {"sleep", "100"}}).value();
    sleep(5ms);
    ctx.cancel();
    require(sleeper.wait().signal == SIGKILL, "a killed child");
  });
}

void children_hold_no_thread() {
  run([] {
    constexpr int count = 60;
    std::vector<os::process> children(count);
    for (os::process& each : children) {
      each = os::start({.args = {"sleep", "100"}}).value();
    }
    sleep(long_silence);
    require(status_field("Threads") < count / 2, "few threads");
  });
}

void children_reaped_by_the_system() {
  std::signal(SIGCHLD, SIG_IGN);
  const os::process child = os::start({.args = {"true"}}).value();
  require(child.wait({}).error().message() == "wait for true: no child processes", "no status");
  std::signal(SIGCHLD, SIG_DFL);  // LeakSanitizer waits for a child of its own.
}

void write_to_broken_output() {
  const os::pipe_ends ends = os::pipe().value();
  ::dup2(ends.writer.native_handle(), STDOUT_FILENO);
  ends.reader.close();
  require(run([] { return os::standard_output().write("x").error() == std::errc::broken_pipe ? 0 : 1; }) == 0, "EPIPE");
}

void broken_output() {
  std::signal(SIGPIPE, SIG_DFL);
  write_to_broken_output();
}

void broken_output_subscribed() {
  const chan<int> signals(1);
  const os::subscription subscribed = os::notify(signals, {SIGPIPE});
  write_to_broken_output();
  require(signals.recv() == SIGPIPE, "the signal");
}

void second_signal() {
  const os::signal_context ctx = os::notify_context({}, {SIGTERM});
  ::kill(::getpid(), SIGTERM);
  ctx.done().recv();
  static_cast<void>(os::standard_error().write("survived the first"));
  ctx.stop();
  ::kill(::getpid(), SIGTERM);
  sleep(1min);
}

void standard_streams() {
  const os::pipe_ends ends = os::pipe().value();
  ::dup2(ends.reader.native_handle(), STDIN_FILENO);
  go([writer = ends.writer] {
    sleep(2ms);
    require(writer.write("typed\r\n") && writer.close(), "a write");
  });
  run([] {
    require(os::standard_output().write(io::buffered_reader(os::standard_input()).read_line().value()).has_value(),
            "a line");
  });
  require((::fcntl(STDIN_FILENO, F_GETFL) & O_NONBLOCK) == 0, "the input to be left blocking");
}

/// With every signal subscribed, the runtime still gets its own, and the program does not.
void every_signal() {
  const chan<int> signals(16);
  const os::subscription subscribed = os::notify(signals);
  wait_group group;
  for (int i = 0; i < 3; ++i) {
    group.go([] { compute_for(40ms); });
  }
  group.wait();
  ::kill(::getpid(), SIGHUP);
  require(signals.recv() == SIGHUP, "only the program's signal");
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {
                          {"deadlock_after_io", deadlock_after_io},
                          {"no_false_deadlock", no_false_deadlock},
                          {"out_of_descriptors", out_of_descriptors},
                          {"poller_starts_late", poller_starts_late},
                          {"old_kernel", [] { without_new_calls(ENOSYS); }},
                          {"strict_container", [] { without_new_calls(EPERM); }},
                          {"children_hold_no_thread", children_hold_no_thread},
                          {"children_reaped_by_the_system", children_reaped_by_the_system},
                          {"broken_output", broken_output},
                          {"broken_output_subscribed", broken_output_subscribed},
                          {"second_signal", second_signal},
                          {"standard_streams", standard_streams},
                          {"every_signal", every_signal},
                      });
}
