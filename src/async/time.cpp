#include "weft/async/time.hpp"

#include "time/sleep_operation.hpp"
#include "weft/async/chan.hpp"
#include "weft/sched/go.hpp"
#include "weft/time/sleep.hpp"

namespace weft {
namespace detail {

bool sleep_wait::poll_wait(wait_stage stage) { return detail::poll_wait<sleep_operation>(room_, stage, deadline_); }

void sleep_wait::complete() { sleep_until(deadline_); }

bool yield_wait::poll_wait(wait_stage stage) {
  if (own_member() != nullptr) {  // A bubble takes a shed stack for a wait.
    yield();
    return true;
  }
  if (stage == wait_stage::begin) {
    ready_last(*this_machine()->current);
  }
  return stage == wait_stage::woken;
}

void yield_wait::complete() { yield(); }

}  // namespace detail

task<result<void>> async::sleep(context ctx, interval length) {
  return async::sleep_until(std::move(ctx), length.from_now());
}

task<result<void>> async::sleep_until(context ctx, time_point deadline) {
  bool cancelled = static_cast<bool>(ctx.error());
  if (!cancelled) {
    cancelled =
        co_await async::select(on_recv(ctx.done(), [] { return true; }), on_deadline(deadline, [] { return false; }));
  }
  co_return cancelled ? ctx.error() : error();
}

}  // namespace weft
