#include "weft/context/semaphore.hpp"

#include <limits>
#include <mutex>

#include "context/cancellable_wait.hpp"
#include "sched/stackless.hpp"

namespace weft {
namespace {

std::ptrdiff_t checked_amount(std::ptrdiff_t amount) {
  if (amount < 0) {
    detail::throw_panic("semaphore: negative amount");
  }
  return amount;
}

}  // namespace

semaphore::semaphore(std::ptrdiff_t count) : count_(checked_amount(count)) {}

bool semaphore::take(std::ptrdiff_t amount) noexcept {
  const bool available = count_ >= amount && waiters_.empty();
  count_ -= available ? amount : 0;
  return available;
}

bool semaphore::must_wait(std::ptrdiff_t amount) {
  checked_amount(amount);
  detail::scheduling_point();
  guard_.lock();
  if (!take(amount)) {
    return true;
  }
  guard_.unlock();
  return false;
}

/// An acquisition that has no deadline and cannot be cancelled.
class semaphore::acquisition {
 public:
  using parked = detail::queued<>;

  acquisition(semaphore& source, std::ptrdiff_t& amount) noexcept : source_(source), amount_(amount) {}

  [[nodiscard]] detail::parking start(detail::wait_slot<parked>& slot) const {
    if (source_.must_wait(amount_)) {
      return park_in_queue(slot, source_.waiters_, source_.guard_, detail::wait_reason::semaphore, &amount_);
    }
    return {};
  }
  [[nodiscard]] static bool finish(const parked& /*own*/) noexcept { return true; }

 private:
  semaphore& source_;
  std::ptrdiff_t& amount_;
};

bool semaphore::poll_acquire(std::ptrdiff_t& amount, detail::queue_room& room, detail::wait_stage stage) {
  return detail::poll_wait<acquisition>(room, stage, *this, amount);
}

bool semaphore::await(const context& ctx, time_point deadline, std::ptrdiff_t amount) {
  if (!must_wait(amount) || detail::wait_in(ctx, waiters_, guard_, detail::wait_reason::semaphore, deadline, &amount)) {
    return true;
  }
  release(0);  // Smaller requests may have been queued behind this one.
  return false;
}

void semaphore::acquire(std::ptrdiff_t amount) { detail::complete(acquisition(*this, amount)); }

result<void> semaphore::acquire(const context& ctx, std::ptrdiff_t amount) {
  return ctx.error() || !await(ctx, detail::never, amount) ? ctx.error() : error();
}

bool semaphore::try_acquire(std::ptrdiff_t amount) {
  checked_amount(amount);
  detail::scheduling_point();
  const std::scoped_lock hold(guard_);
  return take(amount);
}

bool semaphore::try_acquire_for(interval timeout, std::ptrdiff_t amount) {
  return try_acquire(amount) || (timeout.positive() && try_acquire_until(timeout.from_now(), amount));
}

bool semaphore::try_acquire_until(time_point deadline, std::ptrdiff_t amount) {
  return await({}, std::min(deadline, detail::latest), amount);
}

void semaphore::release(std::ptrdiff_t amount) {
  checked_amount(amount);
  detail::scheduling_point();
  detail::wait_queue served;
  {
    const std::scoped_lock hold(guard_);
    if (amount > std::numeric_limits<std::ptrdiff_t>::max() - count_) {
      detail::throw_panic("semaphore: count overflows");
    }
    count_ += amount;
    while (detail::wait_node* const first = waiters_.front()) {
      const std::ptrdiff_t wanted = *static_cast<const std::ptrdiff_t*>(first->payload);
      if (wanted > count_) {
        break;
      }
      waiters_.pop_front();
      if (first->owner->claim(first)) {
        count_ -= wanted;
        served.push_back(*first);
      }
    }
  }
  detail::wake_all(served);
}

}  // namespace weft
