#pragma once

#include <cstddef>
#include <mutex>
#include <shared_mutex>

#include "weft/async/detail/frame.hpp"
#include "weft/base/detail/one_of.hpp"
#include "weft/context/semaphore.hpp"
#include "weft/context/task_group.hpp"
#include "weft/sync/mutex.hpp"
#include "weft/sync/shared_mutex.hpp"
#include "weft/sync/wait_group.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

struct task_access {
  template <class Lock>
  class lock_wait;
  class lock_shared_wait;
  class acquire_wait;
  template <class Group>
  class group_wait;
};

template <lock_order Order>
class [[nodiscard]] task_access::lock_wait<basic_mutex<Order>> : public suspension {
 public:
  explicit lock_wait(basic_mutex<Order>& wanted) noexcept : lock_(wanted) {}

  [[nodiscard]] bool ready() noexcept { return lock_.try_lock(); }

 protected:
  basic_mutex<Order>& lock_;

 private:
  bool poll_wait(wait_stage stage) final { return lock_.poll_lock(Order, room_, stage); }
  void complete() final { lock_.lock(); }

  queue_room room_;
};

template <>
class [[nodiscard]] task_access::lock_wait<shared_mutex> : public suspension {
 public:
  explicit lock_wait(shared_mutex& wanted) noexcept : lock_(wanted) {}

 protected:
  shared_mutex& lock_;

 private:
  bool poll_wait(wait_stage stage) final {
    if (stage == wait_stage::begin || !draining_) {
      draining_ = lock_.writers_.poll_lock(lock_order::barging, room_, stage);
      stage = wait_stage::begin;
    }
    return draining_ && lock_.poll_drain(room_, stage);
  }
  void complete() final { lock_.lock(); }

  bool draining_ = false;  ///< The other writers are shut out, and only readers are left to wait for.
  queue_room room_;
};

class [[nodiscard]] task_access::lock_shared_wait : public suspension {
 public:
  explicit lock_shared_wait(shared_mutex& wanted) noexcept : lock_(wanted) {}

  [[nodiscard]] bool ready() noexcept { return lock_.try_lock_shared(); }

 protected:
  shared_mutex& lock_;

 private:
  bool poll_wait(wait_stage stage) final { return lock_.poll_lock_shared(room_, stage); }
  void complete() final { lock_.lock_shared(); }

  queue_room room_;
};

class [[nodiscard]] task_access::acquire_wait : public suspension {
 public:
  explicit acquire_wait(semaphore& wanted, std::ptrdiff_t amount = 1) noexcept : lock_(wanted), amount_(amount) {}

 protected:
  semaphore& lock_;

 private:
  bool poll_wait(wait_stage stage) final { return lock_.poll_acquire(amount_, room_, stage); }
  void complete() final { lock_.acquire(amount_); }

  std::ptrdiff_t amount_;
  queue_room room_;
};

template <>
class [[nodiscard]] task_access::lock_wait<semaphore> : public acquire_wait {
 public:
  explicit lock_wait(semaphore& wanted) noexcept : acquire_wait(wanted) {}
};

template <class Group>
class [[nodiscard]] task_access::group_wait final : public suspension {
 public:
  explicit group_wait(Group& group) noexcept : group_(group) {}

 private:
  bool poll_wait(wait_stage stage) override { return group_.poll_completion(room_, stage); }
  void complete() override { group_.wait(); }

  Group& group_;
  queue_room room_;
};

/// A wait for a lock that gives a `Guard` of it.
template <class Wait, class Guard>
class [[nodiscard]] guarded_wait final : public Wait {
 public:
  using Wait::Wait;

  [[nodiscard]] Guard result() noexcept { return Guard(this->lock_, std::adopt_lock); }
};

template <class Lock>
concept task_lockable = one_of<Lock, mutex, fair_mutex, shared_mutex, semaphore>;

}  // namespace detail

// Each of these does what the member function of its name does, when it is awaited.
namespace async {

/// Gives nothing: release the lock with `unlock`, or a guard made with `std::adopt_lock`.
template <detail::task_lockable Lock>
auto lock(Lock& wanted) noexcept {
  return detail::task_access::lock_wait<Lock>(wanted);
}

inline auto lock_shared(shared_mutex& wanted) noexcept { return detail::task_access::lock_shared_wait(wanted); }

/// As `lock`, and gives a `std::unique_lock`.
template <detail::task_lockable Lock>
auto unique_lock(Lock& wanted) noexcept {
  return detail::guarded_wait<detail::task_access::lock_wait<Lock>, std::unique_lock<Lock>>(wanted);
}

/// As `lock_shared`, and gives a `std::shared_lock`.
inline auto shared_lock(shared_mutex& wanted) noexcept {
  return detail::guarded_wait<detail::task_access::lock_shared_wait, std::shared_lock<shared_mutex>>(wanted);
}

inline auto acquire(semaphore& wanted, std::ptrdiff_t amount = 1) noexcept {
  return detail::task_access::acquire_wait(wanted, amount);
}

template <detail::one_of<wait_group, task_group> Group>
auto wait(Group& group) noexcept {
  return detail::task_access::group_wait<Group>(group);
}

}  // namespace async
}  // namespace weft

#pragma GCC visibility pop
