#include "diag/recorder_parts.hpp"

#include "runtime/deadlock.hpp"
#include "sched/observe.hpp"
#include "weft/diag/recording.hpp"
#include "weft/sched/thread.hpp"

namespace weft::detail {

error repeater::start(std::function<duration()> step) {
  try {
    thread_ = std::thread([this, step = std::move(step)] {
      try {
        for (bool is_stopped = false; !is_stopped;) {
          const std::uint64_t epoch = get_activity_epoch();
          const duration pause = step();
          const idle_recorder_scope idle(epoch);
          is_stopped = stop_bell_.wait(real_now() + pause);
        }
      } catch (...) {
        failure_ = std::current_exception();
      }
    });
  } catch (const std::system_error& refusal) {
    return {refusal.code(), "cannot start the recorder's thread: " + refusal.code().message()};
  }
  return {};
}

error repeater::stop() noexcept {
  if (thread_.joinable()) {
    stop_bell_.notify();
    blocking([this] { thread_.join(); });
  }
  return failure_ ? error(failure_) : error();
}

}  // namespace weft::detail

weft::result<void> weft::diag::recording::stop() noexcept {
  try {
    const std::unique_ptr<detail::recorder> active = std::move(active_);
    return active ? active->finish() : result<void>();
  } catch (...) {
    return error(std::current_exception());
  }
}
