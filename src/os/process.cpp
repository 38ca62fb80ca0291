// One goroutine looks after each child. It waits for the child's end, reaps it, joins the goroutines that copy its
// streams and the one that kills it on a cancellation, and then closes `ended_`, which publishes the outcome.
//
// An id is the child's until that is reaped. So the wait leaves it unreaped, and reaping and signalling take turns.
// A group's leader stays unreaped until the group is killed, so that the group's id cannot be reused either.
#include "weft/os/process.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "os/command.hpp"
#include "os/open_file.hpp"
#include "platform/child.hpp"
#include "weft/chan/select.hpp"
#include "weft/io/transfer.hpp"
#include "weft/sched/thread.hpp"
#include "weft/sync/mutex.hpp"
#include "weft/sync/wait_group.hpp"

namespace weft {
namespace detail {
namespace {

/// A copy between this process and the child, one side of which is a pipe.
struct stream_copy {
  io::writer to;
  io::reader from;
};

/// The three standard streams of a child that is about to start.
class child_streams {
 public:
  result<void> prepare(const os::command& what) {
    stream* const out = handle_access::core(what.out);
    stream* const err = handle_access::core(what.err);
    result<void> step = connect(STDIN_FILENO, handle_access::core(what.in), what);
    if (step) {
      step = connect(STDOUT_FILENO, out, what);
    }
    if (step && out != nullptr && err != nullptr && out->identity() == err->identity()) {
      return keep(STDERR_FILENO, platform::duplicate(numbers()[STDOUT_FILENO]));  // One pipe keeps their order.
    }
    return step ? connect(STDERR_FILENO, err, what) : step;
  }

  [[nodiscard]] std::array<int, 3> numbers() const noexcept {
    return {for_child_[0].get(), for_child_[1].get(), for_child_[2].get()};
  }

  stream_copy input;  ///< Nil if there is none.
  std::vector<stream_copy> outputs;

 private:
  result<void> keep(int target, result<platform::owned_descriptor> copy) {
    if (copy) {
      for_child_[static_cast<std::size_t>(target)] = std::move(*copy);
    }
    return copy.error();
  }

  result<void> give(int target, stream* file) {
    return keep(target, open_file::of(file)->use("pass", platform::duplicate));
  }

  result<void> connect(int target, stream* given, const os::command& what) {
    if (open_file::of(given) != nullptr) {
      return give(target, given);
    }
    if (given == nullptr) {
      const result<os::file> nothing = os::open("/dev/null", O_RDWR);
      return nothing ? give(target, handle_access::core(*nothing)) : nothing.error();
    }
    const result<os::pipe_ends> ends = os::pipe();
    if (!ends) {
      return ends.error();
    }
    if (target == STDIN_FILENO) {
      input = {ends->writer, what.in};
      return give(target, handle_access::core(ends->reader));
    }
    outputs.push_back({target == STDOUT_FILENO ? what.out : what.err, ends->reader});
    return give(target, handle_access::core(ends->writer));
  }

  std::array<platform::owned_descriptor, 3> for_child_;
};

/// The child's end, with a pid of zero if it has not come and the options say not to wait.
result<siginfo_t> ask_for_end(int id, int options) {
  siginfo_t end{};
  const auto asked =
      platform::posix_call([&] { return ::waitid(P_PID, static_cast<id_t>(id), &end, WEXITED | options); });
  if (!asked) {
    return asked.error();
  }
  return end;
}

/// In the poller if the system allows, or else on a thread.
void await_child(int id) {
  if (result<platform::owned_descriptor> watch = platform::watch_child(id)) {
    static_cast<void>(descriptor(std::move(*watch)).await_readiness({}, direction::read));
  }
  if (const result<siginfo_t> end = ask_for_end(id, WNOWAIT | WNOHANG); end && end->si_pid == 0) {
    static_cast<void>(blocking([id] { return ask_for_end(id, WNOWAIT); }));
  }
}

class child_process final : public counted {
 public:
  child_process(const context& ctx, const os::command& command, int pid)
      : id(pid),
        name_(command.args.front()),
        leads_group_(command.new_process_group),
        wait_delay_(command.wait_delay),
        alive_(ctx.with_cancel()) {}

  ~child_process() override { alive_.cancel(); }  // And then `supervisor_` waits.

  void supervise(stream_copy input, std::vector<stream_copy> outputs) {
    supervisor_.go([this, input = std::move(input), outputs = std::move(outputs)]() mutable {
      const cancel_context running = alive_.with_cancel();
      const cancel_context copying = alive_.with_cancel();
      wait_group killer;
      killer.go([&] {
        (leads_group_ ? alive_ : running).done().recv();
        static_cast<void>(kill(SIGKILL));  // Which does nothing if it has been reaped.
      });
      wait_group copiers;
      if (input.from) {
        copiers.go([&, job = std::move(input)]() mutable { copy_input(running, std::move(job)); });
      }
      for (stream_copy& output : outputs) {
        copiers.go([&, job = std::move(output)]() mutable { copy_output(copying, std::move(job)); });
      }
      await_child(id);
      collect_status();
      running.cancel();
      await_copies(copiers, copying);
      ended_.close();
      killer.wait();
      if (leads_group_) {
        reap_leader();
      }
    });
  }

  result<void> kill(int signal) {
    const std::scoped_lock hold(lock_);
    if (reaped_) {
      return error(std::errc::no_such_process, "kill " + name_ + ": process already finished");
    }
    const error cause = platform::posix_call([&] { return ::kill(leads_group_ ? -id : id, signal); }).error();
    return cause ? in_operation("kill " + name_, cause) : cause;
  }

  /// False if the context was cancelled first.
  bool await_end(const context& ctx) {
    return ended_.try_recv().closed() ||
           select(on_recv(ended_, [] { return true; }), on_recv(ctx.done(), [] { return false; }));
  }

  const int id;
  // For reading once the child has ended.
  os::exit_status status;
  error failure;

 private:
  /// A child need not read all its input.
  void copy_input(const context& ctx, stream_copy job) {
    if (const error cause = io::copy(ctx, job.to, job.from).error();
        cause && !ctx.error() && cause != std::errc::broken_pipe) {
      const std::scoped_lock lock(lock_);
      note_failure(cause);
    }
  }

  void copy_output(const context& ctx, stream_copy job) {
    if (const error cause = io::copy(ctx, job.to, job.from).error()) {
      const std::scoped_lock lock(lock_);
      if (ctx.error()) {
        is_output_interrupted_ = true;
      } else {
        note_failure(cause);
      }
    }
  }

  void await_copies(wait_group& copiers, const cancel_context& copying) {
    wait_group timer;
    if (wait_delay_ > duration::zero()) {
      timer.go([&] { select(on_recv(copying.done(), [] {}), on_timeout(wait_delay_, [&] { copying.cancel(); })); });
    }
    copiers.wait();
    copying.cancel();
    timer.wait();
    const std::scoped_lock lock(lock_);
    if (is_output_interrupted_ && !alive_.error()) {
      note_failure({std::errc::timed_out, "wait_delay expired before the output was closed"});
    } else if (is_output_interrupted_ && status.signal == 0) {  // The status of a killed child implies it.
      note_failure(alive_.error());
    }
    if (failure && status.code == 0) {
      status.code = -1;
    }
  }

  void collect_status() {
    const std::scoped_lock lock(lock_);
    const result<siginfo_t> end = ask_for_end(id, WNOHANG | (leads_group_ ? WNOWAIT : 0));
    reaped_ = !leads_group_ || !end;
    if (end) {
      (end->si_code == CLD_EXITED ? status.code : status.signal) = end->si_status;
    } else {
      note_failure(end.error());  // The program has reaped it, or ignores SIGCHLD.
    }
  }

  void reap_leader() {
    const std::scoped_lock lock(lock_);
    if (!std::exchange(reaped_, true)) {
      static_cast<void>(ask_for_end(id, WNOHANG));
    }
  }

  /// Under the lock.
  void note_failure(const error& cause) {
    if (!failure) {
      failure = in_operation("wait for " + name_, cause);
    }
  }

  const std::string name_;
  const bool leads_group_;
  const duration wait_delay_;
  const cancel_context alive_;
  const chan<void> ended_;
  mutex lock_;  ///< Guards the next two, and `failure` until the end.
  bool reaped_ = false;
  bool is_output_interrupted_ = false;
  wait_group supervisor_;  ///< Last, so that the rest outlives the goroutine.
};

result<void> check_command(const os::command& what) {
  const auto has_nul = [](const std::string& text) { return text.contains('\0'); };
  if (what.args.empty()) {
    return error(std::errc::invalid_argument, "no program was named");
  }
  if (std::ranges::any_of(what.args, has_nul) || std::ranges::any_of(what.env, has_nul) || has_nul(what.dir)) {
    return error(std::errc::invalid_argument, "an argument, a variable or the directory has a NUL");
  }
  if (what.wait_delay < duration::zero()) {
    return error(std::errc::invalid_argument, "wait_delay is negative");
  }
  // The system would not tell this failure from a missing program.
  const auto entered =
      platform::posix_call([&] { return what.dir.empty() ? 0 : ::access((what.dir + "/.").c_str(), X_OK); });
  return entered ? error() : in_operation("chdir " + what.dir, entered.error());
}

result<int> spawn_command(const os::command& command, const child_streams& streams) {
  const result<std::string> program = find_program(command.args.front());
  const result<std::vector<std::string>> environment = program ? build_environment(command) : program.error();
  if (!environment) {
    return environment.error();
  }
  return platform::start_child(
      {*program, command.args, *environment, command.dir, streams.numbers(), command.new_process_group});
}

result<os::process> start_process(const context& ctx, const os::command& what) {
  child_streams streams;
  result<void> step = ctx.error() ? ctx.error() : check_command(what);
  if (step) {
    step = streams.prepare(what);
  }
  if (!step) {
    return step.error();
  }
  const result<int> started = blocking([&] { return spawn_command(what, streams); });
  if (!started) {
    return started.error();
  }
  auto* const child = new child_process(ctx, what, *started);
  os::process handle = handle_access::adopt<os::process>(child);
  child->supervise(std::move(streams.input), std::move(streams.outputs));
  return handle;
}

}  // namespace
}  // namespace detail

namespace os {

using detail::child_process;

int process::pid() const { return static_cast<child_process&>(core()).id; }

io::status process::kill(int signal) const { return static_cast<child_process&>(core()).kill(signal); }

exit_status process::wait() const {
  auto& child = static_cast<child_process&>(core());
  child.await_end({});
  return child.status;
}

result<exit_status> process::wait(const context& ctx) const {
  auto& child = static_cast<child_process&>(core());
  if (!child.await_end(ctx)) {
    return ctx.error();
  }
  return child.failure ? child.failure : result<exit_status>(child.status);
}

result<process> start(const context& ctx, const command& what) {
  result<process> started = detail::start_process(ctx, what);
  if (!started) {
    return detail::in_operation(what.args.empty() ? "start" : "start " + what.args.front(), started.error());
  }
  return started;
}

}  // namespace os
}  // namespace weft
