// A little of each part of the core that leans on the kernel, for places where a feature is denied or memory is short.
#include <atomic>
#include <chrono>
#include <csignal>
#include <string>

#include <weft/io.hpp>
#include <weft/net.hpp>
#include <weft/os.hpp>
#include <weft/weft.hpp>

#include "support/scenario.hpp"

namespace {

using namespace std::chrono_literals;
using weft::test::require;

void park_a_crowd() {
  constexpr int count = 300;
  const weft::chan<int> numbers;
  weft::wait_group started;
  weft::wait_group senders;
  started.add(count);
  for (int i = 1; i <= count; ++i) {
    senders.go([&started, numbers, i] {
      started.done();
      numbers.send(i);
    });
  }
  started.wait();
  int sum = 0;
  for (int i = 0; i < count; ++i) {
    sum += numbers.recv().value_or(0);
  }
  require(sum == count * (count + 1) / 2, "each number once");
}

void outlast_busy_loops() {
  std::atomic<bool> done = false;
  weft::wait_group loops;
  for (int i = 0; i <= weft::max_procs(); ++i) {
    loops.go([&] {
      while (!done.load()) {
      }
    });
  }
  weft::sleep(30ms);
  done = true;
}

void echo_and_time_out() {
  const weft::net::listener listener = weft::net::listen("tcp", "127.0.0.1:0").value();
  const weft::net::conn client = weft::net::dial("tcp", listener.address()).value();
  const weft::net::conn server = listener.accept().value();
  weft::wait_group echo;
  echo.go([server] { static_cast<void>(weft::io::copy(server, server)); });
  weft::io::buffered_reader replies(client);
  require(client.write("hello\n") && replies.read_line().value() == "hello", "an echo");
  client.set_read_deadline(weft::now() + 200us);
  require(replies.read_line().error() == std::errc::timed_out, "a timeout");
  client.close();
}

void run_children() {
  const weft::os::process quick = weft::os::start({.args = {"sh", "-c", "exit 7"}}).value();
  require(quick.wait().code == 7, "the child's code");
  require(quick.kill().error() == std::errc::no_such_process, "no signal after the end");

  const weft::os::process signalled = weft::os::start({.args = {"sleep", "600"}}).value();
  require(signalled.kill(SIGTERM) && signalled.wait().signal == SIGTERM, "death by the signal sent");

  const weft::cancel_context wanted = weft::context::background().with_cancel();
  const weft::os::process cancelled = weft::os::start(wanted, {.args = {"sleep", "600"}}).value();
  wanted.cancel();
  require(cancelled.wait().signal == SIGKILL, "death by cancellation");

  const int dropped = weft::os::start({.args = {"sleep", "600"}}).value().pid();
  require(::kill(dropped, 0) == -1, "a dropped child to be reaped");
}

}  // namespace

int main() {
  weft::test::leave_nothing_behind();
  return weft::run([] {
    park_a_crowd();
    outlast_busy_loops();
    echo_and_time_out();
    run_children();
  });
}
